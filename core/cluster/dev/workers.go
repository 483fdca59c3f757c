package dev

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/supervisor"
	"github.com/galestream/gale/internal/backoff"
)

// eachSupervisor calls do for all at once, since a topology's workers drain together.
func (f folder) eachSupervisor(base cluster.Config, do func(cluster.Config) error) error {
	var group errgroup.Group
	for _, dir := range f.supervisorDirs() {
		settings := base
		settings.Dir = dir
		group.Go(func() error { return do(settings) })
	}
	return group.Wait()
}

// drainWorkers is not hurried, but for supervisor.stop_timeout.
func drainWorkers(settings cluster.Config) error {
	return supervisor.StopWorkers(context.Background(), settings)
}

// killWorkers is for those that have lost their etcd, and so cannot drain.
func killWorkers(settings cluster.Config) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return supervisor.StopWorkers(ended, settings)
}

// clearWorkers kills those that an earlier run has left. Its supervisor may still be ending, and holds the folder until then.
func clearWorkers(ctx context.Context, settings cluster.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 2*daemonStopTimeout)
	defer cancel()
	for {
		if err := killWorkers(settings); err == nil || !backoff.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}
