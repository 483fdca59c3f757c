package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/galestream/gale/batch"
)

// Place is a point in the order of [Pin.ScanFrom]. Zero is the start.
type Place uint64

func placeOf(shard int, t tag) Place { return Place(shard)<<32 | Place(t) }

// Shard returns the shard that the place is in.
func (p Place) Shard() int { return int(min(p>>32, Shards-1)) }

// runEntries is about how many entries ScanFrom passes at a time.
const runEntries = 256

// ScanFrom is Scan in an order that never changes, so that it can be taken up
// again. With each run of entries comes a place: a scan of the same pin from
// there begins with that run's first entry.
func (p *Pin) ScanFrom(table string, from Place, fn func(at Place, keys, values *batch.Column) error) error {
	return p.scan(table, from, func(int) bool { return true }, func(shard int, keys, values *batch.Column) error {
		tags, order := make([]tag, keys.Len()), make([]int32, keys.Len())
		for i := range order {
			tags[i], order[i] = tagOf(keys.Bytes(i)), int32(i)
		}
		slices.SortFunc(order, func(a, b int32) int {
			if tags[a] != tags[b] {
				return cmp.Compare(tags[a], tags[b])
			}
			return bytes.Compare(keys.Bytes(int(a)), keys.Bytes(int(b)))
		})
		for len(order) > 0 {
			// Keys with one tag have one place, so they stay together.
			n := min(runEntries, len(order))
			for n < len(order) && tags[order[n]] == tags[order[n-1]] {
				n++
			}
			if err := fn(placeOf(shard, tags[order[0]]), keys.Gather(order[:n]), values.Gather(order[:n])); err != nil {
				return err
			}
			order = order[n:]
		}
		return nil
	})
}
