package trident

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/stage"
	"github.com/galestream/gale/state"
)

const (
	// drainTimeout is how long a stopping job waits for its batches in flight.
	drainTimeout = 30 * time.Second
	// abortTimeout is how long it then waits for its tasks. Nothing can end a function that never returns.
	abortTimeout = 2 * time.Second
)

var errStoppedEarly = errors.New("stopped before the end of the input")

// Job is a running topology. Its methods may be called from any goroutine.
type Job struct {
	topology *Topology
	store    *state.Store
	// temporary is the folder of a one-off run.
	temporary string

	pins    *pins
	monitor *monitor
	web     *web
	// stale has the rankings that are wrong until this run has committed.
	stale map[*Table]bool

	spout   *coordinator.Spout
	running *core.Job
	// serving runs the DRPC functions, if there are any. functions has each one's gaps.
	serving   *core.Job
	calls     *stage.Calls
	functions map[string][]Gap
	outboxes  []*stage.Outbox

	before Stats
	stats  atomic.Pointer[Stats]

	stop context.CancelFunc
	// err is set before done is closed.
	err  error
	done chan struct{}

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
func (j *Job) Close() error {
	j.closeOnce.Do(func() {
		j.stop()
		<-j.done
		j.closeErr = j.release()
	})
	return j.closeErr
}

// Abort stops the job at once, as a crash would: the batches in flight are
// dropped, and the next run reads them again. It must still be closed.
func (j *Job) Abort() {
	j.running.Abort(nil)
	j.stop()
}

// Sync waits until all input that the sources have at hand has been committed and
// delivered to the sinks, and the timers that are due have fired. It commits a
// batch even if there is no input.
func (j *Job) Sync(ctx context.Context) error {
	synced := make(chan struct{})
	j.spout.Tell(coordinator.Sync{Done: synced})
	select {
	case <-synced:
		return nil
	case <-j.done:
		return j.err
	case <-ctx.Done():
		return ctx.Err()
	}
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
	return s
}

// DeadLetters passes every committed dead letter to f, oldest first.
func (j *Job) DeadLetters(ctx context.Context, f func(DeadLetter) error) error {
	return readDeadLetters(ctx, j.store, f)
}

func (j *Job) watch(ctx context.Context) {
	defer close(j.done)
	running, spout := j.running, j.spout
	select {
	case <-running.Done():
	case <-ctx.Done():
		spout.Tell(coordinator.Drain{})
	}
	j.err = awaitEnd(running)
	if j.err == nil && spout.Config.Bounded() && !spout.Finished() {
		j.err = fmt.Errorf("%w: %w", errStoppedEarly, ctx.Err())
	}
}

func awaitEnd(running *core.Job) error {
	if ended(running, drainTimeout) {
		return running.Wait()
	}
	dropped := fmt.Errorf("the batches in flight did not finish within %v and were dropped", drainTimeout)
	if running.Abort(dropped); ended(running, abortTimeout) {
		return running.Wait()
	}
	return fmt.Errorf("%w; a function, a source or a sink has still not returned", dropped)
}

func ended(running *core.Job, within time.Duration) bool {
	select {
	case <-running.Done():
	case <-time.After(within):
	}
	select {
	case <-running.Done():
		return true
	default:
		return false
	}
}

func (j *Job) commit(record coordinator.Record) error {
	if err := failpoint.Hit("commit/before"); err != nil {
		return err
	}
	if err := commit(j.store, record); err != nil {
		return err
	}
	j.pins.last.Store(&record)
	j.stats.Store(new(statsOf(record)))
	j.monitor.committed(record.Batch.Txid)
	j.web.cursors.trim(time.Now())
	return failpoint.Hit("commit/after")
}

func commit(store *state.Store, record coordinator.Record) error {
	encoded, err := record.Encode()
	if err != nil {
		return err
	}
	deltas := lo.Map(record.Deltas, func(d coordinator.Delta, _ int) state.Delta { return state.Delta(d) })
	return stage.Classify(store.Commit(stage.StateID(record.Batch), deltas, encoded))
}

func (j *Job) release() (err error) {
	if j.web != nil {
		j.web.close()
	}
	if j.serving != nil {
		j.serving.Abort(nil)
		ended(j.serving, abortTimeout)
	}
	// A courier that has not returned still has its writer.
	if j.running == nil || ended(j.running, 0) {
		for _, o := range j.outboxes {
			err = errors.Join(err, o.Close())
		}
	}
	if j.store != nil {
		err = errors.Join(err, j.store.Close())
	}
	if j.temporary != "" {
		err = errors.Join(err, os.RemoveAll(j.temporary))
	}
	j.topology.running.Store(false)
	return err
}
