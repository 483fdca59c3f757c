package trident

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/stage"
	"github.com/galestream/gale/state"
)

// ErrWrongSchema stops a job when a new stream's first 1,000 records, or its
// whole bounded input, all became dead letters. See Config.SkipTrial.
var ErrWrongSchema = coordinator.ErrWrongSchema

// ErrFinished stops a job that has been finished and whose input has grown since. See Config.Finish.
var ErrFinished = coordinator.ErrFinished

// Start runs the job in this process, from where its state left off. A mistake
// in the pipeline, an input or a sink that cannot be reached, a port in use, or state that does
// not match ([ErrMismatch], [ErrMarker]) is an error that changes nothing.
//
// When ctx ends, the job commits the batches in flight and stops. The caller
// must close the job.
func (t *Topology) Start(ctx context.Context, config Config) (*Job, error) {
	p, err := t.plan(config)
	if err = errors.Join(err, config.checkPlace()); err != nil {
		return nil, err
	}
	for _, n := range t.sources() {
		if err := n.bolt.source.source.Check(ctx); err != nil {
			return nil, fmt.Errorf("stream %s: %w", n.bolt.name, err)
		}
	}
	if !t.running.CompareAndSwap(false, true) {
		return nil, fmt.Errorf("job %s has already started; close it first", t.name)
	}
	j := &Job{topology: t, done: make(chan struct{})}
	if err := j.start(ctx, p); err != nil {
		return nil, errors.Join(err, j.release())
	}
	return j, nil
}

// Run is Start and Wait. After a nil error the tables can still be read, and the
// caller must close the job.
func (t *Topology) Run(ctx context.Context, config Config) (*Job, error) {
	j, err := t.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := j.Wait(); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func (j *Job) start(ctx context.Context, p *plan) (err error) {
	// The port comes first, so that one in use leaves no folder behind.
	if j.web, err = newWeb(j, p.config); err != nil {
		return err
	}
	if p.config.Temporary {
		if j.temporary, err = os.MkdirTemp("", "gale-"); err != nil {
			return err
		}
	}
	dir := cmp.Or(p.config.Dir, j.temporary)
	if j.store, err = state.Open(dir, state.Options{Memory: p.config.Memory, Logger: p.config.Logger}); err != nil {
		return err
	}
	j.pins, j.monitor = &pins{store: j.store}, p.monitor
	j.spout = &coordinator.Spout{Commit: j.commit, Hurry: j.hurry, Observe: j.monitor.observe}
	j.calls = stage.NewCalls()
	p.store, p.calls = j.store, j.calls
	last, catalog, err := j.resume(p)
	if err != nil {
		return fmt.Errorf("state in %s: %w", dir, err)
	}
	if err := j.openSinks(ctx, p, last, catalog); err != nil {
		return err
	}
	batches, batchesErr := p.compile(j.spout)
	functions, functionsErr := p.compileFunctions()
	if err := errors.Join(batchesErr, functionsErr); err != nil {
		return err
	}
	if j.spout.Config.Epoch, err = j.store.RaiseEpoch(); err != nil {
		return err
	}
	j.spout.Config.Last, j.stale = last, p.stale
	// The batch protocol does its own tracking, and ctx must drain the job, not abort it.
	lasting, settings := context.WithoutCancel(ctx), core.Config{Ackers: core.NoAckers, Logger: p.config.Logger}
	if functions != nil {
		if j.serving, err = functions.Start(lasting, settings); err != nil {
			return err
		}
	}
	settings.Background = p.config.HTTP != ""
	if j.running, err = batches.Start(lasting, settings); err != nil {
		return err
	}
	ctx, j.stop = context.WithCancel(ctx)
	go j.watch(ctx)
	j.web.serve()
	return nil
}

// resume checks the store against the pipeline, and returns the record that this run builds on.
func (j *Job) resume(p *plan) (last coordinator.Record, c catalog, err error) {
	if last, err = lastRecord(j.store); err == nil {
		c, err = p.reconcile(last)
	}
	if err != nil {
		return last, c, err
	}
	for _, n := range j.topology.tables() {
		n.bolt.table.attach(j.pins, c.Tables[n.bolt.name].Gaps)
	}
	j.functions, j.before = j.topology.gapsByFunction(c), statsOf(last)
	j.stats.Store(new(j.before))
	last.Incarnation = cmp.Or(last.Incarnation, rand.Text())
	last.Catalog, err = json.Marshal(c)
	return last, c, err
}

// openSinks comes before the first commit, so that an older copy of the state
// cannot catch up with a sink's txid before it is compared with it.
func (j *Job) openSinks(ctx context.Context, p *plan, last coordinator.Record, c catalog) error {
	p.outboxes = map[*node]*stage.Outbox{}
	for _, n := range j.topology.sinks() {
		s := n.bolt.sink
		o := &stage.Outbox{Sink: s.sink, Spec: s.spec, Store: j.store, Incarnation: last.Incarnation, SetAside: c.Sinks[s.spec.Name].SetAside}
		o.Spec.Logger, o.Branches, o.Dropped = p.config.Logger, last.Branches, c.DroppedSinks[s.spec.Name]
		p.outboxes[n], j.outboxes = o, append(j.outboxes, o)
		if err := o.Open(ctx); err != nil {
			return err
		}
	}
	return nil
}
