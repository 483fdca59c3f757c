package trident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/call"
)

// ErrWrongSchema stops a job when a new stream's first 1,000 records, or its
// whole bounded input, all became dead letters. It also does when a field that is a key or is
// aggregated, and is not a pointer, is in none of the first 1,000 rows that reach that step. See Config.SkipTrial.
var ErrWrongSchema = protocol.ErrWrongSchema

// ErrFinished stops a job that has been finished and whose input has grown since. See Config.Finish.
var ErrFinished = protocol.ErrFinished

// Start runs the job in this process, from where its state left off. A mistake
// in the pipeline, an input or a sink that cannot be reached, a port in use, or state that does
// not match ([ErrMismatch], [ErrMarker]) is an error that changes nothing.
//
// When ctx ends, the job commits the batches in flight and stops. The caller
// must close the job.
//
// With Config.Cluster it returns once this process is one of the job's workers. Sinks
// are opened later, and their errors come from [Job.Wait] or show in [Job.Status].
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
	j := &Job{topology: t, monitor: newMonitor(t.name), calls: call.NewCalls(), done: make(chan struct{})}
	j.lacking.logger = p.config.Logger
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
	if p.calls = j.calls; p.config.Cluster != nil {
		err = j.join(ctx, p)
	} else {
		err = j.startAlone(ctx, p)
	}
	if err == nil {
		j.web.serve()
	}
	return err
}

func (j *Job) startAlone(ctx context.Context, p *plan) (err error) {
	if p.config.Temporary {
		if j.temporary, err = os.MkdirTemp("", "gale-"); err != nil {
			return err
		}
	}
	dir, r := cmp.Or(p.config.Dir, j.temporary), new(run)
	if r.store, err = state.Open(dir, state.Options{Memory: p.config.Memory, Logger: p.config.Logger}); err != nil {
		return err
	}
	j.run.Store(r)
	j.pins, j.place = &pins{store: r.store}, "state in "+dir
	last, err := lastRecord(r.store)
	if err != nil {
		return fmt.Errorf("%s: %w", j.place, err)
	}
	batches, err := j.prepare(ctx, p, r, last)
	if err == nil {
		err = j.serveFunctions(ctx, p)
	}
	if err == nil {
		r.spout.Config.Epoch, err = r.store.RaiseEpoch()
	}
	if err == nil {
		// ctx must drain the job, not abort it.
		r.tasks, err = batches.Start(context.WithoutCancel(ctx), p.settings())
	}
	if err != nil {
		return err
	}
	ctx, j.stop = context.WithCancel(ctx)
	go j.watch(ctx, r)
	return nil
}

// serveFunctions starts the topology of the DRPC functions. On a cluster each worker has its own, which reads from all.
func (j *Job) serveFunctions(ctx context.Context, p *plan) error {
	functions, err := p.compileFunctions()
	if functions != nil {
		j.serving, err = functions.Start(context.WithoutCancel(ctx), core.Config{Ackers: core.NoAckers, Logger: p.config.Logger})
	}
	return err
}
