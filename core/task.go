package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/galestream/gale/core/internal/codec"
)

// A Task tells a spout or bolt instance where it stands in the topology. Its
// methods may be called from any goroutine.
type Task struct {
	state  *taskState
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// ID returns the task's id.
func (t *Task) ID() TaskID { return t.state.id }

// Index returns the task's position among its component's tasks, from 0.
func (t *Task) Index() int { return t.state.index() }

// Component returns the id of the task's component.
func (t *Task) Component() string { return t.state.component.ID }

// Tasks returns the ids of any component's tasks in ascending order, or nil if
// there is no such component.
func (t *Task) Tasks(component string) []TaskID { return t.Topology().Tasks(component) }

// Worker returns the index of the worker that has a task, which in a single process
// is 0. It returns -1 if there is no such task.
func (t *Task) Worker(id TaskID) int {
	switch j := t.state.job; {
	case id < 1 || int(id) > j.topology.tasks:
		return -1
	case j.mesh != nil:
		return j.mesh.placement[id]
	}
	return 0
}

// Epoch returns the epoch that the task runs in, or nil if there is no cluster.
func (t *Task) Epoch() Epoch {
	if m := t.state.job.mesh; m != nil {
		return m.epoch
	}
	return nil
}

// Topology returns the topology that the task is part of.
func (t *Task) Topology() *Topology { return t.state.job.topology }

// Config returns the settings of the run with the defaults filled in. Tracking
// and the timeout, if they are off, read [NoAckers] and [NoTimeout].
func (t *Task) Config() Config {
	c := t.state.job.config
	c.Ackers = cmp.Or(c.Ackers, NoAckers)
	c.MessageTimeout = cmp.Or(c.MessageTimeout, NoTimeout)
	return c
}

// Logger returns a logger that names the topology, component and task.
func (t *Task) Logger() *slog.Logger { return t.state.logger }

// Context returns a context that is cancelled when the topology is aborted or
// Restart is called, and otherwise just before this instance's Close or Cleanup,
// with the cause [ErrStopped]. It stays alive while a graceful stop drains.
func (t *Task) Context() context.Context { return t.ctx }

// JobContext returns a context that is cancelled when the topology is aborted,
// and otherwise only after its end. Unlike Context it is alive during a graceful
// Close or Cleanup, so a last flush that uses it keeps to [Job.Stop]'s deadline.
func (t *Task) JobContext() context.Context { return t.state.job.ctx }

// AppendKey appends to key the bytes that a [Fields] grouping hashes for a value.
// Two lists of values give the same bytes exactly when the grouping takes them
// to be equal, so the result can key a map behind it.
func (t *Task) AppendKey(key []byte, value any) ([]byte, error) {
	h := codec.KeyHasher{Codecs: t.Topology().codecs}
	return h.AppendKey(key, value)
}

// Send gives msg to the Receive method of any task, this one included. It never
// blocks, and the message passes all queued tuples. Messages from one goroutine
// to one task arrive in order. They are not tracked, nothing bounds them, and
// those for a task that has ended are dropped.
//
// Sending to a task that does not exist or has no Receive method aborts the
// topology. So does a message for another worker that lacks a [Codec].
func (t *Task) Send(to TaskID, msg any) {
	job := t.state.job
	if to < 1 || int(to) > job.topology.tasks {
		job.Abort(t.state.wrap("Send", fmt.Errorf("there is no task %d; ids run from 1 to %d", to, job.topology.tasks), nil))
		return
	}
	if !job.mesh.remote(to) {
		job.transport.sendSignal(signal{kind: signalMessage, to: to, msg: msg})
	} else if stack, err := guard(func() error { return job.mesh.sendMessage(to, msg) }); err != nil {
		job.Abort(t.state.fatal("Send", fmt.Errorf("the message for task %d, on another worker: %w", to, err), stack))
	}
}

// Wake has a spout's Next called again, if it has returned [ErrIdle] or is
// about to, or is in the pause after an empty call. It does nothing for a bolt.
func (t *Task) Wake() {
	if s := t.state; s.component.Kind == KindSpout && !s.waking.Swap(true) {
		s.job.transport.sendSignal(signal{kind: signalWake, to: s.id})
	}
}

// Report counts and logs an error and gives it to [Config.OnError], without
// failing any tuple. It does nothing with nil.
func (t *Task) Report(err error) {
	if err != nil {
		t.state.record(t.state.wrap("Report", err, nil))
	}
}

// Restart treats this instance as if it had panicked, and returns at once. Its
// context is cancelled now. When its current call has returned, cause is
// reported, the tuples or roots that it holds are failed, and the factory makes
// another. Restart does nothing to an instance that has already been replaced.
func (t *Task) Restart(cause error) {
	if cause == nil {
		cause = errors.New("no cause was given")
	}
	// The order goes first, so that a call which the context ends is the last.
	t.state.job.transport.sendSignal(signal{kind: signalRestart, to: t.state.id, msg: restartOrder{t, cause}})
	t.cancel(cause)
}

// Abort ends the whole topology with a fatal error, as [Job.Abort] does.
// [Job.Wait] returns cause as it is.
func (t *Task) Abort(cause error) { t.state.job.Abort(cause) }
