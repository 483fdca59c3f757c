package window

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/table"
)

// When a pipeline gains Closed or changes Keep, every entry needs a new timer. So that this too goes in
// steps and outlasts a crash, it is done by timers: one for each shard, set for before any real time.

// isRearm reports whether a timer is one of those.
func isRearm(t keyed.Timer) bool { return t.At <= rearmTime(state.Shards-1) }

func rearmTime(shard int) int64 { return protocol.NoTime + 1 + int64(shard) }

// Schedule implements operator.Scheduler.
func (c *Closer) Schedule(b *operator.Batch) error {
	if c.timers == nil || !c.spec.Rearm || !b.First() {
		return nil
	}
	for _, shard := range c.Values.Shards() {
		// The key is there only for the tie.
		c.timers.Set(keyed.Timer{At: rearmTime(shard), Shard: shard, Key: c.anyEntry()})
	}
	return nil
}

// anyEntry returns a key that can be decoded.
func (c *Closer) anyEntry() []byte {
	schema := c.Layout.GroupKey()
	nulls := lo.Must(batch.KeyOf(schema, make([]any, len(schema))...))
	return table.AppendSuffix(nulls, 0)
}

// rearm sets the timers of a shard's entries.
func (c *Closer) rearm(shard int, from protocol.Frontier) error {
	var items []table.Span
	return c.Values.ScanShard(shard, func(keys, values *batch.Column) error {
		watermarks, err := c.Watermarks(from, keys)
		if err != nil {
			return err
		}
		for i := range keys.Len() {
			items, err = c.Layout.EntrySpans(items[:0], keys.Bytes(i), values.Bytes(i))
			if err != nil {
				return err
			}
			c.setTimer(bytes.Clone(keys.Bytes(i)), c.nextDue(items, watermarks(i)))
		}
		return nil
	})
}

// Narrow implements operator.Narrower.
func (c *Closer) Narrow(b *operator.Batch) (protocol.Frontier, error) {
	first := slices.MinFunc(b.Due, func(x, y keyed.Timer) int { return cmp.Compare(x.At, y.At) })
	if isRearm(first) {
		return c.narrowRearming(b, first.Shard)
	}
	perEntry := int64(1)
	if c.Layout.Slide() > 0 && !c.Layout.Ranked {
		perEntry = c.Layout.Grid().PerBlock
	}
	if !c.closed.Wanted() || int64(len(b.Due)*c.RowsPerWindow)*perEntry <= int64(b.Limit.Rows) {
		return b.To, nil
	}
	// An entry may close a window at its timer and at each slide after it. The step ends
	// at the last slide by which they cannot have made too many rows, or else at the first timer.
	slide := max(c.Layout.Slide(), 1)
	tooMany := func(through int64) bool {
		windows := int64(0)
		for _, t := range b.Due {
			if t.At <= through {
				windows += min(int64(uint64(through-t.At)/uint64(slide)), perEntry-1) + 1
			}
		}
		return windows*int64(c.RowsPerWindow) > int64(b.Limit.Rows)
	}
	fits, tooFar := first.At, b.To.Through
	if tooFar <= fits || !tooMany(tooFar) {
		return b.To, nil
	}
	for uint64(tooFar-fits) > uint64(slide) {
		middle := fits + int64(uint64(tooFar-fits)/2)
		if tooMany(middle) {
			tooFar = middle
		} else {
			fits = middle
		}
	}
	return protocol.Frontier{Through: fits}, nil
}

// narrowRearming ends the step after as many shards as fit, so that the timers which it sets fire in the next.
func (c *Closer) narrowRearming(b *operator.Batch, first int) (protocol.Frontier, error) {
	size, err := c.Values.Size()
	shards := int64(b.Limit.Bytes) / (size/state.Shards + 1)
	last := min(int64(first)+shards, state.Shards-1)
	return protocol.Frontier{Through: rearmTime(int(last))}, err
}
