package task

import (
	"cmp"
	"fmt"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/keyindex"
)

// spill is the part of an inbox that is on disk. One changed row can revise millions of a join's, and a smaller
// batch would not help. So a task after a join writes its rows out by shard, and takes a few shards at a time.
type spill struct {
	file   *state.Scratch
	blocks [state.Shards][]block
	// bytes has the size of each shard's rows.
	bytes [state.Shards]int
}

// block is an encoded part.
type block struct {
	offset int64
	size   int
}

// spillLimit is the size of an inbox that is spilled, and about that of what is read back at a time.
func (w *Work) spillLimit() int { return cmp.Or(limits.SpillBytes, w.Task.Share().Bytes) }

// keepOrSpill is Keep for a task that has a SpillsTo.
func (w *Work) keepOrSpill(size int) error {
	const least = 1 << 20
	w.inbox += size
	fits := w.Account(size)
	if w.inbox > w.spillLimit() || !fits && w.inbox > least {
		return w.spillParts()
	}
	return nil
}

// spillParts empties Parts.
func (w *Work) spillParts() error {
	if w.spill == nil {
		file, err := w.Task.SpillsTo.CreateScratch()
		if err != nil {
			return fmt.Errorf("spilling the rows for %s: %w", w.Task.Component(), err)
		}
		w.spill = &spill{file: file}
	}
	type kind struct {
		side     int
		combined bool
	}
	for _, alike := range lo.PartitionBy(w.Parts, func(p Part) kind { return kind{p.Side, p.Combined} }) {
		all := alike.Merge(alike[0].Rows.Schema())
		all.Side = alike[0].Side
		all.Combined = alike[0].Combined
		if err := w.spill.write(all); err != nil {
			return fmt.Errorf("spilling the rows for %s: %w", w.Task.Component(), err)
		}
	}
	w.Parts = nil
	w.Account(-w.inbox)
	w.inbox = 0
	return failpoint.Hit("task/spill")
}

func (s *spill) write(p Part) error {
	shards := lo.Map(p.Hashes.Uints(), func(hash uint64, _ int) uint32 { return uint32(state.ShardOf(hash)) })
	byShard := keyindex.Bucket(shards, state.Shards)
	for shard := range state.Shards {
		rows := byShard.Of(shard)
		if len(rows) == 0 {
			continue
		}
		data, err := EncodePart(p.Gather(rows))
		if err != nil {
			return err
		}
		s.blocks[shard] = append(s.blocks[shard], block{offset: s.file.Size(), size: len(data)})
		s.bytes[shard] += len(data)
		if err := s.file.Append(data); err != nil {
			return err
		}
	}
	return nil
}

// EachRange calls f for ranges of shards that cover them all, in order, with Parts holding the rows of just those.
// Unless the inbox has been spilled there is one range.
func (w *Work) EachRange(f func(state.Range) error) error {
	if w.spill == nil {
		return f(state.Range{End: state.Shards})
	}
	if err := w.spillParts(); err != nil {
		return err
	}
	for shards := (state.Range{}); shards.End < state.Shards; {
		shards = w.spill.rangeFrom(shards.End, w.spillLimit())
		var err error
		w.Parts, err = w.spill.read(shards)
		if err != nil {
			return fmt.Errorf("reading the rows that were spilled for %s: %w", w.Task.Component(), err)
		}
		if err := f(shards); err != nil {
			return err
		}
	}
	return nil
}

// rangeFrom returns the longest range from a shard that is within a limit, or has rows in only one shard.
func (s *spill) rangeFrom(first, limit int) state.Range {
	shards := state.Range{First: first, End: first}
	for total := 0; shards.End < state.Shards; shards.End++ {
		next := s.bytes[shards.End]
		if total > 0 && next > 0 && total+next > limit {
			break
		}
		total += next
	}
	return shards
}

func (s *spill) read(shards state.Range) (parts Parts, _ error) {
	for _, blocks := range s.blocks[shards.First:shards.End] {
		for _, b := range blocks {
			data := make([]byte, b.size)
			if _, err := s.file.ReadAt(data, b.offset); err != nil {
				return nil, err
			}
			p, err := DecodePart(data)
			if err != nil {
				return nil, err
			}
			parts = append(parts, p)
		}
	}
	return parts, nil
}
