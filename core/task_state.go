package core

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

// logInterval is the least time between two logged errors of one task.
const logInterval = time.Second

// A taskState is the part of a task that outlasts restarts and is the same for
// spouts and bolts: its identity, its counters and how its errors are reported.
type taskState struct {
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

	_ [cacheLine]byte // these are allocated side by side, and each is written for every tuple
}

func (j *Job) newTaskState(c *component, id TaskID) *taskState {
	s := &taskState{job: j, component: c, id: id}
	s.logger = j.config.Logger.With("topology", j.topology.name, "component", c.ID, "task", int(id))
	j.tasks = append(j.tasks, s) // in the order of their ids
	return s
}

func (s *taskState) index() int { return int(s.id - s.component.Tasks[0]) }

// begin runs setUp, which makes an instance and opens or prepares it.
func (s *taskState) begin(op string, setUp func(*Task) error) error {
	task := &Task{state: s}
	task.ctx, task.cancel = context.WithCancelCause(s.job.ctx)
	if stack, err := guard(func() error { return setUp(task) }); err != nil {
		task.cancel(err)
		return s.fatal(op, err, stack)
	}
	s.task = task
	return nil
}

// end cancels the current instance's context and runs its tearDown.
func (s *taskState) end(op string, tearDown func() error) *TaskError {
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

func (s *taskState) wrap(op string, err error, stack []byte) *TaskError {
	return &TaskError{Component: s.component.ID, Task: s.id, Op: op, Err: err, Stack: stack}
}

// fatal wraps an error that will end the topology. Whoever gets it is likely to
// print only its text, so a panic's stack is logged here.
func (s *taskState) fatal(op string, err error, stack []byte) *TaskError {
	e := s.wrap(op, err, stack)
	if stack != nil {
		s.log(e, 0)
	}
	return e
}

// report deals with the result of a call into a running task.
func (s *taskState) report(op string, err error, stack []byte) {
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
func (s *taskState) record(e *TaskError) {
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
func (s *taskState) log(e *TaskError, gap time.Duration) {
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
	s.loggedAt = time.Now()
	s.unlogged = 0
}

// A restartOrder asks for one instance to be replaced.
type restartOrder struct {
	task  *Task
	cause error
}

// accept reports the order's cause, unless its instance has already gone.
func (s *taskState) accept(o restartOrder) bool {
	if o.task != s.task {
		return false
	}
	s.record(s.wrap("Restart", o.cause, nil))
	return true
}

// errNoReceive is fatal because a protocol that loses its messages just hangs.
func errNoReceive(instance, msg any) error {
	return fmt.Errorf("got a %T from Task.Send, but %T has no Receive method", msg, instance)
}

// A hookFinder looks up the optional methods of an instance. It refuses one
// that has the right name but would never be called.
type hookFinder struct {
	instance any
	methods  reflect.Type // has the methods with pointer receivers too
	err      error
}

func newHookFinder(instance any) (*hookFinder, error) {
	if instance == nil {
		return nil, errors.New("the factory returned nil")
	}
	methods := reflect.TypeOf(instance)
	if methods.Kind() != reflect.Pointer {
		methods = reflect.PointerTo(methods)
	}
	return &hookFinder{instance: instance, methods: methods}, nil
}

// hook returns the instance as an I, or nil. named says whether it has a method
// of that name. Callers look that up with a constant, since any other use of
// MethodByName makes the linker keep every method in the program.
func hook[I any](f *hookFinder, named bool) I {
	h, ok := f.instance.(I)
	want := reflect.TypeFor[I]()
	if named && !ok {
		remedy := "check its signature"
		if f.methods.Implements(want) {
			remedy = "return a pointer from the factory"
		}
		f.err = errors.Join(f.err, fmt.Errorf("%T has a method named like that of %v but does not implement it; %s", f.instance, want, remedy))
	}
	return h
}

func exists(_ reflect.Method, ok bool) bool { return ok }
