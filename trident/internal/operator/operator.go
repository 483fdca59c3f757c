// Package operator is the interface of every operator that begins a bolt, and runs one in each task.
// The operators are in the folders below.
//
// An operator is described by a struct that all its tasks share. Its Bolt method passes [Bolt] a
// function that opens one task's instance. That function is called at the start of each attempt, and
// asks the [Context] for the state and the outputs that the instance needs. Whatever else an instance
// remembers must be a cache, since a failure or a restart drops it.
//
// For each batch, in the order of txids, the task then:
//
//  1. Gathers all of the batch's rows, and waits until the previous batch has committed.
//  2. Calls Schedule, if the operator is a [Scheduler].
//  3. Takes the timers that are due, or as many as fit a step. In event time it agrees on
//     that with the operator's other tasks, after calling Narrow if the operator is a [Narrower].
//  4. Calls [Operator.Process] with the rows and those timers. If the operator has Values, and the batch would load
//     too many bytes of them, it calls it several times, each with a slice: the rows and timers of some shards.
//     After each it saves the collections.
//  5. Saves the timers, flushes the outputs, and answers the coordinator.
//
// If timers are left, batches with no rows follow until none are. An operator needs to do nothing for
// that but go by [Batch.From], [Batch.To] and [Batch.Reach], and not by the stream's watermark.
//
// An operator without state has only steps 1 and 4, and may get its batches in any order.
package operator

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Operator is one task's instance of an operator.
type Operator interface {
	// Process applies a batch. What it writes and emits counts only if the batch commits. After
	// an error the batch is tried again, perhaps with other rows, on a new instance.
	Process(b *Batch) error
}

// Batch is one task's part of a batch, or a slice of that.
type Batch struct {
	// Work has the rows, in Parts.
	*task.Work
	// Now is the batch's time on the clock.
	Now int64
	// Due has the timers that fire, in no particular order. They are no longer set.
	Due []keyed.Timer
	// From and To are how far event time has come for this operator, before the batch and with it.
	// No row will come for a time before To.Through.
	From, To protocol.Frontier
	// Reach is the frontier before which all timers have fired. It is To, or lies before From while timers for
	// the past are worked off, as when the operator was left out of the pipeline for a while.
	Reach protocol.Frontier
	// Limit is how many rows, and how many bytes, the timers of a step should make.
	Limit task.Limit
	// Last is set unless more slices of the batch follow.
	Last bool
}

// Scheduler is an Operator that sets timers which may be due within the same batch, as for rows that wait for the watermark.
type Scheduler interface {
	// Schedule is called before Due, To and Reach are set.
	Schedule(b *Batch) error
}

// Narrower is an Operator whose timers in event time may each make many rows.
type Narrower interface {
	// Narrow is called with Due, To and Reach as this task alone would have them. It returns a frontier, no later
	// than To, before which those timers make about Limit rows. At least one timer must lie before it.
	Narrow(b *Batch) (protocol.Frontier, error)
}

// Receiver is an Operator or an Observer that takes messages from other tasks. It is given all
// that its task gets, and ignores those of others. Process may return [task.ErrWaiting] to be
// called again, with the same Batch, after each, if the operator keeps its batches whole.
type Receiver = task.Receiver

// Observed describes something that follows the changes to an operator's table, such as a ranking.
type Observed interface {
	// Observe returns one task's instance, for one attempt.
	Observe(c *Context) Observer
}

// Observer is told, once for each batch or slice, what that does to the task's part of a table.
type Observer interface {
	Changed(b *Batch, c *Change) error
}

// Change is what a batch does to a table.
type Change struct {
	// Changes has the entries that it writes. A null value deletes a key.
	*keyed.Changes
	// Rows returns the rows of those entries that it changed. It is called only during Changed.
	Rows func() (ChangedRows, error)
}

// ChangedRows is some rows of a table, with their state before and after a batch.
type ChangedRows struct {
	table.Spans
	// Old has each span's encoded state before the batch, or null if it had none.
	Old *batch.Column
	// Before and After have a row for each span, unless the table cannot be ranked. A row that did not exist, or no longer does, is nulls.
	Before, After []*batch.Column
}
