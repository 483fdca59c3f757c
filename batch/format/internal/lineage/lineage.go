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
	items  []batch.Record
	// parts has the rows that are only a part of their records, in order.
	parts []part
}

type part struct {
	row  int
	span batch.Span
}

// Open begins to track some records.
func (t *Tracker) Open(records *batch.Records) {
	*t = Tracker{origins: t.origins[:0], passOn: records.Refused, items: records.Items}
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

// AcceptPart notes that a part of record i became the next row.
func (t *Tracker) AcceptPart(i int, span batch.Span) {
	t.parts = append(t.parts, part{row: len(t.origins), span: span})
	t.Accept(i)
}

// Truncate takes back the rows from one on.
func (t *Tracker) Truncate(rows int) {
	t.origins = t.origins[:rows]
	for len(t.parts) > 0 && t.parts[len(t.parts)-1].row >= rows {
		t.parts = t.parts[:len(t.parts)-1]
	}
}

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

// Refused returns the refusals so far.
func (t *Tracker) Refused() []batch.Refusal { return t.refused }

// Close makes the result from the format's columns, of which those not wanted may be nil.
func (t *Tracker) Close(schema batch.Schema, columns []*batch.Column, wanted []int) batch.Decoded {
	picked := make([]*batch.Column, len(wanted))
	for i, c := range wanted {
		picked[i] = columns[c]
	}
	rows := batch.New(schema.Select(wanted), picked, len(t.origins))
	return batch.Decoded{Rows: rows, Origins: t.origins, Parts: t.allParts(), Refused: t.refused}
}

func (t *Tracker) allParts() []batch.Span {
	if len(t.parts) == 0 {
		return nil
	}
	spans := make([]batch.Span, len(t.origins))
	for row, origin := range t.origins {
		spans[row] = t.items[origin].Value
	}
	for _, p := range t.parts {
		spans[p.row] = p.span
	}
	return spans
}
