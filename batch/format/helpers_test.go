package format_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// tombstone stands for a record with a null value.
const tombstone = "<tombstone>"

// recordsOf packs values with nothing between them, so that reading past one would show.
func recordsOf(values ...string) *batch.Records {
	records := &batch.Records{}
	for i, v := range values {
		span := batch.Null
		if v != tombstone {
			span = batch.Span{Start: int32(len(records.Data)), Len: int32(len(v))}
			records.Data = append(records.Data, v...)
		}
		records.Items = append(records.Items, batch.Record{Offset: int64(i), Key: batch.Null, Value: span})
	}
	return records
}

func allColumns(tb testing.TB, f batch.Format) []int {
	tb.Helper()
	schema, err := f.Schema()
	if err != nil {
		tb.Fatal(err)
	}
	return lo.Range(len(schema))
}

func decodeWith(tb testing.TB, d batch.Decoder, records *batch.Records) batch.Decoded {
	tb.Helper()
	got, err := d.Decode(records)
	if err != nil {
		tb.Fatal(err)
	}
	return got
}

func decode(tb testing.TB, f batch.Format, records *batch.Records) batch.Decoded {
	tb.Helper()
	return decodeWith(tb, f.NewDecoder(allColumns(tb, f)), records)
}

func encode(tb testing.TB, rows *batch.Batch) []string {
	tb.Helper()
	return lo.Times(rows.Len(), func(i int) string {
		line, err := format.JSONEncoder().AppendRow(nil, rows, i)
		if err != nil {
			tb.Fatal(err)
		}
		return string(line)
	})
}

// outcome returns a record's row as JSON, "refused: " and the cause, or "" if it
// is skipped. It checks that wanting no columns gives the same refusal.
func outcome(t *testing.T, f batch.Format, record string) string {
	t.Helper()
	cause := func(d batch.Decoded) string {
		if len(d.Refused) == 0 {
			return ""
		}
		return "refused: " + d.Refused[0].Cause.Error()
	}
	full, pruned := decode(t, f, recordsOf(record)), decodeWith(t, f.NewDecoder(nil), recordsOf(record))
	if cause(full) != cause(pruned) || full.Rows.Len() != pruned.Rows.Len() {
		t.Errorf("%.200s: with all columns %q, with none %q", record, cause(full), cause(pruned))
	}
	return cause(full) + strings.Join(encode(t, full.Rows), "")
}

// checkOutcomes compares rows whole. For a want that starts with "!", the cause must contain the rest.
func checkOutcomes(t *testing.T, f batch.Format, cases map[string]string) {
	t.Helper()
	for record, want := range cases {
		got := outcome(t, f, record)
		part, refusal := strings.CutPrefix(want, "!")
		if refusal && strings.HasPrefix(got, "refused: ") && strings.Contains(got, part) || got == want {
			continue
		}
		t.Errorf("%.200s\n got %.400s\nwant %.400s", record, got, want)
	}
}
