package core

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A Job is a topology that is running in this process, or has run. Its methods
// may be called from any goroutine, but a task that calls Stop or Wait would
// wait for itself.
//
// A job ends gracefully once every spout has finished or been deactivated by
// Stop, no tuple or message is queued or being handled, and no tree is pending.
// It does not wait for messages that timers and other goroutines have yet to
// send. Spouts are then closed, and bolts drained and cleaned up in topological
// order.
type Job struct {
	topology  *Topology
	config    Config
	transport transport
	activity  activity
	slots     []*slot
	runners   []*runner // in topological order, ackers last

	began      time.Time
	ended      atomic.Int64 // a stamp; zero while the job runs
	busySpouts atomic.Int64 // spout executors that are not merely waiting for the end

	ctx    context.Context // cancelled by an abort, and after the end
	cancel context.CancelCauseFunc
	halted atomic.Bool // set just before ctx is cancelled, and cheaper to read for each tuple
	detach func() bool // from the context that Start was given
	done   chan struct{}
	err    error // set before done is closed

	mu        sync.Mutex // also makes setting halted and the cause one step
	endErrors []error    // from Close and Cleanup
}

// Run starts the topology and waits for its end.
func (t *Topology) Run(ctx context.Context, config Config) error {
	job, err := t.Start(ctx, config)
	if err != nil {
		return err
	}
	return job.Wait()
}

// Start runs the topology in this process. It returns when every task has been
// opened or prepared; if one cannot be, it cleans up the others and returns the
// error. Cancelling ctx, then or later, aborts the topology.
func (t *Topology) Start(ctx context.Context, config Config) (*Job, error) {
	config, err := config.resolve()
	if err == nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		j := &Job{topology: t.capped(config.MaxTaskParallelism), config: config, began: time.Now(), activity: activity{quiet: newBell()}, done: make(chan struct{})}
		j.ctx, j.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
		j.detach = context.AfterFunc(ctx, func() { j.Abort(context.Cause(ctx)) })
		if j.launch() {
			return j, nil
		}
		err = j.Wait()
	}
	return nil, fmt.Errorf("start topology %q: %w", t.name, err)
}

// Deactivate pauses the topology, and returns at once. Each spout is deactivated
// when its current call returns, and Next is not called again until Activate.
// Tuples in flight, acks, messages and ticks go on, and the job does not end
// unless every spout had finished.
func (j *Job) Deactivate() { j.tellSpouts(signalDeactivate) }

// Activate undoes Deactivate, and returns at once. It does nothing after Stop.
func (j *Job) Activate() { j.tellSpouts(signalActivate) }

// tellSpouts holds mu so that all spouts get rival orders in the same sequence.
func (j *Job) tellSpouts(kind signalKind) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range j.runners {
		if r.spout {
			j.transport.sendSignal(signal{kind: kind, to: r.address})
		}
	}
}

// Stop ends the topology gracefully: it deactivates the spouts and lets all
// that is in flight finish. If ctx ends first, the topology is aborted. Either
// way Stop then returns what [Job.Wait] returns.
func (j *Job) Stop(ctx context.Context) error {
	j.tellSpouts(signalStop)
	select {
	case <-j.done:
	case <-ctx.Done():
		j.Abort(fmt.Errorf("topology %q was aborted before it had drained: %w", j.topology.name, context.Cause(ctx)))
	}
	return j.Wait()
}

// Abort ends the topology without draining it, and returns at once. Task
// contexts are cancelled, blocked emits return, and each task is cleaned up as
// soon as its current call returns. The first cause is kept; nil stands for
// [ErrAborted].
func (j *Job) Abort(cause error) {
	if cause == nil {
		cause = ErrAborted
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.halted.Store(true)
	j.cancel(cause)
}

// Wait blocks until every task has been cleaned up and every goroutine of the
// job has finished. It returns the cause of an abort, joined with any errors
// from Close and Cleanup; after a clean, graceful end that is nil.
func (j *Job) Wait() error {
	<-j.done
	return j.err
}

// Topology returns the topology as it runs, after [Config.MaxTaskParallelism].
func (j *Job) Topology() *Topology { return j.topology }

// Done returns a channel that is closed when Wait would return.
func (j *Job) Done() <-chan struct{} { return j.done }

// aborted is true only once every task's context has been cancelled too.
func (j *Job) aborted() bool { return j.halted.Load() && j.cause() != nil }

// cause waits for an Abort that is under way, and returns its cause or nil.
func (j *Job) cause() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return context.Cause(j.ctx)
}

// await blocks until c is ready. It returns false on an abort.
func (j *Job) await(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	case <-j.ctx.Done():
		return false
	}
}

// noteEndError keeps an error of a task's last Close or Cleanup. It accepts nil.
func (j *Job) noteEndError(s *slot, e *TaskError) {
	if e == nil {
		return
	}
	if e.Stack != nil {
		s.log(e, 0)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.endErrors = append(j.endErrors, e)
}

// finish settles the job's result, once all executors have ended.
func (j *Job) finish() {
	j.detach()
	j.ended.Store(int64(j.now()))
	j.err = j.cause()
	if len(j.endErrors) > 0 {
		j.err = errors.Join(append([]error{j.err}, j.endErrors...)...)
	}
	j.cancel(ErrStopped)
	close(j.done)
}
