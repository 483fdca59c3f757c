package core

import (
	"errors"
	"fmt"
	"runtime/debug"
)

var (
	// ErrIdle is what a spout's Next returns to say that it has nothing and need
	// not be polled. It is called again after [Task.Wake], a message, an ack or a
	// fail.
	ErrIdle = errors.New("spout is idle")

	// ErrFull is [ErrIdle] from a spout that will emit nothing more until it hears
	// an ack or a fail, as when it limits its pending tuples itself. Bolts that hold
	// tuples learn of it from [Task.Stalled].
	ErrFull = fmt.Errorf("%w until a pending tuple is answered", ErrIdle)

	// ErrStopped is returned by an emit after the topology was aborted or the
	// task was closed. It is also the cause of a task's context when the task
	// ends without an abort.
	ErrStopped = errors.New("task has stopped")

	// ErrAborted is the cause of an abort that was given none.
	ErrAborted = errors.New("topology was aborted")
)

// A TaskError is an error or a panic in one task.
type TaskError struct {
	Component string
	Task      TaskID
	Op        string // what the task was doing, such as "Execute" or "Emit"
	Err       error
	Stack     []byte // nil unless the task panicked
}

// Error names the task and the cause. It leaves out the stack.
func (e *TaskError) Error() string {
	return fmt.Sprintf("%s (task %d): %s: %v", e.Component, e.Task, e.Op, e.Err)
}

// Unwrap returns the cause.
func (e *TaskError) Unwrap() error { return e.Err }

// guard runs user code. It turns a panic into an error and returns its stack.
func guard(f func() error) (stack []byte, err error) {
	returned := false
	defer func() {
		if returned {
			return // recover is a call into the runtime, and this runs for every tuple
		}
		switch v := recover().(type) {
		case nil:
		case error:
			stack = debug.Stack()
			err = fmt.Errorf("panic: %w", v)
		default:
			stack = debug.Stack()
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	err = f()
	returned = true
	return nil, err
}
