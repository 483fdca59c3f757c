package trident

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/replica"
)

// ErrUnavailable is the class of errors for a read on a cluster while the job's
// workers are changing. A read that has not begun first waits some 20 s for them.
var ErrUnavailable = replica.ErrUnavailable

const readPatience = 20 * time.Second

// member is a job's life as one worker of a cluster: one run after another.
type member struct {
	job     *Job
	plan    *plan
	worker  core.Worker
	replica *replica.Replica
	// life is the context of Start, ended also when the worker has left.
	life context.Context
	// left is closed then, after err is set to whatever came too late for Job.Wait.
	left chan struct{}
	err  error

	aborted atomic.Bool
	// discardedAt is one more than the txid at which the store was last found damaged,
	// and failedAt the same for the last failure that this worker reported.
	discardedAt, failedAt uint64

	mu sync.Mutex
	// changed is closed, and replaced, when the job's run changes.
	changed chan struct{}
	// lost is why the last epoch ended, until the next has begun.
	lost error
	// others is what the other workers last said of themselves.
	others map[int]report
	// last has those of the last epoch's figures that hold until the next.
	last report
}

// join returns once the job is a worker, which may be long before it has a part in an epoch.
func (j *Job) join(ctx context.Context, p *plan) error {
	m := &member{job: j, plan: p, left: make(chan struct{}), changed: make(chan struct{})}
	j.pins, j.place, j.web.cursors.run = &pins{member: m}, "state on the cluster", "cluster"
	// The shape must not depend on this machine.
	shape, err := j.topology.Explain(Config{Parallelism: 2})
	if err != nil {
		return err
	}
	shape += fmt.Sprintln("parallelism", p.config.Parallelism)
	m.worker, err = p.config.Cluster.Join(ctx, core.Program{Name: j.topology.name, Shape: shape, Check: func(name string, newest []byte) error {
		last, err := replica.RecordIn(newest)
		if p.name = name; err == nil {
			// Whether rows still wait for a sink is known only to the leader, which checks again.
			_, err = j.adopt(p, last, func(string) state.Backlog { return state.Backlog{} })
		}
		return err
	}})
	if err != nil {
		return err
	}
	if err := j.serveFunctions(ctx, p); err != nil {
		return errors.Join(err, m.worker.Close())
	}
	m.replica = replica.New(m.worker.Dir(), state.Options{Memory: p.config.Memory, Logger: p.config.Logger})
	m.life, j.stop = context.WithCancel(ctx)
	j.member = m
	m.worker.Serve(j.web.clusterRoutes())
	go m.work()
	return nil
}

func (m *member) setRun(r *run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.job.web.cursors.clear()
	m.job.run.Store(r)
	close(m.changed)
	m.changed, m.lost, m.others = make(chan struct{}), nil, map[int]report{}
}

func (m *member) endRun() {
	all, _ := m.job.total()
	m.mu.Lock()
	m.last = report{StateBytes: all.StateBytes, Retries: all.Retries}
	m.mu.Unlock()
	m.setRun(nil)
}

// inRun calls f, and again in each later run for as long as it returns ErrUnavailable.
func (m *member) inRun(ctx context.Context, patience func() <-chan time.Time, f func(*run) error) error {
	for {
		m.mu.Lock()
		r, changed := m.job.run.Load(), m.changed
		m.mu.Unlock()
		err := errBetweenEpochs
		if r != nil {
			if err = f(r); !errors.Is(err, ErrUnavailable) {
				return err
			}
		}
		select {
		case <-changed:
		case <-m.left:
			return fmt.Errorf("%w: this worker has left the cluster", state.ErrClosed)
		case <-patience():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var errBetweenEpochs = fmt.Errorf("%w: this worker has no part in an epoch just now", ErrUnavailable)

// read is inRun for a read.
func (m *member) read(ctx context.Context, f func(*replica.Session) error) error {
	patience := sync.OnceValue(func() <-chan time.Time { return time.After(readPatience) })
	return m.inRun(ctx, patience, func(r *run) error { return f(r.seat) })
}

func (m *member) sync(ctx context.Context) error {
	err := m.inRun(ctx, func() <-chan time.Time { return nil }, func(r *run) error {
		synced, err := syncService.Ask(ctx, r.seat, 0, struct{}{})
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

// close has a finished job go on answering reads while it is wanted.
func (m *member) close() error {
	if m.job.finished.Load() {
		m.worker.Linger(m.life)
	}
	m.job.stop()
	<-m.left
	return m.err
}
