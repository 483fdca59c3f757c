package stage

import (
	"errors"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
)

// Kept is what all bolts that keep a table have in common.
type Kept struct {
	Name   string
	Store  *state.Store
	Layout Layout
	// NewValues gets the rows that a batch changes, and Closed the windows that it closes.
	NewValues, Closed Output
	// Rearm is set when the stored timers may not be those that this run needs.
	Rearm bool
	// Queries has the Query bolts that see each batch's changes.
	Queries  []string
	Rankings []*RankFeed
}

// kept is one task's instance of a Kept.
type kept struct {
	*Kept
	buffered
	entries           *keeper
	timers            timers
	newValues, closed output
	feeders           []*feeder

	// last is the last batch prepared, and changes what it wrote.
	last    *work
	changes changes
}

func (k *kept) begin(t *task) {
	if k.entries == nil {
		k.entries, k.timers.keeper = newKeeper(k.Store, k.Name, t), newKeeper(k.Store, k.Name+TimersSuffix, t)
	}
	k.timers.reset()
	k.newValues, k.closed, k.last, k.feeders = k.NewValues.start(), k.Closed.start(), nil, nil
	for _, feed := range k.Rankings {
		k.feeders = append(k.feeders, &feeder{RankFeed: feed, kept: k})
	}
}

func (k *kept) publish(id protocol.BatchID) error {
	if k.last != nil && k.last.id == id {
		k.last, k.changes = nil, changes{}
	}
	return errors.Join(k.entries.publish(id), k.timers.publish(id))
}

// watermarks returns the table's watermark before and after a batch.
func (k *kept) watermarks(w *work) (before, after int64) {
	return w.prepare.Before.Watermark(k.Layout.Streams...), w.prepare.After.Watermark(k.Layout.Streams...)
}

var changeSchema = batch.Schema{{Name: "value", Type: batch.Bytes}}

// store prepares the new values of the loaded keys, and shows them to the queries.
func (k *kept) store(w *work, keys, values *batch.Column) error {
	k.last, k.changes = w, changes{keys: keys, values: values}
	if len(k.Queries) > 0 {
		hashes := make([]uint64, keys.Len())
		for i := range hashes {
			hashes[i] = state.HashIn(k.Layout.shard(keys.Bytes(i)), keys.Bytes(i))
		}
		for _, query := range k.Queries {
			w.sendByKey(query, data{Side: changesSide, Rows: keyed(keys, hashes, changeSchema, []*batch.Column{values})})
		}
	}
	return k.entries.prepare(w, values)
}

// storeRows is store for a table without windows. old and now are the keys' state
// before and after the batch; now is read only if the table has rankings.
func (k *kept) storeRows(w *work, keys, values *batch.Column, old, now []*batch.Column) error {
	if err := k.store(w, keys, values); err != nil || len(k.feeders) == 0 {
		return err
	}
	changed := spans{keys: keys, items: make([]span, values.Len())}
	for g := range changed.items {
		changed.items[g] = span{key: int32(g), n: 1, value: valueAt(values, g)}
	}
	return k.rank(w, changed, old, now)
}
