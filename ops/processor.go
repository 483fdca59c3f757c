package ops

import (
	"context"

	"github.com/galestream/gale/batch"
)

// Processor is a function with state and timers for each key. [Stateful] makes
// one from plain Go. It is given the stream's schema when the pipeline is built.
type Processor func(in batch.Schema) (Process, error)

// Process is a Processor that has been checked against its input.
type Process struct {
	Name string
	// Reads has the indexes of the columns that it looks at.
	Reads []int
	// State has the columns that are kept for a key, and Emits those of its output.
	State, Emits batch.Schema
	// NewRunner is called once in each task.
	NewRunner func() KeyRunner
}

// KeyRunner runs a Process over one batch.
type KeyRunner func(ctx context.Context, in KeyedInput) (KeyedOutput, error)

// KeyState is what is kept for one key, apart from its columns.
type KeyState struct {
	// Exists is false for a key that is new or has been cleared.
	Exists bool
	// Timers is ascending, in nanoseconds since the Unix epoch.
	Timers []int64
	// Until is the time up to which the key's timers fire.
	Until int64
}

// KeyedInput is the keys that a batch touches, numbered from 0, and their rows.
type KeyedInput struct {
	// Keys is updated in place. State has a row for each key.
	Keys  []KeyState
	State *batch.Batch
	// Rows is in the order of Times, which never descends. Groups has each row's key.
	Rows   *batch.Batch
	Groups []uint32
	Times  []int64
	// MaxTimers, unless it is zero, is the most timers that one key fires after its last row. The others stay set.
	MaxTimers int
	// Final is nil until the job is finished. It reports whether no row follows those of this input for a key.
	// The timers after that key's last row then cannot set others. It may be costly, so ask only when one tries.
	Final func(key int) bool
	// Flush, if set, takes rows that have been emitted, so that they need not all be held. The output then has only the rest.
	Flush func(Emitted) error
}

// KeyedOutput is what a KeyRunner made of its input.
type KeyedOutput struct {
	// State has a row for each key that now exists, in order.
	State   *batch.Batch
	Emitted Emitted
	// Rejected has the rows that become dead letters, and RejectedTimers the keys
	// whose timers did.
	Rejected, RejectedTimers []batch.Refusal
	// UnsetTimers counts the timers that asked for another in vain, at the end of a finished job.
	UnsetTimers int
}

// Emitted is rows that a KeyRunner has emitted.
type Emitted struct {
	Rows *batch.Batch
	// Groups, Times and Origins have each row's key, its time, and the input row that it came from, or -1 for a timer.
	Groups, Origins []int32
	Times           []int64
}
