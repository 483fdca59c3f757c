package trident

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/call"
)

var errStoppedEarly = errors.New("stopped before the end of the input")

// Job is a running topology, or on a cluster one of its workers. Its methods may be called from any goroutine.
type Job struct {
	topology *Topology
	// place says where the state is, for errors. temporary is the folder of a one-off run.
	place, temporary string

	// run is nil on a cluster between epochs, and member is nil in a single process.
	run    atomic.Pointer[run]
	member *member

	pins    *pins
	monitor *monitor
	web     *web

	// serving runs the DRPC functions, if there are any. functions has each one's gaps.
	serving   *core.Job
	calls     *call.Calls
	functions atomic.Pointer[map[string][]Gap]

	lacking lackingFields

	before Stats
	stats  atomic.Pointer[Stats]

	stop context.CancelFunc
	// err, and finished if the input has ended, are set before done is closed.
	err      error
	finished atomic.Bool
	done     chan struct{}

	closeOnce sync.Once
	closeErr  error
}

// Wait blocks until the job stops. It returns nil if the job read bounded input
// to its end, or if its input has no end and it was asked to stop. A bounded job
// that was stopped early returns an error that wraps the context's: its tables
// are exact for what it has read, and the next run reads the rest.
func (j *Job) Wait() error {
	<-j.done
	return j.err
}

// Done returns a channel that is closed when Wait would return.
func (j *Job) Done() <-chan struct{} { return j.done }

// Close stops the job as the end of its context would, and lets go of its state and its port.
// Tables cannot be read afterwards.
//
// On a cluster the other workers go on without this one. If the input has ended, Close
// first goes on answering their reads: under a supervisor until the topology is killed,
// otherwise until all have called Close, and never past the end of the context of Start.
func (j *Job) Close() error {
	j.closeOnce.Do(func() {
		if j.member != nil {
			j.closeErr = j.member.close()
		}
		j.stop()
		<-j.done
		j.closeErr = errors.Join(j.closeErr, j.release())
	})
	return j.closeErr
}

// Abort stops the job, or this worker, at once, as a crash would: the batches in
// flight are dropped, and the next run reads them again. It must still be closed.
func (j *Job) Abort() {
	if j.member != nil {
		j.member.aborted.Store(true)
	}
	if r := j.run.Load(); r != nil {
		r.tasks.Abort(nil)
	}
	j.stop()
}

// Sync waits until all input that the sources have at hand has been committed and
// delivered to the sinks, and the timers that are due have fired. It commits a
// batch even if there is no input.
func (j *Job) Sync(ctx context.Context) error {
	if j.member != nil {
		return j.member.sync(ctx)
	}
	if synced, err := j.run.Load().sync(ctx); synced || err != nil {
		return err
	}
	return j.Wait()
}

// Stats accounts for all that the job has committed, in this run and earlier ones.
func (j *Job) Stats() Stats { return *j.stats.Load() }

// RunStats is like Stats, but counts this run alone.
func (j *Job) RunStats() Stats {
	s := j.Stats()
	s.Records -= j.before.Records
	s.Skipped -= j.before.Skipped
	s.DeadLetters -= j.before.DeadLetters
	s.DroppedLetters -= j.before.DroppedLetters
	s.Late -= j.before.Late
	s.PartlyLate -= j.before.PartlyLate
	return s
}

// DeadLetters passes every committed dead letter to f, oldest first.
func (j *Job) DeadLetters(ctx context.Context, f func(DeadLetter) error) error {
	return readDeadLetters(ctx, j.pins, f)
}

// watch sees a job in a single process to its end.
func (j *Job) watch(ctx context.Context, r *run) {
	select {
	case <-r.tasks.Done():
	case <-ctx.Done():
	}
	err := r.drain()
	if j.finished.Store(err == nil && r.spout.Finished()); err == nil && r.spout.Config.Bounded() && !r.spout.Finished() {
		err = fmt.Errorf("%w: %w", errStoppedEarly, ctx.Err())
	}
	j.end(err)
}

// end reports false if the job has ended already. Only one goroutine calls it.
func (j *Job) end(err error) bool {
	if j.over() {
		return false
	}
	j.err = err
	close(j.done)
	return true
}

func (j *Job) over() bool { return isClosed(j.done) }

func (j *Job) release() (err error) {
	if j.web != nil {
		j.web.close()
	}
	if j.serving != nil {
		j.serving.Abort(nil)
		ended(j.serving, abortTimeout)
	}
	if j.member != nil {
		err = j.member.replica.Close()
	} else if r := j.run.Load(); r != nil {
		err = errors.Join(r.closeSinks(), r.store.Close())
	}
	if j.temporary != "" {
		err = errors.Join(err, os.RemoveAll(j.temporary))
	}
	j.topology.running.Store(false)
	return err
}
