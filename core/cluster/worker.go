package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/cluster/internal/credentials"
	"github.com/galestream/gale/core/cluster/internal/proposer"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/core/ui"
)

// farewell is how long Fail and Close wait for etcd to hear from them.
const farewell = 3 * time.Second

var errClosed = errors.New("the worker has been closed")

// A worker implements [provider.Worker]. Its methods change only its memory. One goroutine
// brings etcd's records to it (observe), and another takes its changes there (keep).
type worker struct {
	cluster  *cluster
	registry *registry.Registry
	name     string
	log      *slog.Logger
	keys     credentials.Set
	home     *home
	ports    *ports

	stop    context.CancelFunc
	running sync.WaitGroup
	closing func() error

	mu sync.Mutex
	// changed is closed, and replaced, when anything below has changed.
	changed chan struct{}
	view    registry.Topology
	seen    proposer.Seen
	// member is the worker's record. Its ID is empty while it has no lease.
	member registry.Member
	// epoch is the last that the worker was given a place in, or nil.
	epoch *epoch
	// news is what the Epoch record is yet to be told, in order.
	news []news
	// inNext is set while Next waits.
	inNext bool
	// unfinished is set if the input had not ended when the worker last heard, under any lease.
	unfinished bool
	// spare is set if the input ended in an epoch that the worker had no part in.
	spare bool
	// cutOff is why the worker lost its place, until it has registered again.
	cutOff error
	// fatal is why the worker will have no other epoch.
	fatal error
}

// start returns a worker once it has registered. The worker owns r only if it succeeds.
func (c *cluster) start(ctx context.Context, r *registry.Registry, name string, program provider.Program) (_ *worker, err error) {
	w := &worker{cluster: c, registry: r, name: name, log: slog.With("topology", name), changed: make(chan struct{})}
	version, err := versionOf(program.Shape)
	if err != nil {
		return nil, err
	}
	if w.keys, err = r.WorkerCredentials(ctx, name, true); err != nil {
		return nil, err
	}
	if w.home, err = c.findHome(r.Config, name); err != nil {
		return nil, fmt.Errorf("take a local folder, which dir or GALE_DIR sets: %w", err)
	}
	if w.ports, err = openPorts(r.Config, name, w.keys); err != nil {
		return nil, errors.Join(err, w.home.Close())
	}
	host, _ := os.Hostname() // it is only for show
	w.member = registry.Member{
		WorkerInfo: provider.WorkerInfo{Host: host, PID: os.Getpid(), Cores: min(runtime.GOMAXPROCS(0), runtime.NumCPU())},
		Dir:        w.home.dir, Address: w.ports.linksAddress, HTTP: w.ports.webAddress,
		Version: version, Submission: c.submission, Started: time.Now(), Tasks: program.Tasks,
		Wanted: r.Config.Topology.Workers, Settings: r.Config.Topology.Settings(),
	}

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	w.stop = stop
	w.closing = sync.OnceValue(w.close)
	first := &registration{worker: w}
	unlink := context.AfterFunc(ctx, stop)
	err = first.begin(life)
	if !unlink() {
		err = ctx.Err()
	}
	if err != nil {
		stop()
		first.resign()
		return nil, errors.Join(fmt.Errorf("register in etcd: %w", err), w.ports.Close(), w.home.Close())
	}
	w.running.Go(func() { first.keep(life) })
	w.running.Go(func() {
		if err := r.Compact(life); err != nil {
			w.update(func() { w.giveUp(err) })
		}
	})
	return w, nil
}

// update runs change under the lock, and wakes all who wait.
func (w *worker) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	close(w.changed)
	w.changed = make(chan struct{})
}

// await returns once ready, which runs under the lock, is true or ctx has ended.
func (w *worker) await(ctx context.Context, ready func() bool) {
	for ctx.Err() == nil {
		w.mu.Lock()
		done := ready()
		changed := w.changed
		w.mu.Unlock()
		if done {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// giveUp runs under the lock.
func (w *worker) giveUp(cause error) {
	if w.fatal == nil {
		w.fatal = cause
		if w.epoch != nil && !w.epoch.over {
			w.epoch.end(cause)
		}
	}
}

func (w *worker) Name() string { return w.name }

func (w *worker) Dir() string { return w.home.dir }

func (w *worker) Next(ctx context.Context) (next provider.Epoch, err error) {
	w.update(func() {
		if w.epoch != nil {
			w.epoch.leave()
		}
		w.inNext = true
	})
	w.await(ctx, func() bool {
		if e := w.epoch; e != nil && !e.taken && e.ctx.Err() == nil {
			next = e
			e.taken = true
			w.inNext = false
		} else {
			err = w.refusal()
		}
		return next != nil || err != nil
	})
	w.update(func() {
		w.inNext = false
		if w.epoch != nil && !w.epoch.taken {
			w.epoch.leave()
		}
	})
	if next == nil && err == nil {
		err = ctx.Err()
	}
	return next, err
}

// refusal returns why Next must fail, or nil. It runs under the lock.
func (w *worker) refusal() error {
	switch {
	case w.fatal != nil:
		return w.fatal
	case w.view.Revision == 0, w.epoch != nil && !w.epoch.over:
		// To go now would cut short the others' drain.
		return nil
	case w.spare:
		return fmt.Errorf("other workers have finished the input, so it is as if %w", provider.ErrKilled)
	}
	return w.cluster.dismissal(w.view)
}

var _ core.DashboardServer = (*worker)(nil)

func (w *worker) ServeDashboard(job *core.Job) { w.Serve(ui.New(job, ui.Options{})) }

func (w *worker) Serve(routes http.Handler) {
	w.ports.routes.Store(&routes)
}

func (w *worker) Report(condition provider.Condition) {
	condition.Detail = clip(condition.Detail)
	w.update(func() {
		w.member.Condition = condition
		if e := w.epoch; condition.State == "finished" && e != nil && e.taken && e.self == 0 && !e.finished {
			e.finished = true
			stored := e.stored.Load()
			e.tell(func(record *registry.Epoch) { record.Finished, record.Stored = true, stored })
		}
	})
}

func (w *worker) Trouble() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cutOff == nil {
		return nil
	}
	return fmt.Errorf("this worker is waiting for etcd: %w", w.cutOff)
}

func (w *worker) Linger(ctx context.Context) {
	w.update(func() { w.member.Lingering = true })
	w.await(ctx, func() bool {
		switch {
		case w.fatal != nil || w.view.Revision > 0 && w.cluster.dismissal(w.view) != nil:
			return true
		case w.view.Revision == 0 || w.cluster.slot != "":
			return false
		}
		return w.epoch == nil || !slices.ContainsFunc(w.view.Live(), func(m registry.Record[registry.Member]) bool {
			return m.Value.ID != w.member.ID && !m.Value.Lingering && indexOf(w.epoch.record, m.Value.ID) >= 0
		})
	})
}

func (w *worker) Close() error { return w.closing() }

func (w *worker) close() error {
	w.update(func() {
		if w.epoch != nil && !w.epoch.over {
			w.epoch.quit()
		}
		w.fatal = errClosed
	})
	w.flush()
	w.stop()
	w.running.Wait()
	return errors.Join(w.ports.Close(), w.registry.Close(), w.home.Close())
}

// flush waits a short while for the news to have reached etcd.
func (w *worker) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	w.await(ctx, func() bool { return len(w.news) == 0 })
}

// clip keeps a text that goes into a record small.
func clip(text string) string { return fmt.Sprintf("%.4000s", text) }
