package stage

import (
	"bytes"
	"maps"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
)

// Window chooses among a table's windows. Its zero value is all of them.
type Window struct {
	// Latest stands for the one that [Layout.Latest] finds.
	Latest bool
	// One is the one that begins at Start.
	One   bool
	Start int64
}

// Latest finds, among the entries that scan passes on, the window that ends with the newest row's
// slide. Sliding windows after it have that row too, but only a part of their time has passed.
// If that window is not there, because Keep has dropped it or the row came too late for it, the next one stands in.
func (l *Layout) Latest(at protocol.Time, scan func(f func(keys, values *batch.Column) error) error) (Window, error) {
	slide := l.slide()
	// The newest row is in the first slide of the last window, and in the last slide of one that starts this much earlier.
	var lead int64
	if slide > 0 {
		lead = (int64(l.Window.Size)/slide - 1) * slide
	}
	wanted := protocol.NoTime
	// lasts has, by the start of a run of windows, the start of its last one.
	lasts := map[int64]int64{}
	err := scan(func(keys, values *batch.Column) error {
		s, err := l.spans(keys, values)
		for _, item := range s.within(l, l.Horizon(at), protocol.EndOfTime).items {
			last := item.start + int64(item.n-1)*slide
			wanted = max(wanted, last-lead)
			if known, ok := lasts[item.start]; last >= wanted && (!ok || last > known) {
				lasts[item.start] = last
			}
		}
		maps.DeleteFunc(lasts, func(_, last int64) bool { return last < wanted })
		return err
	})
	found := Window{One: true, Start: protocol.EndOfTime}
	for first := range lasts {
		found.Start = min(found.Start, max(first, wanted))
	}
	return found, err
}

// RowsIn is Rows for one window, or else for all. Those left out are never spelled out.
func (l *Layout) RowsIn(window Window, keys, values *batch.Column, at protocol.Time, f func(*batch.Batch) error) error {
	if !window.One {
		return l.Rows(keys, values, at, f)
	}
	s, err := l.spans(keys, values)
	if err != nil {
		return err
	}
	s = s.within(l, l.Horizon(at), protocol.EndOfTime)
	start, slide := window.Start, l.slide()
	kept := s.items[:0]
	for _, item := range s.items {
		if ahead := start - item.start; ahead == 0 || start > item.start && start <= item.start+int64(item.n-1)*slide && ahead%slide == 0 {
			item.start, item.end, item.n = start, item.end+ahead, 1
			kept = append(kept, item)
		}
	}
	s.items = kept
	return l.expand(s, f)
}

// ScanKey passes to f all entries of one key in a table of windows. It reads that key's shard alone.
func ScanKey(pin Pin, table string, key []byte, f func(keys, values *batch.Column) error) error {
	return pin.ScanPart(table, state.ShardOf(batch.HashKey(key)), state.Shards, func(keys, values *batch.Column) error {
		own := slices.DeleteFunc(sequence(keys.Len()), func(i int32) bool {
			other, _ := cutSuffix(keys.Bytes(int(i)))
			return !bytes.Equal(other, key)
		})
		return f(keys.Gather(own), values.Gather(own))
	})
}

// Find looks up, in a table of windows, the row of encoded keys in the window
// that begins at start. It returns nil if there is none.
func (l *Layout) Find(key []byte, start int64, at protocol.Time, get func(state.Keys) (*batch.Column, error)) (row *batch.Batch, _ error) {
	suffixes := []int64{start, openSessions}
	if l.Window.Gap == 0 {
		g := newGrid(*l.Window)
		suffixes = []int64{floorDiv(floorDiv(start, g.slide), g.perBlock)}
	}
	for _, suffix := range suffixes {
		entry := withSuffix(nil, key, suffix)
		keys := state.Keys{Keys: oneValue(entry), Hashes: []uint64{state.HashIn(l.shard(entry), entry)}}
		values, err := get(keys)
		if err == nil && !values.IsNull(0) {
			err = l.Rows(keys.Keys, values, at, func(rows *batch.Batch) error {
				if i := slices.Index(rows.Column(len(l.Keys)).Ints(), start); i >= 0 {
					row = rows.Gather([]int32{int32(i)})
				}
				return nil
			})
		}
		if err != nil || row != nil {
			return row, err
		}
	}
	return nil, nil
}
