package state

import (
	"fmt"
	"math"

	"github.com/galestream/gale/batch"
)

// row is an incoming row.
type row struct {
	tag        tag
	group      uint32 // the index of its key among the distinct ones
	start, end uint32 // its key in Part.scratch
}

// sort copies the chunks' rows and keys into order of shard. Working shard by
// shard keeps each lock hold short, and what it reads in the cache.
func (p *Part) sort(chunks []Keys) (sorted [Shards][]row, err error) {
	type place struct{ row, key int }
	var next [Shards]place
	for _, chunk := range chunks {
		if err := checkKeys(chunk); err != nil {
			return sorted, fmt.Errorf("the keys: %w", err)
		}
		for i, hash := range chunk.Hashes {
			size := &next[ShardOf(hash)]
			size.row++
			size.key += len(chunk.Keys.Bytes(i))
		}
	}
	var total place
	for i, size := range next {
		if size.row > 0 && (i < p.first || i >= p.end) {
			return sorted, fmt.Errorf("task %d of %d was given a key of shard %d, which it does not own", p.task, p.tasks, i)
		}
		next[i], total = total, place{total.row + size.row, total.key + size.key}
	}
	if total.row > maxWork || uint(total.key) > math.MaxInt32 {
		return sorted, fmt.Errorf("%d rows with %d bytes of keys: %w", total.row, total.key, errBatchSize)
	}
	p.rows, p.scratch = reuse(p.rows, total.row), reuse(p.scratch, total.key)
	rows, keys := p.rows, p.scratch
	for _, chunk := range chunks {
		for i, hash := range chunk.Hashes {
			at := &next[ShardOf(hash)]
			end := at.key + copy(keys[at.key:], chunk.Keys.Bytes(i))
			rows[at.row] = row{tag: tag(hash), start: uint32(at.key), end: uint32(end)}
			*at = place{at.row + 1, end}
		}
	}
	start := 0
	for i, end := range next {
		sorted[i], start = rows[start:end.row], end.row
	}
	return sorted, nil
}

// unsort returns the rows' groups in the order in which the rows came.
func unsort(chunks []Keys, sorted *[Shards][]row) [][]uint32 {
	var next [Shards]int
	groups := make([][]uint32, len(chunks))
	for c, chunk := range chunks {
		groups[c] = make([]uint32, len(chunk.Hashes))
		for i, hash := range chunk.Hashes {
			shard := ShardOf(hash)
			groups[c][i] = sorted[shard][next[shard]].group
			next[shard]++
		}
	}
	return groups
}

var errBatchSize = fmt.Errorf("%w; use smaller batches or more tasks", batch.ErrTooLarge)

func checkKeys(chunk Keys) error {
	if err := checkColumn(chunk.Keys, len(chunk.Hashes)); err != nil || !chunk.Keys.HasNulls() {
		return err
	}
	for i := range chunk.Hashes {
		if chunk.Keys.IsNull(i) {
			return fmt.Errorf("row %d is null", i)
		}
	}
	return nil
}
