// Package dev runs a whole cluster on one machine, with nothing else installed.
//
// etcd is embedded, the blob store is a folder, and Nimbus and the supervisors are child
// processes, so that each can be killed by itself. Every port is on loopback and admits
// only holders of the credentials or the token, which are kept in one private folder.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/process"
)

// startTimeout is how long etcd, and then the daemons, may take to start.
const startTimeout = 2 * time.Minute

// Config describes a cluster on this machine.
type Config struct {
	// Dir holds all of the cluster. A later run on it resumes the topologies, with their state.
	Dir string
	// Supervisors is how many there are, 2 by default, and Slots how many workers each runs, 4 by default.
	Supervisors, Slots int
	// Command returns a command that runs a daemon, "nimbus" or "supervisor", with the
	// settings in a file. The command must do so through [Child].
	Command func(daemon, settings string) *exec.Cmd
	// Log gets the daemons' output, and a line for each that starts or ends. The default is standard error.
	Log io.Writer
	// Ready, if set, is called once a submit would work.
	Ready func(Ready)
}

// Ready says how to reach a cluster.
type Ready struct {
	// Settings is the file for clients. It exists only while the cluster takes submissions.
	Settings string
	// Dashboard is the URL of the pages, and TokenFile has their password.
	Dashboard, TokenFile string
}

// Run runs the cluster until ctx ends. It then drains the workers, and returns when all
// that it started has ended.
func Run(ctx context.Context, config Config) (err error) {
	switch {
	case !process.Supported:
		return fmt.Errorf("supervisors do not run on %s", runtime.GOOS)
	case config.Dir == "" || config.Command == nil || config.Supervisors < 0 || config.Slots < 0:
		return errors.New("a cluster on this machine needs Config.Dir and Config.Command, and no negative number")
	}
	config.Supervisors = cmp.Or(config.Supervisors, 2)
	out := &lockedWriter{to: cmp.Or[io.Writer](config.Log, os.Stderr)}
	log := slog.New(slog.NewTextHandler(out, nil))

	folder, err := openFolder(config.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.close()) }()
	ports, err := folder.ports()
	if err != nil {
		return err
	}
	settings := folder.settings(ports)
	// The workers of a run that was killed may know etcd by a port that it no longer has.
	if err := folder.eachSupervisor(settings, func(s cluster.Config) error { return clearWorkers(ctx, s) }); err != nil {
		return control.UnlessEnded(ctx, err)
	}
	etcd, err := startEtcd(ctx, folder, ports, out)
	if err != nil {
		return control.UnlessEnded(ctx, err)
	}
	defer etcd.stop()

	daemons, err := folder.daemons(config, settings, ports)
	if err != nil {
		return err
	}
	// The daemons are stopped by hand, once no client is told of them any more.
	running, stopDaemons := context.WithCancel(context.WithoutCancel(ctx))
	life, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var watchers sync.WaitGroup
	for _, d := range daemons {
		watchers.Go(func() { fail(d.keep(running, out, log)) })
	}
	watchers.Go(func() { fail(etcd.wait(running)) })

	if err = awaitDaemons(life, settings, daemons); err == nil {
		err = writeSettings(folder.in(clientFile), settings)
	}
	if err == nil {
		for _, d := range daemons {
			d.proven.Store(true)
		}
		if config.Ready != nil {
			config.Ready(Ready{Settings: folder.in(clientFile), Dashboard: "http://" + loopback(ports.Dashboard) + "/", TokenFile: folder.in(tokenFile)})
		}
		<-life.Done()
	}
	err = control.UnlessEnded(ctx, cmp.Or(context.Cause(life), err))

	log.Info("stopping, once the workers have drained")
	err = errors.Join(err, folder.withdraw())
	stopDaemons()
	watchers.Wait()
	return errors.Join(err, folder.eachSupervisor(settings, drainWorkers))
}

// awaitDaemons waits until this run's Nimbus leads, and knows of all its supervisors.
// The records of an earlier run's daemons may outlive them for a while.
func awaitDaemons(ctx context.Context, settings cluster.Config, daemons []*daemon) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	c, err := client.Dial(ctx, settings)
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }() // it has only read
	for ticks := time.Tick(50 * time.Millisecond); ; {
		alive, err := c.Cluster(ctx)
		pids := lo.Map(alive.Supervisors, func(s client.Supervisor, _ int) int { return s.PID })
		if leader, ok := lo.Find(alive.Nimbuses, func(n client.Nimbus) bool { return n.Leader }); ok {
			pids = append(pids, leader.PID)
		}
		if lo.EveryBy(daemons, func(d *daemon) bool { return lo.Contains(pids, int(d.pid.Load())) }) {
			return nil
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("the daemons were not ready after %v; their output may say why", startTimeout), err)
		}
	}
}
