package stage

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
)

// This file has what the passing of event time does to any table with windows.

// closes reports whether something happens at the end of each window.
func (k *kept) closes() bool {
	return k.Layout.Window != nil && (k.closed.wanted() || k.Layout.Window.Gap > 0)
}

func (k *kept) watchesTime() bool { return k.closes() || k.Layout.Keep > 0 }

// nextDue returns when an entry next needs looking at, after a watermark.
func (k *kept) nextDue(items []span, watermark int64) int64 {
	due, last := protocol.EndOfTime, protocol.NoTime
	for _, item := range items {
		last = max(last, k.Layout.lastEnd(item))
		if !k.closes() {
			continue
		}
		if open := k.Layout.clip(item, watermark, protocol.EndOfTime); open.n > 0 {
			due = min(due, open.end)
		}
	}
	if k.Layout.Keep > 0 && len(items) > 0 {
		due = min(due, last+int64(k.Layout.Keep))
	}
	return due
}

func (k *kept) arm(key []byte, at int64) {
	if at != protocol.EndOfTime {
		k.timers.add(timer{at: at, shard: k.Layout.shard(key), key: key})
	}
}

// dueEntries returns the entries in which the batch closes or drops a window.
func (k *kept) dueEntries(w *work) (state.Keys, error) {
	before, after := k.watermarks(w)
	if !k.watchesTime() {
		return new(keyList).finish(), nil
	}
	if k.Rearm && w.first() {
		var items []span
		err := k.entries.scan(func(keys, values *batch.Column) (err error) {
			for i := 0; i < keys.Len() && err == nil; i++ {
				items, err = k.Layout.appendSpans(items[:0], keys.Bytes(i), values.Bytes(i))
				k.arm(keys.Bytes(i), k.nextDue(items, before))
			}
			return err
		})
		if err != nil {
			return state.Keys{}, err
		}
	}
	return k.timers.dueKeys(after)
}

// conclude stores the entries' new values. On the way it emits the windows that
// have closed, drops the entries that have been kept long enough, and sets
// timers. fired has the groups that dueEntries returned.
func (k *kept) conclude(w *work, touched *state.Touched, values *batch.Column, fired []uint32) error {
	if !k.watchesTime() {
		return k.store(w, touched.Keys, values)
	}
	before, after := k.watermarks(w)
	horizon, hasFired := k.Layout.Horizon(w.prepare.After), marks(values.Len(), fired)
	dropped, closedKeys := make([]bool, values.Len()), batch.NewBuilder(batch.Bytes)
	var closed, items, old []span
	for i := range dropped {
		key, value := touched.Keys.Bytes(i), values.Bytes(i)
		var err error
		if items, err = k.Layout.appendSpans(items[:0], key, value); err == nil && !hasFired[i] {
			old, err = k.Layout.appendSpans(old[:0], key, touched.Values.Bytes(i))
		}
		if err == nil && k.closed.wanted() && k.nextDue(items, before) <= after {
			closed, err = k.Layout.collect(closed, closedKeys, key, value)
		}
		if err != nil {
			return k.entries.blame(err)
		}
		if dropped[i] = len(items) > 0 && k.Layout.lastEnd(items[len(items)-1]) <= horizon; dropped[i] {
			continue
		}
		if due := k.nextDue(items, after); hasFired[i] || due != k.nextDue(old, after) {
			k.arm(key, due)
		}
	}
	if err := k.closed.pushSpans(w, k.Layout, spans{closedKeys.Finish(), closed}.within(&k.Layout, before, after)); err != nil {
		return err
	}
	if err := k.timers.save(w); err != nil {
		return err
	}
	err := k.store(w, touched.Keys, nullWhere(values, dropped))
	if len(k.feeders) > 0 {
		// A window that closes and is dropped in one batch must still be ranked.
		k.changes.values = values
	}
	return err
}
