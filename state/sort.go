package state

import (
	"fmt"
	"math"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/short"
	"github.com/galestream/gale/state/internal/hot"
)

var errBatchSize = fmt.Errorf("%w; use smaller batches or more tasks", batch.ErrTooLarge)

// sorter copies a Load's rows and keys into order of shard, by a counting sort. Working shard by
// shard keeps each lock hold short, and what it reads in the cache.
type sorter struct {
	// A row's Origin is its index among the rows of all chunks, and its key lies from Start to End in keys.
	rows scratch[hot.Row]
	keys scratch[byte]
	// cursors has, for each of the part's shards, where its next row and key go. After the sort, that is where they end.
	cursors scratch[sortCursor]
}

type sortCursor struct{ row, key int }

// rowsOf returns the rows of the part's nth shard.
func (s *sorter) rowsOf(n int) []hot.Row {
	start := 0
	if n > 0 {
		start = s.cursors.all[n-1].row
	}
	return s.rows.all[start:s.cursors.all[n].row]
}

func (s *sorter) sort(chunks []Keys, shards Range) error {
	total, err := s.count(chunks, shards)
	if err != nil {
		return err
	}
	if total.row > hot.MaxGroup || uint(total.key) > math.MaxInt32 {
		return fmt.Errorf("%d rows with %d bytes of keys: %w", total.row, total.key, errBatchSize)
	}
	rows := s.rows.resize(total.row)
	keys := s.keys.resize(total.key)
	// Memory comes into the cache far faster in order than when it is first written in 256 places at once.
	clear(rows)
	clear(keys)
	cursors := s.cursors.all
	origin := uint32(0)
	for _, chunk := range chunks {
		data, offsets := chunk.Keys.Content()
		for i, hash := range chunk.Hashes {
			at := &cursors[ShardOf(hash)-shards.First]
			n := int(offsets[i+1] - offsets[i])
			short.Copy(keys[at.key:], data[offsets[i]:], n)
			rows[at.row] = hot.Row{Tag: hot.Tag(hash), Origin: origin, Start: uint32(at.key), End: uint32(at.key + n)}
			*at = sortCursor{row: at.row + 1, key: at.key + n}
			origin++
		}
	}
	return nil
}

// count puts each shard's cursor at its start, and returns the room that all need.
func (s *sorter) count(chunks []Keys, shards Range) (total sortCursor, _ error) {
	cursors := s.cursors.resize(shards.End - shards.First)
	clear(cursors)
	for _, chunk := range chunks {
		if err := checkKeys(chunk); err != nil {
			return total, fmt.Errorf("the keys: %w", err)
		}
		_, offsets := chunk.Keys.Content()
		for i, hash := range chunk.Hashes {
			n := ShardOf(hash) - shards.First
			if uint(n) >= uint(len(cursors)) {
				return total, fmt.Errorf("the task was given a key of shard %d, which it does not own", ShardOf(hash))
			}
			cursors[n].row++
			cursors[n].key += int(offsets[i+1] - offsets[i])
		}
	}
	for i, size := range cursors {
		cursors[i] = total
		if size.row > 0 {
			total = sortCursor{row: total.row + size.row, key: total.key + size.key + short.Slack}
		}
	}
	return total, nil
}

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

// scratch is memory that serves batch after batch.
type scratch[T any] struct {
	all []T
	// oversized counts the batches in a row that needed far less.
	oversized int
}

// resize returns n elements that may hold anything. Memory that a burst has left goes after a few batches.
func (s *scratch[T]) resize(n int) []T {
	s.oversized++
	if cap(s.all) <= 8*n+1<<16 {
		s.oversized = 0
	}
	if cap(s.all) < n || s.oversized > 4 {
		*s = scratch[T]{all: make([]T, n, n+n/4)}
	}
	s.all = s.all[:n]
	return s.all
}
