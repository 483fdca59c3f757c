package state

import (
	"fmt"
	"math"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/short"
)

// row is an incoming row.
type row struct {
	tag        tag
	origin     uint32 // its index among the rows of all chunks
	start, end uint32 // its key in Part.sortedKeys
	likely     ref    // the first entry with its tag, if lookAhead found one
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
		_, offsets := chunk.Keys.Content()
		for i, hash := range chunk.Hashes {
			size := &next[ShardOf(hash)]
			size.row++
			size.key += int(offsets[i+1] - offsets[i])
		}
	}
	var total place
	for i, size := range next {
		if size.row > 0 && (i < p.first || i >= p.end) {
			return sorted, fmt.Errorf("task %d of %d was given a key of shard %d, which it does not own", p.task, p.tasks, i)
		}
		next[i], total = total, place{total.row + size.row, total.key + size.key + short.Slack}
	}
	if total.row > maxWork || uint(total.key) > math.MaxInt32 {
		return sorted, fmt.Errorf("%d rows with %d bytes of keys: %w", total.row, total.key, errBatchSize)
	}
	rows, keys := p.rows.resize(total.row), p.sortedKeys.resize(total.key)
	// Memory comes into the cache far faster in order than when it is first written in 256 places at once.
	clear(rows)
	clear(keys)
	origin := uint32(0)
	for _, chunk := range chunks {
		data, offsets := chunk.Keys.Content()
		for i, hash := range chunk.Hashes {
			at, n := &next[ShardOf(hash)], int(offsets[i+1]-offsets[i])
			short.Copy(keys[at.key:], data[offsets[i]:], n)
			rows[at.row] = row{tag: tag(hash), origin: origin, start: uint32(at.key), end: uint32(at.key + n)}
			*at, origin = place{at.row + 1, at.key + n}, origin+1
		}
	}
	start := 0
	for i, end := range next {
		sorted[i], start = rows[start:end.row], end.row
	}
	return sorted, nil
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
