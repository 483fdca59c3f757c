package trident

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/replica"
	sinks "github.com/galestream/gale/trident/internal/sink"
)

const (
	// drainTimeout is how long a stopping job waits for its batches in flight.
	drainTimeout = 30 * time.Second
	// abortTimeout is how long it then waits for its tasks. Nothing can end a function that never returns.
	abortTimeout = 2 * time.Second
)

// run is the part of a job that lasts for one epoch, which in a single process is its whole life.
type run struct {
	store *state.Store
	// seat is nil in a single process.
	seat *replica.Session

	// spout runs, and outboxes are open, only on the leader.
	spout    *protocol.Spout
	outboxes []*sinks.Outbox
	tasks    *core.Job

	// inactive is set while the cluster has the job deactivated.
	inactive atomic.Bool
	// finished is set, on a cluster, once this run has come to the end of the input.
	finished atomic.Bool

	streams []metered
	// stale has the rankings that are wrong until this run has committed.
	stale map[*Table]bool
}

func (r *run) leads() bool { return r.seat == nil || r.seat.Leads() }

// prepare makes all that a run needs to build on a commit, but for its epoch.
func (j *Job) prepare(ctx context.Context, p *plan, r *run, last protocol.Record) (*core.Topology, error) {
	pin, err := r.store.Pin()
	if err != nil {
		return nil, err
	}
	c, err := j.adopt(p, last, pin.Backlog)
	if err == nil {
		for _, n := range p.topology.sinks() {
			name := n.bolt.name
			c.Runs[name] = sinks.NextRuns(pin, name, c.Runs[name], c.DroppedSinks[name])
		}
	}
	if pin.Release(); err != nil {
		return nil, fmt.Errorf("%s: %w", j.place, err)
	}
	last.Incarnation = cmp.Or(last.Incarnation, rand.Text())
	if last.Catalog, err = json.Marshal(c); err != nil {
		return nil, err
	}
	r.spout = &protocol.Spout{Hurry: r.hurry, Observe: j.monitor.observe}
	r.spout.Commit = func(ctx context.Context, record protocol.Record) error { return j.commit(ctx, r, record) }
	p.store, p.scope = r.store, cmp.Or(c.Scope, c.Job)
	p.instance = c.Instance
	if err := r.openSinks(ctx, p, last, c); err != nil {
		return nil, err
	}
	r.spout.Config.Last = last
	batches, err := p.compile(r.spout)
	r.stale, r.streams = p.stale, p.streams
	return batches, err
}

// adopt checks a commit against the pipeline, and has the job's tables and totals go on from it.
func (j *Job) adopt(p *plan, last protocol.Record, backlog func(journal string) state.Backlog) (catalog, error) {
	c, err := p.reconcile(last, backlog)
	if err != nil {
		return c, err
	}
	for _, n := range j.topology.tables() {
		n.bolt.table.attach(j.pins, c.Tables[n.bolt.name].Gaps)
	}
	j.functions.Store(new(j.topology.gapsByFunction(c)))
	j.lacking.follow(last)
	if j.stats.Swap(new(statsOf(last))) == nil {
		j.before = statsOf(last)
	}
	return c, nil
}

// openSinks comes before the first commit, so that an older copy of the state
// cannot catch up with a sink's txid before it is compared with it.
func (r *run) openSinks(ctx context.Context, p *plan, last protocol.Record, c catalog) error {
	p.outboxes = map[*node]*sinks.Outbox{}
	for _, n := range lo.Ternary(r.leads(), p.topology.sinks(), nil) {
		name, spec := n.bolt.name, n.bolt.sink.spec
		spec.Job, spec.Logger = p.scope, p.config.Logger
		o := &sinks.Outbox{
			Sink: n.bolt.sink.sink, Spec: spec, Store: r.store, Topology: lo.Ternary(r.seat != nil, p.name, ""),
			Incarnation: last.Incarnation, Branches: last.Branches, Runs: c.Runs[name], Dropped: c.DroppedSinks[name], SetAside: c.Sinks[name].SetAside,
		}
		p.outboxes[n], r.outboxes = o, append(r.outboxes, o)
		if err := o.Open(ctx); err != nil {
			return sinkError{err}
		}
	}
	return nil
}

// sinkError says that a sink could not be opened.
type sinkError struct{ error }

func (e sinkError) Unwrap() error { return e.error }

// settings are those of the topology that runs the batches, which does its own tracking.
func (p *plan) settings() core.Config {
	return core.Config{Ackers: core.NoAckers, Logger: p.config.Logger}
}

func (r *run) hurry() {
	for _, o := range r.outboxes {
		o.Hurry()
	}
}

// sync is Job.Sync on the leader. It reports false if the run ended first.
func (r *run) sync(ctx context.Context) (bool, error) {
	synced := make(chan struct{})
	r.spout.Tell(protocol.Sync{Done: synced})
	select {
	case <-synced:
		return true, nil
	case <-r.tasks.Done():
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// drain has the batches in flight commit, and returns the result of the tasks.
func (r *run) drain() error {
	if r.leads() {
		r.spout.Tell(protocol.Drain{})
	}
	if ended(r.tasks, drainTimeout) {
		return r.tasks.Wait()
	}
	dropped := fmt.Errorf("%w within %v and were dropped", errUndrained, drainTimeout)
	if r.tasks.Abort(dropped); ended(r.tasks, abortTimeout) {
		return r.tasks.Wait()
	}
	return fmt.Errorf("%w; %w", dropped, errStuck)
}

var (
	errUndrained = errors.New("the batches in flight did not finish")
	errStuck     = errors.New("a function, a source or a sink has still not returned")
)

func ended(tasks *core.Job, within time.Duration) bool {
	select {
	case <-tasks.Done():
	case <-time.After(within):
	}
	return isClosed(tasks.Done())
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (r *run) closeSinks() (err error) {
	// A courier that has not returned still has its writer.
	if r.tasks == nil || isClosed(r.tasks.Done()) {
		for _, o := range r.outboxes {
			err = errors.Join(err, o.Close())
		}
	}
	return err
}
