package format_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/samber/lo"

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

// FuzzText cuts any bytes into two records, so a character may straddle them.
func FuzzText(f *testing.F) {
	f.Add("caf\xc3", "\xa9")
	f.Add("", "é\ufffd\xff")
	f.Fuzz(func(t *testing.T, a, b string) {
		got := decode(t, format.Text("line"), recordsOf(a, b))
		want, broken := lo.FilterReject(lo.Without([]string{a, b}, tombstone), func(s string, _ int) bool { return utf8.ValidString(s) })
		if !slices.Equal(lo.Times(got.Rows.Len(), got.Rows.Column(0).Text), want) || len(got.Refused) != len(broken) {
			t.Fatalf("%q, %q: rows %q, refused %v", a, b, encode(t, got.Rows), got.Refused)
		}
		for i, r := range got.Refused {
			var at int
			if _, err := fmt.Sscanf(r.Cause.Error(), "byte %d", &at); err != nil || !utf8.ValidString(broken[i][:at-1]) || broken[i][at-1] < utf8.RuneSelf {
				t.Fatalf("%q: %v", broken[i], r.Cause)
			}
		}
	})
}
