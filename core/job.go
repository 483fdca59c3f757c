package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/core/internal/queue"
	"github.com/galestream/gale/core/provider"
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
//
// With [Config.Cluster], a job is this process's part in the topology and lasts
// through epochs, in each of which all tasks are made anew.
type Job struct {
	topology  *Topology
	config    Config
	transport transport
	activity  queue.Activity
	tasks     []*taskState
	runners   []*runner // in topological order, ackers last

	mesh   *mesh   // set if the job is one worker's share of an epoch
	member *member // set if it lasts through epochs, and so runs no tasks itself

	begin       chan struct{} // closed when the tasks may run
	beginPaused bool          // set before that

	began      time.Time
	ended      atomic.Int64 // a stamp; zero while the job runs
	busySpouts atomic.Int64 // spout executors that are not merely waiting for the end

	ctx    context.Context // cancelled by an abort, and after the end
	cancel context.CancelCauseFunc
	halted atomic.Bool // set just before ctx is cancelled, and cheaper to read for each tuple
	detach func() bool // from the context that Start was given
	done   chan struct{}
	err    error // set before done is closed
	abort  error // the part of err that is an abort's cause

	mu        sync.Mutex // also makes setting halted and the cause one step
	endErrors []error    // from Close and Cleanup
}

// Deactivate pauses the topology, and returns at once. Each spout is deactivated
// when its current call returns, and Next is not called again until Activate.
// Tuples in flight, acks, messages and ticks go on, and the job does not end
// unless every spout had finished.
//
// On a cluster it pauses only this worker's spouts, in this epoch and later ones.
// They emit while neither the job nor the cluster has deactivated them.
func (j *Job) Deactivate() { j.setPaused(true) }

// Activate undoes Deactivate, and returns at once. It does nothing after Stop.
func (j *Job) Activate() { j.setPaused(false) }

func (j *Job) setPaused(paused bool) {
	switch {
	case j.member != nil:
		j.member.steer(&j.member.paused, paused)
	case paused:
		j.tellSpouts(signalDeactivate)
	default:
		j.tellSpouts(signalActivate)
	}
}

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
//
// On a cluster it drains the epoch on all workers, and then this one leaves. The
// others go on without it.
func (j *Job) Stop(ctx context.Context) error {
	j.stop()
	select {
	case <-j.done:
	case <-ctx.Done():
		j.Abort(fmt.Errorf("topology %q was aborted before it had drained: %w", j.topology.name, context.Cause(ctx)))
	}
	return j.Wait()
}

func (j *Job) stop() {
	if j.member != nil {
		j.member.leave()
		return
	}
	j.tellSpouts(signalStop)
	if j.mesh != nil {
		j.mesh.stopOthers()
	}
}

// Abort ends the topology without draining it, and returns at once. Task
// contexts are cancelled, blocked emits return, and each task is cleaned up as
// soon as its current call returns. The first cause is kept; nil stands for
// [ErrAborted]. On a cluster this worker leaves, and the others go on without it.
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

// WaitFinished blocks until the tasks have been cleaned up for the last time, and
// reports whether that was because every spout had finished. On a cluster it may
// return long before Wait, as a finished worker stays for those who read from it.
// The cluster may not know of the end yet: if a worker is lost just then, others may run the topology again.
func (j *Job) WaitFinished() bool {
	if j.member != nil {
		select {
		case <-j.member.finished:
		case <-j.done:
		}
		return fired(j.member.finished)
	}
	<-j.done
	if j.mesh != nil {
		return j.mesh.finished
	}
	return j.abort == nil && j.spoutsFinished()
}

// spoutsFinished tells of this worker's, once their executors have ended.
func (j *Job) spoutsFinished() bool {
	return !slices.ContainsFunc(j.runners, func(r *runner) bool { return r.spout && !r.executor.(*spoutExecutor).finished() })
}

// Topology returns the topology as it runs, after [Config.MaxTaskParallelism] and a
// cluster's [provider.Settings].
func (j *Job) Topology() *Topology { return j.current().topology }

// current returns the job that has the tasks and their counts.
func (j *Job) current() *Job {
	if j.member != nil {
		return j.member.share.Load()
	}
	return j
}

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
func (j *Job) noteEndError(s *taskState, e *TaskError) {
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
	j.ended.Store(int64(j.now()))
	j.abort = j.cause()
	err := j.abort
	if len(j.endErrors) > 0 {
		err = errors.Join(append([]error{err}, j.endErrors...)...)
	}
	j.complete(err)
}

func (j *Job) complete(err error) {
	j.detach()
	j.err = err
	j.cancel(ErrStopped)
	close(j.done)
}

// Condition says how the job is getting on: running, finished or failed, and on a cluster
// also waiting for an epoch, or retrying after one was lost. There a job is finished as
// soon as its input has ended, which may be long before [Job.Wait] returns.
func (j *Job) Condition() provider.Condition {
	switch done := fired(j.done); {
	case done && j.err != nil:
		return provider.Condition{State: "failed", Detail: j.err.Error()}
	case done:
		return provider.Condition{State: "finished"}
	case j.member != nil:
		return *j.member.condition.Load()
	}
	return provider.Condition{State: "running"}
}

// fired takes a value from c, if that needs no wait, and reports whether it did.
func fired[T any](c <-chan T) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
