// Package ledger accounts for the records of one call of Decode, in the ways that all formats share.
package ledger

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
)

// Ledger notes which records became rows and which were refused. Its zero value is ready for Open.
type Ledger struct {
	origins []int32
	refused []batch.Refusal
	// passOn has the source's own refusals that are still to come.
	passOn []batch.Refusal
}

// Open begins the account of some records.
func (l *Ledger) Open(records *batch.Records) {
	l.origins, l.refused, l.passOn = l.origins[:0], nil, records.Refused
}

// Admit reports whether record i is for the format to decode. Records must be offered in order.
func (l *Ledger) Admit(i int, value batch.Span) bool {
	return len(l.passOn) == 0 && uint32(value.Len) <= batch.MaxRecordSize || l.admitUnusual(i, value)
}

func (l *Ledger) admitUnusual(i int, value batch.Span) bool {
	switch {
	case len(l.passOn) > 0 && l.passOn[0].Index == i:
		l.Refuse(i, l.passOn[0].Cause)
		l.passOn = l.passOn[1:]
	case value.Len > batch.MaxRecordSize:
		l.Refuse(i, fmt.Errorf("the record has %d bytes; the limit is %d MiB", value.Len, batch.MaxRecordSize>>20))
	default:
		return value.Len >= 0
	}
	return false
}

// Accepted returns the record of each row so far.
func (l *Ledger) Accepted() []int32 { return l.origins }

// Accept notes that record i became the next row.
func (l *Ledger) Accept(i int) { l.origins = append(l.origins, int32(i)) }

// AcceptRun accepts n records from i on, which the source must not have refused.
func (l *Ledger) AcceptRun(i, n int) {
	had := len(l.origins)
	l.origins = slices.Grow(l.origins, n)[:had+n]
	added := l.origins[had:]
	for k := range added {
		added[k] = int32(i + k)
	}
}

// NextRefused returns the next record that the source has refused, or else end.
func (l *Ledger) NextRefused(end int) int {
	if len(l.passOn) > 0 {
		return min(l.passOn[0].Index, end)
	}
	return end
}

// Refuse sets record i aside.
func (l *Ledger) Refuse(i int, cause error) {
	l.refused = append(l.refused, batch.Refusal{Index: i, Cause: cause})
}

// Close makes the result from the format's columns, of which those not wanted may be nil.
func (l *Ledger) Close(schema batch.Schema, columns []*batch.Column, wanted []int) batch.Decoded {
	picked := make([]*batch.Column, len(wanted))
	for i, c := range wanted {
		picked[i] = columns[c]
	}
	rows := batch.New(schema.Select(wanted), picked, len(l.origins))
	return batch.Decoded{Rows: rows, Origins: l.origins, Refused: l.refused}
}
