package state

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
)

// unknownValueSize is what Slices expects of a value until the table has staged one. So the
// first slice of a run is small, and shows how large the rest may be.
const unknownValueSize = 16 << 10

// Slices cuts the part's shards into ranges, in order, so that the keys of chunks in each, with their values,
// are likely to fit the part's share of the memory for a batch. The caller loads and stages one range before it
// takes the next, whose size then follows from the values it has seen. An ordinary batch is one range, which is
// all of [Part.Shards]. A range has at least one shard, however large that is.
func (p *Part) Slices(chunks []Keys) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		var whole shardLoad
		for _, chunk := range chunks {
			data, _ := chunk.Keys.Content()
			whole.keys += len(chunk.Hashes)
			whole.keyBytes += len(data)
		}
		if p.Fits(whole.keys, whole.keyBytes) {
			yield(p.shards)
			return
		}
		loads := measureShards(chunks)
		for first := p.shards.First; first < p.shards.End; {
			slice := p.sliceFrom(first, loads)
			if !yield(slice) {
				return
			}
			first = slice.End
		}
	}
}

// Fits reports whether so many keys, of so many bytes in all, are sure to be one slice. It spares a caller the listing of keys for Slices.
func (p *Part) Fits(keys, keyBytes int) bool {
	return len(p.staged) <= 1 || p.cost(shardLoad{keys: keys, keyBytes: keyBytes}) <= p.sliceLimit()
}

func (p *Part) sliceLimit() int64 {
	s := p.table.store
	localTasks := max(p.tasks/max(s.share.Workers, 1), 1)
	return s.tuning.sliceBytes / int64(localTasks)
}

// sliceFrom returns the longest range from a shard that is within the limit, or has rows in only one shard.
func (p *Part) sliceFrom(first int, loads *[Shards]shardLoad) Range {
	limit := p.sliceLimit()
	slice := Range{First: first, End: first}
	var total int64
	for ; slice.End < p.shards.End; slice.End++ {
		cost := p.cost(loads[slice.End])
		if total > 0 && cost > 0 && total+cost > limit {
			break
		}
		total += cost
	}
	return slice
}

// shardLoad is the number of distinct keys that a batch has for a shard, and the bytes of all its rows' keys.
type shardLoad struct{ keys, keyBytes int }

func (p *Part) cost(load shardLoad) int64 {
	valueSize := cmp.Or(p.valueSize, p.table.valueSize.Load(), unknownValueSize)
	return int64(load.keyBytes) + int64(load.keys)*valueSize
}

// learnValueSize follows values that grow at once, and values that shrink only by halves,
// so that one slice of small values does not make the next too large.
func (p *Part) learnValueSize(c *change) {
	mean := int64(max(c.old.Size(), c.values.Size()) / c.keys.Len())
	p.valueSize = max(mean, p.valueSize/2, 1)
	p.table.valueSize.Store(p.valueSize)
}

// measureShards estimates the distinct keys by linear counting (Whang, Vander-Zanden and Taylor): each hash sets
// one of m bits, and n keys leave about m·exp(-n/m) of them clear. Counting rows instead would cut a batch
// of many rows for few large values into far more slices than it needs.
func measureShards(chunks []Keys) *[Shards]shardLoad {
	const m = 2048
	seen := new([Shards][m / 64]uint64)
	loads := new([Shards]shardLoad)
	for _, chunk := range chunks {
		_, offsets := chunk.Keys.Content()
		for i, hash := range chunk.Hashes {
			shard := ShardOf(hash)
			seen[shard][hash%m/64] |= 1 << (hash % 64)
			loads[shard].keys++
			loads[shard].keyBytes += int(offsets[i+1] - offsets[i])
		}
	}
	for shard := range loads {
		clearBits := m
		for _, word := range seen[shard] {
			clearBits -= bits.OnesCount64(word)
		}
		if clearBits > 0 {
			distinct := math.Ceil(-m * math.Log(float64(clearBits)/m))
			loads[shard].keys = min(loads[shard].keys, int(distinct))
		}
	}
	return loads
}

// RowsIn returns the rows whose keys are in a range of shards.
func (k Keys) RowsIn(shards Range) (rows []int32) {
	for row, hash := range k.Hashes {
		if shards.Has(ShardOf(hash)) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// in returns the keys of RowsIn, and those rows.
func (k Keys) in(shards Range) (_ Keys, rows []int32) {
	rows = k.RowsIn(shards)
	if len(rows) == len(k.Hashes) {
		return k, rows
	}
	hashes := make([]uint64, len(rows))
	for i, row := range rows {
		hashes[i] = k.Hashes[row]
	}
	return Keys{Keys: k.Keys.Gather(rows), Hashes: hashes}, rows
}
