// Package lineage tracks what becomes of the records of one call of Decode, for all formats.
package lineage

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
)

// Tracker notes which records became rows and which were refused. Its zero value is ready for Open.
type Tracker struct {
	origins []int32
	refused []batch.Refusal
	// passOn has the source's own refusals that are still to come.
	passOn []batch.Refusal
}

// Open begins to track some records.
func (t *Tracker) Open(records *batch.Records) {
	t.origins, t.refused, t.passOn = t.origins[:0], nil, records.Refused
}

// Admit reports whether record i is for the format to decode. Records must be offered in order.
func (t *Tracker) Admit(i int, value batch.Span) bool {
	return len(t.passOn) == 0 && uint32(value.Len) <= batch.MaxRecordSize || t.admitUnusual(i, value)
}

func (t *Tracker) admitUnusual(i int, value batch.Span) bool {
	switch {
	case len(t.passOn) > 0 && t.passOn[0].Index == i:
		t.Refuse(i, t.passOn[0].Cause)
		t.passOn = t.passOn[1:]
	case value.Len > batch.MaxRecordSize:
		t.Refuse(i, fmt.Errorf("the record has %d bytes; the limit is %d MiB", value.Len, batch.MaxRecordSize>>20))
	default:
		return value.Len >= 0
	}
	return false
}

// Accepted returns the record of each row so far.
func (t *Tracker) Accepted() []int32 { return t.origins }

// Accept notes that record i became the next row.
func (t *Tracker) Accept(i int) { t.origins = append(t.origins, int32(i)) }

// AcceptRun accepts n records from i on, which the source must not have refused.
func (t *Tracker) AcceptRun(i, n int) {
	had := len(t.origins)
	t.origins = slices.Grow(t.origins, n)[:had+n]
	added := t.origins[had:]
	for k := range added {
		added[k] = int32(i + k)
	}
}

// NextRefused returns the next record that the source has refused, or else end.
func (t *Tracker) NextRefused(end int) int {
	if len(t.passOn) > 0 {
		return min(t.passOn[0].Index, end)
	}
	return end
}

// Refuse sets record i aside.
func (t *Tracker) Refuse(i int, cause error) {
	t.refused = append(t.refused, batch.Refusal{Index: i, Cause: cause})
}

// Close makes the result from the format's columns, of which those not wanted may be nil.
func (t *Tracker) Close(schema batch.Schema, columns []*batch.Column, wanted []int) batch.Decoded {
	picked := make([]*batch.Column, len(wanted))
	for i, c := range wanted {
		picked[i] = columns[c]
	}
	rows := batch.New(schema.Select(wanted), picked, len(t.origins))
	return batch.Decoded{Rows: rows, Origins: t.origins, Refused: t.refused}
}
