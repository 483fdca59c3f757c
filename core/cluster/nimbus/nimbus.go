package nimbus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/process"
	"github.com/galestream/gale/core/cluster/internal/registry"
)

// A daemon is one Nimbus, leading or not.
type daemon struct {
	registry *registry.Registry
	log      *slog.Logger
	self     control.Nimbus
	// scratch holds submissions while they are checked.
	scratch string
	// term is set while it leads.
	term atomic.Pointer[term]
}

// Run is a Nimbus until ctx ends, and then returns nil. It fails if it cannot start, and
// after that waits out outages. It logs with [slog.Default].
func Run(ctx context.Context, config cluster.Config) error {
	if !process.Supported {
		return errors.New("a Nimbus runs on Linux and macOS only")
	}
	config, err := config.Resolve()
	if err != nil {
		return err
	}
	security, err := config.ServerTLS()
	if err != nil {
		return err
	}
	d := &daemon{log: slog.With("daemon", "nimbus"), self: control.Nimbus{PID: os.Getpid(), Started: time.Now()}}
	if d.self.Host, err = os.Hostname(); err != nil {
		return err
	}
	if d.scratch, err = makeScratch(config); err != nil {
		return fmt.Errorf("make a folder for submissions: %w", err)
	}
	if d.registry, err = registry.Open(ctx, config); err != nil {
		return control.UnlessEnded(ctx, err)
	}
	defer func() { _ = d.registry.Close() }() // nothing is buffered
	// Operators read this log sooner than a worker's. Nimbus runs all the same, so that topologies can be killed.
	if err := d.registry.CheckCompaction(ctx); err != nil && ctx.Err() == nil {
		d.log.Error("workers will not start", "cause", err)
	}

	listener, address, err := config.Listen(config.Nimbus.Listen, config.Nimbus.Advertise)
	if err != nil {
		return fmt.Errorf("nimbus.listen: %w", err)
	}
	d.self.Address = address
	group, ctx := errgroup.WithContext(ctx)
	if config.Nimbus.Dashboard.Listen != "" {
		if d.self.Dashboard, err = serveDashboard(ctx, group, config); err != nil {
			return control.UnlessEnded(ctx, errors.Join(err, listener.Close()))
		}
	}
	server := control.NewServer(d, security)
	group.Go(func() error {
		err := server.Serve(listener)
		if ctx.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer server.Stop()
		return control.InSessions(ctx, d.registry, d.log, d.stand)
	})
	return group.Wait()
}

// makeScratch also removes what a Nimbus that was killed has left. Others may be using the folder.
func makeScratch(config cluster.Config) (string, error) {
	dir, err := config.LocalDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "submissions")
	entries, _ := os.ReadDir(dir) // it may be missing
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > config.Nimbus.LaunchTimeout+time.Hour {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // the next start tries again
		}
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// stand enters the election, waits to win it, and leads for as long as the lease lasts.
func (d *daemon) stand(ctx context.Context, lease clientv3.LeaseID) error {
	key := control.NimbusKey(d.registry, strconv.FormatInt(int64(lease), 16))
	if err := registry.Put(ctx, d.registry, key, d.self, clientv3.WithLease(lease)); err != nil {
		return err
	}
	d.log.Info("registered", "address", d.self.Address, "dashboard", d.self.Dashboard)

	// Keys are only ever added after this one, so once it is the oldest it stays so.
	var created int64
	waiting, decided := context.WithCancelCause(ctx)
	defer decided(nil)
	err := registry.Watch(waiting, d.registry, control.NimbusKey(d.registry, ""), func(candidates []registry.Record[control.Nimbus]) {
		own, standing := lo.Find(candidates, func(c registry.Record[control.Nimbus]) bool { return c.Key == key })
		if !standing {
			decided(errors.New("its record has been deleted"))
		} else if !slices.ContainsFunc(candidates, func(c registry.Record[control.Nimbus]) bool { return c.Created < own.Created }) {
			created = own.Created
			decided(nil)
		}
	})
	if created == 0 {
		return err
	}
	fenced, err := control.OpenFenced(ctx, d.registry.Config, clientv3.Compare(clientv3.CreateRevision(key), "=", created))
	if err != nil {
		return err
	}
	defer func() { _ = fenced.Close() }() // nothing is buffered
	d.log.Info("leading")
	group, ctx := errgroup.WithContext(ctx)
	t := newTerm(ctx, d, key, fenced)
	d.term.Store(t)
	defer d.term.Store(nil)
	group.Go(func() error { return t.repeat("assign slots", t.assign) })
	group.Go(func() error { return t.repeat("delete what is no longer wanted", t.tidy) })
	return group.Wait()
}

// Submit implements [control.API].
func (d *daemon) Submit(ctx context.Context, submit control.Submit, binary io.Reader) (submission uint64, _ error) {
	err := d.asLeader(ctx, func(ctx context.Context, t *term) (err error) {
		submission, err = t.submit(ctx, submit, binary)
		return err
	})
	if errors.Is(err, control.ErrRefused) {
		// The cause may quote the program's output, which is for the submitter.
		d.log.Info("refused a submission", "topology", fmt.Sprintf("%.63s", submit.Name))
	}
	return submission, err
}

// Order implements [control.API].
func (d *daemon) Order(ctx context.Context, order control.Order) error {
	return d.asLeader(ctx, func(_ context.Context, t *term) error { return t.order(order) })
}

// asLeader calls do with a context that also ends with the term.
func (d *daemon) asLeader(ctx context.Context, do func(context.Context, *term) error) error {
	t := d.term.Load()
	if t == nil {
		return control.Unavailable("the Nimbus at %s does not lead", d.self.Address)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	err := do(ctx, t)
	if err != nil && t.ctx.Err() != nil || errors.Is(err, control.ErrFenced) {
		return control.Unavailable("the Nimbus at %s no longer leads", d.self.Address)
	}
	return err
}
