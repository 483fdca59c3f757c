package core

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// logInterval is the least time between two logged errors of one task.
const logInterval = time.Second

// A slot is the part of a task that outlasts restarts and is the same for
// spouts and bolts: its identity, its counters and how its errors are reported.
type slot struct {
	job       *Job
	component *component
	id        TaskID
	logger    *slog.Logger
	counters  counters
	waking    atomic.Bool  // a signalWake is on its way
	stalledAt atomic.Int64 // a stamp, while a spout waits for an answer before it emits

	task    *Task   // of the current instance, or nil; it belongs to the executor
	sampler sampler // so does this

	logMu    sync.Mutex
	loggedAt time.Time
	unlogged int

	_ [cacheLine]byte // slots are allocated side by side, and each is written for every tuple
}

func (j *Job) newSlot(c *component, id TaskID) *slot {
	s := &slot{job: j, component: c, id: id}
	s.logger = j.config.Logger.With("topology", j.topology.name, "component", c.ID, "task", int(id))
	j.slots = append(j.slots, s) // in the order of their ids
	return s
}

func (s *slot) index() int { return int(s.id - s.component.Tasks[0]) }

// begin runs setUp, which makes an instance and opens or prepares it.
func (s *slot) begin(op string, setUp func(*Task) error) error {
	task := &Task{slot: s}
	task.ctx, task.cancel = context.WithCancelCause(s.job.ctx)
	if stack, err := guard(func() error { return setUp(task) }); err != nil {
		task.cancel(err)
		return s.fatal(op, err, stack)
	}
	s.task = task
	return nil
}

// end cancels the current instance's context and runs its tearDown.
func (s *slot) end(op string, tearDown func() error) *TaskError {
	cause := s.job.cause()
	if cause == nil {
		cause = ErrStopped
	}
	s.task.cancel(cause)
	s.task = nil
	if stack, err := guard(tearDown); err != nil {
		return s.wrap(op, err, stack)
	}
	return nil
}

func (s *slot) wrap(op string, err error, stack []byte) *TaskError {
	return &TaskError{Component: s.component.ID, Task: s.id, Op: op, Err: err, Stack: stack}
}

// fatal wraps an error that will end the topology. Whoever gets it is likely to
// print only its text, so a panic's stack is logged here.
func (s *slot) fatal(op string, err error, stack []byte) *TaskError {
	e := s.wrap(op, err, stack)
	if stack != nil {
		s.log(e, 0)
	}
	return e
}

// report deals with the result of a call into a running task.
func (s *slot) report(op string, err error, stack []byte) {
	if err == nil {
		return
	}
	if stack == nil {
		if s.job.aborted() || errors.Is(err, ErrStopped) {
			return // an effect of the end, not a cause
		}
		if e, ok := errors.AsType[*TaskError](err); ok && e.Task == s.id && e.Op == opEmit {
			return // the emit has reported it
		}
	}
	s.record(s.wrap(op, err, stack))
}

// record makes known an error that the topology survives. It accepts nil.
func (s *slot) record(e *TaskError) {
	if e == nil {
		return
	}
	s.counters.errors.Add(1)
	s.counters.lastError.Store(&datedError{e, time.Now()})
	s.log(e, logInterval)
	if onError := s.job.config.OnError; onError != nil {
		onError(e)
	}
}

// log logs e, or only counts it if the last was logged less than gap ago.
func (s *slot) log(e *TaskError, gap time.Duration) {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	if time.Since(s.loggedAt) < gap {
		s.unlogged++
		return
	}
	attrs := []any{"op", e.Op, "error", e.Err}
	if s.unlogged > 0 {
		attrs = append(attrs, "unlogged", s.unlogged)
	}
	if e.Stack != nil {
		attrs = append(attrs, "stack", string(e.Stack))
	}
	s.logger.Error("task error", attrs...)
	s.loggedAt, s.unlogged = time.Now(), 0
}

// A restartOrder asks for one instance to be replaced.
type restartOrder struct {
	task  *Task
	cause error
}

// accept reports the order's cause, unless its instance has already gone.
func (s *slot) accept(o restartOrder) bool {
	if o.task != s.task {
		return false
	}
	s.record(s.wrap("Restart", o.cause, nil))
	return true
}
