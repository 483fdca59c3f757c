package core

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/backoff"
)

// pausePoll is how often a deactivated worker looks whether its spouts have heard.
const pausePoll = 5 * time.Millisecond

// These are the names of package provider that a topology's own code may have to spell.
type (
	// A Cluster is what [Config.Cluster] takes.
	Cluster = provider.Cluster
	// An Epoch is what [Declaration.OnEpoch] and [Task.Epoch] give.
	Epoch = provider.Epoch
	// A Link is what an Epoch dials and handles.
	Link = provider.Link
)

// A DashboardServer is a [provider.Worker] that can show a job's dashboard to holders of the
// cluster's credentials. A job that joins a cluster offers itself to such a worker.
type DashboardServer interface {
	ServeDashboard(job *Job)
}

// A member takes a job from epoch to epoch. In each, another job runs its share.
type member struct {
	job      *Job
	topology *Topology // as it was built
	config   Config    // as it was given
	worker   provider.Worker
	close    func() error // the worker, once
	logger   *slog.Logger

	stay     context.Context // ends with Stop or an abort
	leave    context.CancelFunc
	finished chan struct{} // closed when the input has ended

	condition atomic.Pointer[provider.Condition]

	share            atomic.Pointer[Job] // the newest that began, or at first one with nothing to show
	mu               sync.Mutex          // orders changes of share and of these
	paused, inactive bool                // by the job, and by the cluster
}

// join makes j the job that lasts through epochs.
func (j *Job) join(t *Topology, config Config) error {
	worker, err := config.Cluster.Join(j.ctx, provider.Program{
		Name: t.name, Shape: j.topology.String(),
		Tasks: lo.SliceToMap(j.topology.Describe().Components, func(c Component) (string, int) { return c.ID, len(c.Tasks) }),
	})
	if err != nil {
		if cause := j.cause(); cause != nil {
			err = cause
		}
		j.complete(err)
		return err
	}
	m := &member{job: j, topology: t, config: config, worker: worker, close: sync.OnceValue(worker.Close), logger: j.config.Logger.With("topology", worker.Name())}
	m.stay, m.leave = context.WithCancel(j.ctx)
	m.finished = make(chan struct{})

	blank := &Job{topology: t.tuned(worker.Name(), nil).capped(config.MaxTaskParallelism), config: j.config}
	for _, c := range blank.topology.components {
		blank.addTaskStates(c, c.Tasks)
	}
	blank.ended.Store(1)
	m.share.Store(blank)
	m.condition.Store(&provider.Condition{State: "waiting"})

	j.member = m
	if server, ok := worker.(DashboardServer); ok {
		server.ServeDashboard(j)
	}
	go func() {
		err := m.run()
		if closeErr := m.close(); closeErr != nil {
			m.logger.Warn("could not tell the cluster that this worker has left", "error", closeErr)
		}
		j.complete(err)
	}()
	return nil
}

// run returns the job's result.
func (m *member) run() error {
	setbacks := 0 // epochs in a row that were lost before they began
	for {
		epoch, err := m.worker.Next(m.stay)
		switch {
		case m.stay.Err() != nil:
			return m.job.cause()
		case errors.Is(err, provider.ErrKilled):
			return nil
		case err != nil:
			return fmt.Errorf("topology %q has failed: %w", m.worker.Name(), err)
		}
		share, err := m.newShare(epoch)
		if err != nil {
			if m.job.cause() == nil {
				epoch.Fail(err)
			}
			return err
		}
		began := m.follow(epoch, share)

		err = share.Wait()
		lost := errors.Is(share.abort, provider.ErrEpochEnded)
		switch {
		case share.mesh.finished:
			m.report(provider.Condition{State: "finished"})
			close(m.finished)
			m.worker.Linger(m.stay)
			return errors.Join(share.endErrors...)
		case share.abort != nil && !lost:
			return err
		case m.job.cause() != nil:
			return errors.Join(append([]error{m.job.cause()}, share.endErrors...)...)
		case m.stay.Err() != nil && lost && began:
			return fmt.Errorf("topology %q had not drained: %w", m.worker.Name(), err)
		case m.stay.Err() != nil:
			return errors.Join(share.endErrors...)
		case lost:
			m.logger.Warn("starting all tasks again", "epoch", epoch.Assignment().Epoch, "cause", share.abort)
		default:
			m.condition.Store(&provider.Condition{State: "waiting"})
		}
		for _, e := range share.endErrors {
			m.logger.Error("task error", "error", e)
		}
		setbacks++
		if began {
			setbacks = 0
		}
		if setbacks > 1 {
			backoff.Sleep(m.stay, backoff.Doubling(setbacks-2, minRetry, maxRetry))
		}
	}
}

func (m *member) newShare(epoch provider.Epoch) (*Job, error) {
	settings := epoch.Assignment().Settings
	for id := range settings.Executors {
		if m.topology.byID[id] == nil {
			m.logger.Warn("the cluster sets the executors of a component that does not exist", "component", id)
		}
	}
	return m.topology.tuned(m.worker.Name(), settings.Executors).newShare(m.job.ctx, epoch, m.config.with(settings))
}

// follow has the share do as the cluster and the job say until it ends or is
// aborted. It tells the cluster of an abort at once, as tasks may be slow to close,
// and it reports whether they began to run.
func (m *member) follow(epoch provider.Epoch, share *Job) (began bool) {
	began = share.launch()
	if began {
		active, changed := epoch.Active()
		draining := epoch.Draining()
		leaving := m.stay.Done()
		m.begin(share, active)
		for share.ctx.Err() == nil {
			var again <-chan time.Time
			paused := !active && share.spoutsHaveHeard()
			m.report(provider.Condition{State: "running", Paused: paused})
			if !active && !paused {
				again = time.After(pausePoll)
			}
			select {
			case <-again:
			case <-changed:
				active, changed = epoch.Active()
				m.steer(&m.inactive, !active)
			case <-draining:
				draining = nil
				share.stop()
			case <-leaving:
				leaving = nil
				if m.job.cause() == nil {
					epoch.Drain()
					share.stop()
				}
			case <-share.ctx.Done():
			}
		}
	}
	switch cause := share.cause(); {
	case m.job.cause() != nil:
		_ = m.close() // Its error is kept for the last call.
	case share.mesh.over.Load():
	case errors.Is(cause, provider.ErrEpochEnded):
		epoch.End(cause)
		m.report(provider.Condition{State: "retrying", Detail: cause.Error()})
	default:
		epoch.Fail(cause)
	}
	return began
}

func (m *member) report(condition provider.Condition) {
	m.condition.Store(&condition)
	m.worker.Report(condition)
}

// spoutsHaveHeard reports whether every spout executor has taken its orders to
// deactivate. It obeys those before it calls Next again.
func (j *Job) spoutsHaveHeard() bool {
	return !slices.ContainsFunc(j.runners, func(r *runner) bool {
		if !r.spout {
			return false
		}
		return r.executor.(*spoutExecutor).box.HasSignal(func(s signal) bool { return s.kind == signalDeactivate })
	})
}

func (m *member) begin(share *Job, active bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inactive = !active
	share.beginPaused = m.paused || m.inactive
	m.share.Store(share)
	close(share.begin)
}

// steer sets one of the reasons for the spouts to pause.
func (m *member) steer(reason *bool, pause bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*reason = pause
	m.share.Load().setPaused(m.paused || m.inactive)
}
