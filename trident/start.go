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
	"github.com/galestream/gale/state"
)

// ErrWrongSchema stops a job when a new stream's first 1,000 records, or its
// whole bounded input, all became dead letters. See Config.SkipTrial.
var ErrWrongSchema = coordinator.ErrWrongSchema

// Start runs the job in this process, from where its state left off. A mistake
// in the pipeline, an input that cannot be read, or state that does not match
// ([ErrMismatch]) is an error that changes nothing.
//
// When ctx ends, the job commits the batches in flight and stops. The caller
// must close the job.
func (t *Topology) Start(ctx context.Context, config Config) (*Job, error) {
	p, err := t.plan(config)
	if err = errors.Join(err, config.checkPlace()); err != nil {
		return nil, err
	}
	for _, n := range t.nodesOf(sourceNode) {
		if err := n.source.Check(ctx); err != nil {
			return nil, fmt.Errorf("stream %s: %w", n.name, err)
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
	if p.config.Temporary {
		if j.temporary, err = os.MkdirTemp("", "gale-"); err != nil {
			return err
		}
	}
	dir := cmp.Or(p.config.Dir, j.temporary)
	if j.store, err = state.Open(dir, state.Options{Memory: p.config.Memory, Logger: p.config.Logger}); err != nil {
		return err
	}
	spout := &coordinator.Spout{Commit: j.commit}
	if spout.Config.Last, err = j.resume(); err != nil {
		return fmt.Errorf("state in %s: %w", dir, err)
	}
	compiled, err := p.compile(j.store, spout)
	if err != nil {
		return err
	}
	if spout.Config.Epoch, err = j.store.RaiseEpoch(); err != nil {
		return err
	}
	// The batch protocol does its own tracking, and ctx must drain the job, not abort it.
	running, err := compiled.Start(context.WithoutCancel(ctx), core.Config{Ackers: core.NoAckers, Logger: p.config.Logger})
	if err != nil {
		return err
	}
	ctx, j.stop = context.WithCancel(ctx)
	go j.watch(ctx, running, spout)
	return nil
}

// resume checks the store against the pipeline, and returns the record that this run builds on.
func (j *Job) resume() (coordinator.Record, error) {
	last, err := lastRecord(j.store)
	if err != nil {
		return last, err
	}
	catalog, err := j.topology.reconcile(last)
	if err != nil {
		return last, err
	}
	for _, n := range j.topology.nodesOf(tableNode) {
		n.table.attach(j.store, catalog.Tables[n.name].Gaps)
	}
	j.stats.Store(new(statsOf(last)))
	j.before = statsOf(last)
	last.Incarnation = cmp.Or(last.Incarnation, rand.Text())
	last.Catalog, err = json.Marshal(catalog)
	return last, err
}
