package format_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

func TestText(t *testing.T) {
	checkOutcomes(t, format.Text("line"), map[string]string{
		" Call me  Ishmael. ": `{"line":" Call me  Ishmael. "}`,
		"":                    `{"line":""}`,
		"é\ufffd":             "{\"line\":\"é\ufffd\"}",
		tombstone:             "",
		"\ufffdcaf\xe9":       "!byte 7 (0xE9) is not UTF-8",

		strings.Repeat("x", batch.MaxRecordSize+1): "!the limit is 16 MiB",
	})
}

func TestTextPassesOnRefusals(t *testing.T) {
	records := recordsOf("a", "kept part", "\xc3", "\xa9", "b")
	cut := errors.New("cut short")
	records.Refused = []batch.Refusal{{Index: 1, Cause: cut}}
	got := decode(t, format.Text("line"), records)
	if !slices.Equal(got.Origins, []int32{0, 4}) || len(got.Refused) != 3 || !errors.Is(got.Refused[0].Cause, cut) {
		t.Errorf("origins %v, refused %v", got.Origins, got.Refused)
	}
}
