package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/internal/process"
	"github.com/galestream/gale/internal/backoff"
)

const (
	firstPause, longestPause = 200 * time.Millisecond, 5 * time.Second
	// startAttempts outlasts the daemons of a run that was killed, which hold their folders while they end.
	startAttempts = 5
	// daemonStopTimeout is short because a daemon has nothing to drain.
	daemonStopTimeout = 10 * time.Second
)

// A daemon is a child process that is started again whenever it ends.
type daemon struct {
	name, kind, settings string
	command              func(daemon, settings string) *exec.Cmd

	pid atomic.Int64
	// proven is set once the cluster has been ready. Until then, failing again and again is an error.
	proven atomic.Bool
}

// keep runs the daemon until ctx ends.
func (d *daemon) keep(ctx context.Context, out io.Writer, log *slog.Logger) error {
	for attempt, failures := 1, 0; ; attempt, failures = attempt+1, failures+1 {
		began := time.Now()
		ending := d.run(ctx, out, log)
		if ctx.Err() != nil {
			return nil
		} else if !d.proven.Load() && attempt == startAttempts {
			return fmt.Errorf("%s does not start: %s; its output may say why", d.name, ending)
		} else if time.Since(began) > longestPause {
			failures = 0
		}
		pause := backoff.Doubling(failures, firstPause, longestPause)
		log.Warn("ended", "daemon", d.name, "cause", ending, "restart_in", pause)
		if !backoff.Sleep(ctx, pause) {
			return nil
		}
	}
}

// run says how the process ended.
func (d *daemon) run(ctx context.Context, out io.Writer, log *slog.Logger) string {
	cmd := d.command(d.kind, d.settings)
	output := &prefixed{to: out, prefix: d.name}
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.WaitDelay = time.Second
	// Ctrl-C must reach only this process, which stops the others in order.
	process.Detach(cmd)
	// The pipe stays open until Wait returns, or this process ends in whatever way.
	_, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err.Error()
	}
	d.pid.Store(int64(cmd.Process.Pid))
	log.Info("started", "daemon", d.name, "pid", cmd.Process.Pid)

	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have gone
		select {
		case <-ended:
		case <-time.After(daemonStopTimeout):
			_ = cmd.Process.Kill()
		}
	})()
	_ = cmd.Wait() // the state says how it ended
	return cmd.ProcessState.String()
}

// Child runs a daemon in a process that [Config.Command] has made. If the process that
// called [Run] is killed, the daemon ends, as do its workers, which have lost their etcd.
func Child(ctx context.Context, config cluster.Config, run func(context.Context, cluster.Config) error) error {
	errOrphaned := errors.New("the cluster's process has ended")
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { // it ends with the process
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel(errOrphaned)
	}()
	err := run(ctx, config)
	if errors.Is(context.Cause(ctx), errOrphaned) {
		return errors.Join(errOrphaned, killWorkers(config))
	}
	return err
}
