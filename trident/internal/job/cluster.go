package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/plan"
	"github.com/galestream/gale/trident/internal/replica"
	"github.com/galestream/gale/trident/internal/table"
)

// ErrUnavailable is the class of errors for a read on a cluster while the job's workers are changing.
var ErrUnavailable = replica.ErrUnavailable

var errBetweenEpochs = fmt.Errorf("%w: this worker has no part in an epoch just now", ErrUnavailable)

// readPatience is how long a read waits for the next run.
const readPatience = 20 * time.Second

// member is the host of a job that is one worker of a cluster. It has one run after another.
type member struct {
	job *Job
	// name is the job's on the cluster.
	name    string
	worker  provider.Worker
	replica *replica.Replica
	// life is the context of start. It also ends when the worker leaves.
	life   context.Context
	cancel context.CancelFunc
	// left is closed then, after lateErr is set to whatever came too late for Job.Wait.
	left    chan struct{}
	lateErr error

	aborted atomic.Bool
	// discardedAt is one more than the txid at which the store was last found damaged,
	// and failedAt the same for the last failure that this worker reported.
	discardedAt, failedAt uint64

	// run is nil between epochs. It changes only under mu.
	run atomic.Pointer[epochRun]

	mu sync.Mutex
	// runChanged is closed, and replaced, when run changes.
	runChanged chan struct{}
	// epochEnded is why the last epoch ended, until the next has begun.
	epochEnded error
	// others is what the other workers last said of themselves. It is replaced, never changed.
	others map[int]report
	// lasting has those of the last epoch's figures that hold until the next.
	lasting report
}

func newMember(j *Job) *member {
	return &member{job: j, name: j.Name(), left: make(chan struct{}), runChanged: make(chan struct{})}
}

// start returns once the job is a worker, which may be long before it has a part in an epoch.
func (m *member) start(ctx context.Context) error {
	j := m.job
	// The shape must not depend on this machine.
	shape, err := plan.Explain(j.plan, plan.Resources{Parallelism: 2, Workers: 1})
	if err != nil {
		return err
	}
	shape += fmt.Sprintln("parallelism", j.config.Parallelism)
	m.worker, err = j.config.Cluster.Join(ctx, provider.Program{Name: j.Name(), Shape: shape, Check: m.check})
	if err != nil {
		return err
	}
	if err := j.serveFunctions(ctx); err != nil {
		return errors.Join(err, m.worker.Close())
	}
	m.replica = replica.New(m.worker.Dir(), j.config.stateOptions())
	m.life, m.cancel = context.WithCancel(ctx)
	m.worker.Serve(j.observer.ClusterHandler())
	go m.work()
	return nil
}

// check keeps a worker out whose pipeline does not match the log's newest entry.
func (m *member) check(name string, newest []byte) error {
	m.name = name
	last, err := replica.RecordIn(newest)
	if err != nil {
		return err
	}
	// Whether rows still wait for a sink is known only to the leader, which checks again.
	_, err = m.job.adopt(catalog.Start{Last: last, ClusterName: name})
	return err
}

func (m *member) current() *run {
	if r := m.run.Load(); r != nil {
		return &r.run
	}
	return nil
}

func (m *member) setRun(r *epochRun) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.job.observer.RunChanged()
	m.run.Store(r)
	close(m.runChanged)
	m.runChanged = make(chan struct{})
	m.epochEnded = nil
	m.others = nil
}

func (m *member) endRun() {
	all := m.status()
	m.mu.Lock()
	m.lasting = report{StateBytes: all.StateBytes, leaderReport: leaderReport{Retries: all.Retries}}
	m.mu.Unlock()
	m.setRun(nil)
}

// inRun calls f, and again in each later run for as long as it returns ErrUnavailable.
// timeout is called only if there is a wait, so that most reads start no timer.
func (m *member) inRun(ctx context.Context, timeout func() <-chan time.Time, f func(*replica.Session) error) error {
	for {
		m.mu.Lock()
		r, changed := m.run.Load(), m.runChanged
		m.mu.Unlock()
		err := errBetweenEpochs
		if r != nil {
			err = f(r.session)
		}
		if !errors.Is(err, ErrUnavailable) {
			return err
		}
		select {
		case <-changed:
		case <-m.left:
			return fmt.Errorf("%w: this worker has left the cluster", state.ErrClosed)
		case <-timeout():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (m *member) read(ctx context.Context, f func(*replica.Session) error) error {
	timeout := sync.OnceValue(func() <-chan time.Time { return time.After(readPatience) })
	return m.inRun(ctx, timeout, f)
}

func (m *member) pin(ctx context.Context, txid uint64) (table.Pin, error) {
	var pin *replica.Pin
	err := m.read(ctx, func(session *replica.Session) (err error) {
		pin, err = session.Pin(ctx, txid)
		return err
	})
	if err != nil {
		return nil, err
	}
	return pin, nil
}

func (m *member) table(name string) keyReader { return clusterTable{m, name} }

type clusterTable struct {
	member *member
	name   string
}

func (t clusterTable) get(ctx context.Context, _, key []byte) (value []byte, found bool, txid uint64, err error) {
	key = slices.Clone(key) // a call that is given up may still read it
	err = t.member.read(ctx, func(session *replica.Session) (err error) {
		value, found, txid, err = session.Get(ctx, t.name, key)
		return err
	})
	return value, found, txid, err
}

func (m *member) sync(ctx context.Context) error {
	never := func() <-chan time.Time { return nil }
	err := m.inRun(ctx, never, func(session *replica.Session) error {
		synced, err := syncService.Ask(ctx, session, leader, struct{}{})
		if ctx.Err() != nil || synced && err == nil {
			return ctx.Err()
		}
		return errBetweenEpochs
	})
	if errors.Is(err, state.ErrClosed) {
		return m.job.err
	}
	return err
}

func (m *member) abort() {
	m.aborted.Store(true)
	if r := m.run.Load(); r != nil {
		r.tasks.Abort(nil)
	}
	m.cancel()
}

// stop first has a finished job go on answering reads while it is wanted.
func (m *member) stop() error {
	if m.job.finished.Load() {
		m.worker.Linger(m.life)
	}
	m.cancel()
	<-m.left
	return m.lateErr
}

func (m *member) close() error {
	if m.replica == nil {
		return nil // start failed
	}
	return m.replica.Close()
}
