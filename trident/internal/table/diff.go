package table

import (
	"bytes"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/col"
)

// Diff compares two values of each of some entries that hold sessions or whole rankings. It returns a span
// for each row that only one of them has, and beside it the row's old state. One of the two is null.
func (l *Layout) Diff(keys, old, values *batch.Column) (changed Spans, oldState *batch.Column, err error) {
	rowKeys, olds := batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)
	var before, after []Span
	var gone, come [][2]int
	for i := range keys.Len() {
		if bytes.Equal(old.Bytes(i), values.Bytes(i)) {
			continue
		}
		firstBefore, firstAfter := len(before), len(after)
		before, err = l.Collect(before, rowKeys, keys.Bytes(i), old.Bytes(i))
		if err != nil {
			return changed, nil, err
		}
		after, err = l.Collect(after, rowKeys, keys.Bytes(i), values.Bytes(i))
		if err != nil {
			return changed, nil, err
		}
		gone = append(gone, [2]int{firstBefore, len(before)})
		come = append(come, [2]int{firstAfter, len(after)})
	}
	changed.Keys = rowKeys.Finish()
	moved := l.movedSessions(changed.Keys, before, after)
	for i := range gone {
		unmatched(changed.Keys, before[gone[i][0]:gone[i][1]], after[come[i][0]:come[i][1]], func(s Span, isOld bool) {
			if moved(s) {
				return
			}
			if isOld {
				col.Append(olds, nonNil(s.Value))
				s.Value = nil
			} else {
				olds.AppendNull()
				s.Value = nonNil(s.Value)
			}
			changed.Items = append(changed.Items, s)
		})
	}
	return changed, olds.Finish(), nil
}

// movedSessions returns a function that reports whether a session is the same before and after. One that closes moves to another entry.
func (l *Layout) movedSessions(keys *batch.Column, before, after []Span) func(Span) bool {
	if l.Ranked {
		return func(Span) bool { return false }
	}
	type session struct {
		key, value string
		start, end int64
	}
	of := func(s Span) session { return session{keys.Text(int(s.Key)), string(s.Value), s.Start, s.End} }
	counts := lo.CountValuesBy(slices.Concat(before, after), of)
	return func(s Span) bool { return counts[of(s)] > 1 }
}

func nonNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// unmatched calls f for the spans of one entry that are not both among the old and the new. Each list is in order.
func unmatched(keys *batch.Column, old, now []Span, f func(s Span, isOld bool)) {
	for len(old) > 0 || len(now) > 0 {
		switch {
		case len(now) == 0 || len(old) > 0 && old[0].isBefore(now[0]):
			f(old[0], true)
			old = old[1:]
		case len(old) == 0 || now[0].isBefore(old[0]):
			f(now[0], false)
			now = now[1:]
		default:
			a, b := old[0], now[0]
			if a.End != b.End || !bytes.Equal(a.Value, b.Value) || !bytes.Equal(keys.Bytes(int(a.Key)), keys.Bytes(int(b.Key))) {
				f(a, true)
				f(b, false)
			}
			old, now = old[1:], now[1:]
		}
	}
}

func (s Span) isBefore(other Span) bool {
	return s.Start < other.Start || s.Start == other.Start && s.rank < other.rank
}
