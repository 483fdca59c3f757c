package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/trident"
)

// A role is what the environment makes of "gale aggregate". Its cluster is nil in a job of one process.
type role struct {
	cluster provider.Cluster
	// supervised is set in a process that a supervisor or Nimbus has started, and
	// checking in one that only says whether the submission would run.
	supervised, checking bool
}

func roleFromEnv() role {
	supervised := os.Getenv("GALE_WORKER") != ""
	return role{cluster.FromEnv(), supervised, supervised && os.Getenv("GALE_CHECK") != ""}
}

// topologyName is the job's name on a cluster.
func topologyName() string { return cmp.Or(os.Getenv("GALE_NAME"), aggregateName) }

func isRelative(path string) bool {
	return path != "" && !strings.Contains(path, "://") && !filepath.IsAbs(path)
}

func (f *aggregateFlags) placeFlag() string {
	switch {
	case f.role.cluster != nil:
		return "--topology " + topologyName()
	case f.state != "":
		return fmt.Sprintf("--state %q", f.state)
	default:
		return ""
	}
}

// serveAsWorker prints no table, since its output is a log. It fails only if the job
// did, since a supervisor starts a worker that has failed again.
func serveAsWorker(ctx context.Context, job *trident.Job, log *slog.Logger) error {
	err := job.Wait()
	stopped := ctx.Err() != nil && errors.Is(err, context.Canceled) || errors.Is(err, provider.ErrKilled)
	stats := job.Stats()
	if err == nil || stopped {
		err = nil
		log.Info("no longer reading", "txid", stats.Txid, "records", stats.Records, "dead_letters", keptLetters(stats))
	}
	// After bounded input, Close goes on answering queries until the worker is asked to end.
	return errors.Join(withAdvice(ctx, err), job.Close())
}
