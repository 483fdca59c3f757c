package stage

import (
	"bytes"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// Window chooses among a table's windows. Its zero value is all of them.
type Window struct {
	// Latest is the one that starts last among the entries given.
	Latest bool
	// One is the one that begins at Start.
	One   bool
	Start int64
}

// RowsIn is Rows for some windows. Those left out are never spelled out.
func (l *Layout) RowsIn(window Window, keys, values *batch.Column, at coordinator.Time, f func(*batch.Batch) error) error {
	if window == (Window{}) {
		return l.Rows(keys, values, at, f)
	}
	s, err := l.spans(keys, values)
	if err != nil {
		return err
	}
	s = s.within(l, l.Horizon(at), coordinator.EndOfTime)
	start, slide := window.Start, l.slide()
	if window.Latest {
		start = coordinator.NoTime
		for _, item := range s.items {
			start = max(start, item.start+int64(item.n-1)*slide)
		}
	}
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
func (l *Layout) Find(key []byte, start int64, at coordinator.Time, get func(state.Keys) (*batch.Column, error)) (row *batch.Batch, _ error) {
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
