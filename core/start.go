package core

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/galestream/gale/core/internal/queue"
)

// Run starts the topology and waits for its end.
func (t *Topology) Run(ctx context.Context, config Config) error {
	job, err := t.Start(ctx, config)
	if err != nil {
		return err
	}
	return job.Wait()
}

// Start runs the topology in this process. It returns when every task has been
// opened or prepared; if one cannot be, it cleans up the others and returns the
// error. Cancelling ctx, then or later, aborts the topology.
//
// With [Config.Cluster] it returns once the process has joined, which is before any
// task is made. A task that cannot be set up, or that aborts, ends the job on every
// worker, whereas cancelling ctx only takes this worker away.
func (t *Topology) Start(ctx context.Context, config Config) (*Job, error) {
	j, err := t.newJob(ctx, config)
	switch {
	case err != nil:
	case config.Cluster != nil:
		err = j.join(t, config)
	default:
		err = j.start()
	}
	return t.started(j, err)
}

// StartIn runs this worker's share of the topology for one epoch, for callers that
// go from epoch to epoch themselves. All the epoch's workers call it once, with the
// same topology and settings, and it returns when every task on every one is open.
//
// After a graceful end, Wait returns nil on all of them. After an abort it returns
// the cause on that worker, and on the others an error that wraps [provider.ErrEpochEnded], as
// it does when a link breaks or the epoch ends. Stop stops the spouts of all workers.
//
// It uses the services whose names begin with "core/". It pays no heed to
// [Config.Cluster] or to the epoch's Active, Draining and settings, and does not end the epoch.
func (t *Topology) StartIn(ctx context.Context, epoch Epoch, config Config) (*Job, error) {
	j, err := t.newShare(ctx, epoch, config)
	if err == nil {
		err = j.start()
	}
	return t.started(j, err)
}

func (t *Topology) started(j *Job, err error) (*Job, error) {
	if err != nil {
		return nil, fmt.Errorf("start topology %q: %w", t.name, err)
	}
	return j, nil
}

func (t *Topology) newJob(ctx context.Context, config Config) (*Job, error) {
	config, err := config.resolve()
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	j := &Job{
		topology: t.capped(config.MaxTaskParallelism), config: config, began: time.Now(),
		activity: queue.Activity{Quiet: queue.NewBell()}, begin: make(chan struct{}), done: make(chan struct{}),
	}
	j.ctx, j.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	j.detach = context.AfterFunc(ctx, func() { j.Abort(context.Cause(ctx)) })
	return j, nil
}

func (j *Job) start() error {
	if !j.launch() {
		// On a worker with no tasks, the abort may have come after a graceful end.
		return cmp.Or(j.Wait(), j.cause())
	}
	close(j.begin)
	return nil
}
