package operator

import (
	"slices"
	"sync"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// State describes where an operator keeps its state. It has no Name for one that has none.
type State struct {
	// Name is stored, and finds the state again in the next run.
	Name   string
	Store  *state.Store
	Layout table.Layout
	// InProcessingTime is set if the watermark of Layout.Streams is the clock, so that the job must wake up for event timers too.
	InProcessingTime bool
	// MaySpill is set if one record can bring the operator any number of rows, all by key. It then gets
	// those in slices, from disk, unless it keeps its batches whole or is a Scheduler.
	MaySpill bool
	// Observers follow the operator's table.
	Observers []Observed
}

// Context is what a task gives its operator. Its methods that return state or an output are called while the operator is opened.
type Context struct {
	*task.Task
	State

	// tables has those that the task has used, by name. They outlive attempts.
	tables []namedValues

	timers      *keyed.Timers
	onClock     bool
	collections *keyed.Collections
	emitters    []*task.Emitter
	observers   []Observer
	// sliced is the table by whose size a batch is cut into slices. It is nil if batches stay whole.
	sliced       *keyed.Values
	forgetsInput bool
	// changedBy is the last batch that had a Change, and dropped has what it gave to KeepDropped until it is published.
	changedBy protocol.BatchID
	dropped   []keyed.Changes
}

type namedValues struct {
	name string
	*keyed.Values
}

func (c *Context) table(name string) *keyed.Values {
	for _, t := range c.tables {
		if t.name == name {
			return t.Values
		}
	}
	values := keyed.NewValues(c.Store, name, c.Task)
	c.tables = append(c.tables, namedValues{name, values})
	return values
}

// Values returns a value for each key. It is the table that users read, so a value is the row encoding of Layout.State.
// From then on a batch may come in slices.
func (c *Context) Values() *keyed.Values {
	c.sliced = c.table(c.Name)
	return c.sliced
}

// KeepBatchesWhole is called after Values by an operator that cannot take a batch in slices.
func (c *Context) KeepBatchesWhole() { c.sliced = nil }

// Collections returns an ordered collection for each key.
func (c *Context) Collections() *keyed.Collections {
	c.collections = keyed.NewCollections(c.table(c.Name + keyed.CollectionsSuffix))
	return c.collections
}

// ForgetsInput is for an operator that keeps nothing of its Parts but in its collections. They are recycled once those are saved.
func (c *Context) ForgetsInput() { c.forgetsInput = true }

// SliceByCollections is for an operator that has no Values, and can take a batch in slices.
func (c *Context) SliceByCollections() { c.sliced = c.table(c.Name + keyed.CollectionsSuffix) }

// ClockTimers returns timers that go by the clock. An operator has timers of one kind.
func (c *Context) ClockTimers() *keyed.Timers {
	c.onClock = true
	return c.openTimers(nil)
}

// EventTimers returns timers that go by the watermark of Layout.Streams. Their ties must order
// them as the rows that they emit are ordered.
func (c *Context) EventTimers(ties keyed.Ties) *keyed.Timers { return c.openTimers(ties) }

func (c *Context) openTimers(ties keyed.Ties) *keyed.Timers {
	c.timers = keyed.NewTimers(c.table(c.Name+keyed.TimersSuffix), ties, c.Share().Rows)
	return c.timers
}

// Emitter returns the task's instance of an output.
func (c *Context) Emitter(o *task.Output) *task.Emitter {
	e := o.Open()
	c.emitters = append(c.emitters, e)
	return e
}

// Observed reports whether anything follows the operator's table.
func (c *Context) Observed() bool { return len(c.observers) > 0 }

// Notify tells the observers of a change. An operator whose table is observed calls it once in every Process.
func (c *Context) Notify(b *Batch, keys, values *batch.Column, rows func() (ChangedRows, error)) error {
	if !c.Observed() {
		return nil
	}
	c.noteChange(b.ID)
	change := &Change{Changes: &keyed.Changes{Keys: keys, Values: values}, Rows: sync.OnceValues(rows)}
	for _, o := range c.observers {
		if err := o.Changed(b, change); err != nil {
			return c.table(c.Name).Wrap(err)
		}
	}
	return nil
}

// NotifyEntries is Notify for a table that cannot be ranked, and whose entries have several rows.
func (c *Context) NotifyEntries(b *Batch, touched *state.Touched, values *batch.Column) error {
	return c.Notify(b, touched.Keys, values, func() (rows ChangedRows, err error) {
		rows.Spans, rows.Old, err = c.Layout.Diff(touched.Keys, touched.Values, values)
		return rows, err
	})
}

// NotifyRows is Notify for a table in which each entry is one row. before and after are the keys' state, and may be nil.
func (c *Context) NotifyRows(b *Batch, touched *state.Touched, values *batch.Column, before, after []*batch.Column) error {
	keys := touched.Keys
	return c.Notify(b, keys, values, func() (rows ChangedRows, err error) {
		rows = ChangedRows{Spans: table.Spans{Keys: keys, Items: make([]table.Span, keys.Len())}, Old: touched.Values, Before: before, After: after}
		for i := range rows.Items {
			rows.Items[i] = table.Span{Key: int32(i), N: 1, Value: col.Value(values, i)}
		}
		if before == nil {
			rows.Before, err = batch.DecodeRows(c.Layout.State, touched.Values)
		}
		if after == nil && err == nil {
			rows.After, err = batch.DecodeRows(c.Layout.State, values)
		}
		return rows, err
	})
}

func (c *Context) noteChange(id protocol.BatchID) {
	if c.changedBy != id {
		c.changedBy = id
		c.dropped = nil
	}
}

// KeepDropped has ScanChanged show some entries, as a Change has them, although the batch then deletes them.
func (c *Context) KeepDropped(b *Batch, keys, values *batch.Column, dropped []bool) {
	if !c.Observed() || !slices.Contains(dropped, true) {
		return
	}
	c.noteChange(b.ID)
	rows := slices.DeleteFunc(col.Sequence(len(dropped)), func(row int32) bool { return !dropped[row] })
	c.dropped = append(c.dropped, keyed.Changes{Keys: keys.Gather(rows), Values: values.Gather(rows)})
}

// ScanChanged passes to f the task's entries as the Changes so far leave them. Their batch must not have committed yet.
func (c *Context) ScanChanged(f func(keys, values *batch.Column) error) error {
	for i := range c.dropped {
		if err := f(c.dropped[i].Keys, c.dropped[i].Values); err != nil {
			return err
		}
	}
	return c.table(c.Name).ScanStaged(c.changedBy, f)
}

// EmitRows emits the rows of a table without windows: some encoded keys, and their state.
func EmitRows(w *task.Work, to *task.Emitter, l *table.Layout, keys *batch.Column, state []*batch.Column) error {
	if !to.Wanted() {
		return nil
	}
	columns, err := l.Columns(keys, state)
	if err != nil {
		return err
	}
	return to.Emit(w, task.Emission{Columns: columns, Len: keys.Len()})
}
