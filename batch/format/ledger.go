package format

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
)

// ledger accounts for the records of one call of Decode, in the ways that all formats share.
type ledger struct {
	origins []int32
	refused []batch.Refusal
	// passOn has the source's own refusals that are still to come.
	passOn []batch.Refusal
}

func (l *ledger) open(records *batch.Records) {
	l.origins, l.refused, l.passOn = l.origins[:0], nil, records.Refused
}

// admit reports whether record i is for the format to decode. Records must be offered in order.
func (l *ledger) admit(i int, value batch.Span) bool {
	return len(l.passOn) == 0 && uint32(value.Len) <= batch.MaxRecordSize || l.admitUnusual(i, value)
}

func (l *ledger) admitUnusual(i int, value batch.Span) bool {
	switch {
	case len(l.passOn) > 0 && l.passOn[0].Index == i:
		l.refuse(i, l.passOn[0].Cause)
		l.passOn = l.passOn[1:]
	case value.Len > batch.MaxRecordSize:
		l.refuse(i, fmt.Errorf("the record has %d bytes; the limit is %d MiB", value.Len, batch.MaxRecordSize>>20))
	default:
		return value.Len >= 0
	}
	return false
}

func (l *ledger) accept(i int) { l.origins = append(l.origins, int32(i)) }

// acceptRun accepts n records from i on, which the source must not have refused.
func (l *ledger) acceptRun(i, n int) {
	had := len(l.origins)
	l.origins = slices.Grow(l.origins, n)[:had+n]
	added := l.origins[had:]
	for k := range added {
		added[k] = int32(i + k)
	}
}

// nextRefused returns the next record that the source has refused, or else end.
func (l *ledger) nextRefused(end int) int {
	if len(l.passOn) > 0 {
		return min(l.passOn[0].Index, end)
	}
	return end
}

func (l *ledger) refuse(i int, cause error) {
	l.refused = append(l.refused, batch.Refusal{Index: i, Cause: cause})
}

// close makes the result from the format's columns, of which those not wanted may be nil.
func (l *ledger) close(schema batch.Schema, columns []*batch.Column, wanted []int) batch.Decoded {
	picked := make([]*batch.Column, len(wanted))
	for i, c := range wanted {
		picked[i] = columns[c]
	}
	rows := batch.New(schema.Select(wanted), picked, len(l.origins))
	return batch.Decoded{Rows: rows, Origins: l.origins, Refused: l.refused}
}
