package format_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

func TestARecordMayHoldSeveralRows(t *testing.T) {
	const both = `{"a":1}{"a":2}`
	checkOutcomes(t, ints("a"), map[string]string{
		`[{"a": 1}, {"a": 2}]`:                 both,
		"{\"a\":1}\n{\"a\":2}\n":               both,
		`{"a":1}{"a":2}`:                       both,
		"\ufeff[\n {\"a\":1},\n {\"a\":2}\n]":  both,
		`[]`:                                   "",
		`[{"a":1},{"a":"x"}]`:                  `!row 2 of the record's 2: field "a": found the string "x"`,
		`[{"a":1},null]`:                       "!row 2 of the record's 2: found null, but an object is expected",
		`[{"a":1},[{"a":2}]]`:                  "!row 2 of the record's 2: found an array",
		`[{"a":1},{"a":}]`:                     "!row 2 of the record's 2: invalid JSON at byte 6",
		`[{"a":1},{"a":2}`:                     "!invalid JSON at byte 16",
		`{"a":1} and`:                          "!invalid JSON at byte 9",
		strings.Repeat("{}", format.MaxRows+1): "!holds more than 100000 rows",
	})
}

func TestARecordWithABadRowLeavesNoneBehind(t *testing.T) {
	records := recordsOf(`{"a":0}`, `[{"a":1},{},{"a":"x"}]`, `[{"a":2}, {}]`, `{"a":3}`)
	got := decode(t, ints("a"), records)
	parts := lo.Map(got.Parts, func(s batch.Span, _ int) string { return string(records.Data[s.Start:][:s.Len]) })
	want := []any{
		[]string{`{"a":0}`, `{"a":2}`, `{"a":null}`, `{"a":3}`}, []int32{0, 2, 2, 3},
		[]string{`{"a":0}`, `{"a":2}`, `{}`, `{"a":3}`}, [][]int32{{2}}, 1,
	}
	if diff := cmp.Diff(want, []any{encode(t, got.Rows), got.Origins, parts, got.Lacking, len(got.Refused)}); diff != "" {
		t.Error(diff)
	}
}
