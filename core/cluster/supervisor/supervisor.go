package supervisor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/cluster/internal/settings"
	"github.com/galestream/gale/core/cluster/internal/shim"
	"github.com/galestream/gale/internal/backoff"
)

const (
	// pollPeriod is how often processes are looked at, and readPeriod etcd when nothing has changed.
	pollPeriod = 100 * time.Millisecond
	readPeriod = time.Second
)

// A daemon is one supervisor. But for logs, it belongs to one goroutine.
type daemon struct {
	config   cluster.Config
	registry *registry.Registry
	log      *slog.Logger
	folder   folder
	id       string
	self     control.Supervisor
	binaries *binaries
	workers  map[workerID]*worker
	clock    control.Clock
	// logs has each slot's folder, so that no request names a path.
	logs atomic.Pointer[map[workerID]string]
}

// Init must be the first call in the main function of a program that calls [Run].
//
// A supervisor starts its own program again as each worker's shim. In that copy, Init does
// the shim's work and exits. In any other process it returns at once.
func Init() { shim.Main() }

// Run is a supervisor until ctx ends, and then returns nil and leaves its workers running.
// It fails if it cannot start or another has its id, and waits out outages. It logs with [slog.Default].
// The program must have called [Init].
func Run(ctx context.Context, config cluster.Config) (err error) {
	if !shim.Enabled() {
		return errors.New("a program that runs a supervisor must call supervisor.Init() first in its main function")
	}
	d := &daemon{clock: control.Clock{Period: readPeriod}}
	if d.config, err = config.Resolve(); err != nil {
		return err
	}
	security, err := d.config.ServerTLS()
	if err != nil {
		return err
	}
	if d.folder, err = folderOf(d.config); err != nil {
		return err
	}
	if err := d.folder.open(); err != nil {
		return err
	}
	defer d.folder.close()
	if err := d.recall(); err != nil {
		return err
	}
	defer func() {
		for _, w := range d.workers {
			w.release()
		}
	}()
	if d.registry, err = registry.Open(ctx, d.config); err != nil {
		return control.UnlessEnded(ctx, err)
	}
	defer func() { _ = d.registry.Close() }() // nothing is buffered
	listener, address, err := d.config.Listen(d.config.Worker.Listen, d.config.Worker.Advertise)
	if err != nil {
		return fmt.Errorf("worker.listen: %w", err)
	}
	d.self.Address = address
	group, ctx := errgroup.WithContext(ctx)
	d.binaries = newBinaries(ctx, d.folder.in("binaries"), d.registry.Binaries())
	defer d.binaries.wait()
	group.Go(func() error { return control.Serve(ctx, tls.NewListener(listener, security), d.logHandler()) })
	group.Go(func() error { return control.InSessions(ctx, d.registry, d.log, d.supervise) })
	return group.Wait()
}

// recall reads who the supervisor is, and adopts its workers.
func (d *daemon) recall() error {
	mark, idErr := d.folder.id()
	host, hostErr := os.Hostname()
	workers, err := d.folder.workers()
	if err := errors.Join(idErr, hostErr, err); err != nil {
		return err
	}
	d.id = cmp.Or(d.config.Supervisor.ID, mark)
	d.workers = workers
	d.log = slog.With("daemon", "supervisor", "id", d.id)
	d.self = control.Supervisor{Folder: mark, Host: host, PID: os.Getpid(), Platform: control.Platform, Slots: d.config.Supervisor.Slots, Started: time.Now()}
	d.logs.Store(new(map[workerID]string))
	for _, w := range workers {
		switch {
		case w.run.Alive:
			w.open = true
			w.adopted = true
			d.log.Info("adopted a worker", w.attributes()...)
		case w.Launched:
			w.open = w.run.PID != 0 // it ended unseen
		default:
			w.run = shim.Run{} // it was stopped, which is neither a failure nor the end of its work
		}
	}
	return nil
}

// supervise keeps the workers as the cluster wants them, for as long as a lease lasts.
func (d *daemon) supervise(ctx context.Context, lease clientv3.LeaseID) error {
	changed, stop := control.Changes(ctx, d.registry)
	defer stop()
	var published *control.Supervisor
	var rivalSince time.Duration
	for {
		// Processes come first, so that what etcd says is newer than any exit that is acted on.
		for _, w := range d.workers {
			w.look()
		}
		view, err := control.Read(ctx, d.registry)
		if err != nil {
			return err
		}
		now := d.clock.Tick()
		stored := view.Supervisors[d.id]
		if stored.Exists() && stored.Lease != lease && (published != nil || stored.Value.Folder != d.self.Folder) {
			// The record of one that has died runs out in this time.
			rivalSince = cmp.Or(rivalSince, now)
			if now-rivalSince > 2*d.config.Etcd.SessionTimeout {
				return control.Refuse("the supervisor on %s with process id %d also has the id %s; give each its own supervisor.id, and do not copy a supervisor's folder",
					stored.Value.Host, stored.Value.PID, d.id)
			}
		} else {
			rivalSince = 0
			d.reconcile(ctx, view, now)
			if report := d.report(); !stored.Exists() || !reflect.DeepEqual(published, report) {
				if err := registry.Put(ctx, d.registry, control.SupervisorKey(d.registry, d.id), report, clientv3.WithLease(lease)); err != nil {
					return err
				}
				if published == nil {
					d.log.Info("registered", "slots", report.Slots, "dir", d.folder.path)
				}
				published = report
			}
		}
		if !d.pause(ctx, changed) {
			return context.Cause(ctx)
		}
	}
}

// pause waits until there may be something to do, and reports false if ctx ended.
func (d *daemon) pause(ctx context.Context, changed <-chan struct{}) bool {
	for range readPeriod / pollPeriod {
		if !backoff.Sleep(ctx, pollPeriod) {
			return false
		}
		select {
		case <-changed:
			return true
		case <-d.binaries.fetched:
			return true
		default:
		}
		for _, w := range d.workers {
			if w.run.Alive && w.run.Refresh(w.folder) != w.run {
				return true
			}
		}
	}
	return true
}

// report returns what the cluster should know of this supervisor.
func (d *daemon) report() *control.Supervisor {
	report := d.self
	logs := map[workerID]string{}
	report.Logs = map[string][]control.Slot{}
	for _, w := range slices.SortedFunc(maps.Values(d.workers), func(a, b *worker) int { return cmp.Compare(a.folder, b.folder) }) {
		logs[w.workerID] = w.folder
		report.Logs[w.topology] = append(report.Logs[w.topology], w.slot)
		if w.wanted || w.run.Alive {
			report.Processes = append(report.Processes, control.Process{
				Topology: w.topology, Slot: w.slot, Submission: w.Submission,
				PID: w.run.PID, Running: w.run.Alive, Restarts: w.Restarts, Trouble: w.trouble,
			})
		}
	}
	d.logs.Store(&logs)
	return &report
}

// shiftPort adds to an address's port, if it has one.
func shiftPort(address string, by int) string {
	if host, port, err := settings.SplitAddress(address); err == nil && port != 0 {
		return net.JoinHostPort(host, strconv.Itoa(port+by))
	}
	return address
}
