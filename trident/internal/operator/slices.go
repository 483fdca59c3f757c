package operator

import (
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/task"
)

// process gives a batch to the operator: whole, or if its keys and values are too large for that, in slices.
//
// A slice is the rows and timers of a range of shards, which is just what a task would get if there were more
// tasks. So an operator that is right at any parallelism is right in slices. With room for 4 MiB and values of 16 KiB:
//
//	shard    0     1     2     3     4
//	keys     100   100   100   300   50
//	slice   [    1    ] [ 2 ] [ 3 ] [ 4 ]
//
// Each slice is loaded, processed and staged before the next is cut, and the store drops it from memory if it must.
func (r *runner) process(b *Batch) error {
	due := b.Due
	return b.EachRange(func(shards state.Range) error {
		if shards.End-shards.First < state.Shards {
			b.Due = timersIn(shards, due)
		}
		return r.processRange(b, shards.End == state.Shards)
	})
}

// processRange takes the rows that are in memory together.
func (r *runner) processRange(b *Batch, isLast bool) error {
	values := r.context.sliced
	if values == nil || values.Fits(sizeOfKeys(b)) {
		b.Last = isLast
		return r.processSlice(b)
	}
	parts := b.Parts
	due := b.Due
	lists := []state.Keys{keyed.KeysOf(due)}
	for _, part := range parts {
		lists = append(lists, part.StateKeys())
	}
	for shards := range values.Slices(lists) {
		b.Last = isLast && shards.End == values.Range().End
		if shards != values.Range() {
			b.Parts = partsIn(shards, parts)
			b.Due = timersIn(shards, due)
		}
		if err := r.processSlice(b); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) processSlice(b *Batch) error {
	if r.context.forgetsInput {
		defer b.Parts.Recycle()
	}
	collections := r.context.collections
	if err := r.operator.Process(b); err != nil || collections == nil {
		return err
	}
	size, err := collections.Save(b.Work)
	b.Account(size) // so that later batches are smaller, if this one read too many pages
	if !b.Last {
		b.Account(-size)
	}
	return err
}

// sizeOfKeys counts the keys of a batch's rows and timers, with their repeats.
func sizeOfKeys(b *Batch) (keys, bytes int) {
	for _, part := range b.Parts {
		keys += part.Len()
		bytes += part.Keys.Size()
	}
	for _, timer := range b.Due {
		bytes += len(timer.Key)
	}
	return keys + len(b.Due), bytes
}

// partsIn returns copies of the rows that are in some shards.
func partsIn(shards state.Range, parts task.Parts) (sliced task.Parts) {
	for _, part := range parts {
		if rows := part.StateKeys().RowsIn(shards); len(rows) > 0 {
			sliced = append(sliced, part.Gather(rows))
		}
	}
	return sliced
}

func timersIn(shards state.Range, timers []keyed.Timer) (sliced []keyed.Timer) {
	for _, timer := range timers {
		if shards.Has(timer.Shard) {
			sliced = append(sliced, timer)
		}
	}
	return sliced
}
