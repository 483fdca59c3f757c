//go:build linux || darwin

package client_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"go.uber.org/goleak"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/internal/etcdtest"
	"github.com/galestream/gale/core/cluster/nimbus"
	"github.com/galestream/gale/core/cluster/supervisor"
	"github.com/galestream/gale/test/devtest"
	"github.com/galestream/gale/test/testenv"
)

// program is the path of testdata/worker, built.
var program string

func TestMain(m *testing.M) {
	supervisor.Init()
	testenv.Prepare()
	dir := lo.Must(os.MkdirTemp("", "gale-daemons"))
	program = filepath.Join(dir, "worker")
	lo.Must0(devtest.BuildTo(program, "core/cluster/client/testdata/worker"))
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		lo.Must0(os.RemoveAll(dir))
		os.Exit(code)
	}))
}

// A rig is a cluster whose daemons run in the test's process, and whose workers do not.
type rig struct {
	*testing.T
	*client.Client
	ctx    context.Context
	etcd   *etcdtest.Etcd
	config cluster.Config
}

func newRig(t *testing.T, tune ...func(*cluster.Config)) *rig {
	t.Parallel()
	r := &rig{T: t, ctx: t.Context(), etcd: etcdtest.New(t, etcdtest.Options{})}
	r.config = r.etcd.Config
	// No lease is to be lost to a busy machine.
	r.config.Etcd.SessionTimeout, r.config.Nimbus.SupervisorTimeout, r.config.Supervisor.Slots = 20*time.Second, time.Minute, 2
	for _, change := range tune {
		change(&r.config)
	}
	r.Client = lo.Must(client.Dial(r.ctx, r.config))
	t.Cleanup(func() { r.Close() })
	return r
}

// A daemon can be stopped and started again, on the same folder.
type daemon struct {
	rig    *rig
	config cluster.Config
	run    func(context.Context, cluster.Config) error
	stop   func()
}

func (d *daemon) start() *daemon {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- d.run(ctx, d.config) }()
	d.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			d.rig.Errorf("a daemon failed: %v", err)
		}
	})
	return d
}

func (r *rig) nimbus() *daemon {
	before := len(r.cluster().Nimbuses)
	d := (&daemon{rig: r, config: r.config, run: nimbus.Run}).start()
	r.Cleanup(func() { d.stop() })
	r.eventually("a Nimbus has registered", func() bool { return len(r.cluster().Nimbuses) > before })
	return d
}

func (r *rig) supervisor() *daemon {
	before := len(r.cluster().Supervisors)
	d := &daemon{rig: r, config: r.config, run: supervisor.Run}
	d.config.Dir = r.TempDir()
	d.start()
	r.Cleanup(func() {
		d.stop()
		r.must(supervisor.StopWorkers(r.ctx, d.config)) // the context has ended, so they are killed
	})
	r.eventually("a supervisor has registered", func() bool { return len(r.cluster().Supervisors) > before })
	return d
}

func (r *rig) cluster() client.Cluster { return lo.Must(r.Cluster(r.ctx)) }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// fails checks an error's kind, unless that is nil, and its text.
func (r *rig) fails(err, kind error, parts ...string) {
	r.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !lo.EveryBy(parts, func(part string) bool { return strings.Contains(err.Error(), part) }) {
		r.Errorf("got the error %v, want one of the kind %v with %q", err, kind, parts)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); {
		if now := <-ticker.C; now.After(deadline) {
			r.Fatalf("it never held that %s; the cluster has %+v", what, lo.Must(r.ListAll(r.ctx)))
		}
	}
}

func (r *rig) trySubmit(name string, workers int, args ...string) error {
	return r.Submit(r.ctx, client.Submission{Name: name, Binary: program, Workers: workers, Args: args})
}

func (r *rig) submit(name string, workers int, args ...string) client.Topology {
	r.Helper()
	r.must(r.trySubmit(name, workers, args...))
	return r.topology(name)
}

func (r *rig) topology(name string) client.Topology {
	r.Helper()
	t, err := r.Topology(r.ctx, name)
	r.must(err)
	return t
}

// until returns the topology once it is as wanted.
func (r *rig) until(name, what string, holds func(client.Topology) bool) (t client.Topology) {
	r.Helper()
	r.eventually(name+" "+what, func() bool {
		t = r.topology(name)
		return holds(t)
	})
	return t
}

// replaced returns the topology once it is active on as many workers as before, and without that one.
func (r *rig) replaced(before client.Topology, pid int) client.Topology {
	r.Helper()
	return r.until(before.Name, "has replaced a worker", func(t client.Topology) bool {
		return t.Status == client.Active && t.Detail == "" && len(t.Workers) == len(before.Workers) && !lo.Contains(pids(t), pid)
	})
}

func (r *rig) logs(name string, options client.LogOptions) string {
	r.Helper()
	var text strings.Builder
	r.must(r.Logs(r.ctx, name, options, &text))
	return text.String()
}

func (r *rig) rows(name string) string {
	r.Helper()
	var text strings.Builder
	txid, err := r.Rows(r.ctx, name, "log", &text)
	r.must(err)
	return fmt.Sprintf("%d: %s", txid, text.String())
}

func (r *rig) slotsUsed() int {
	return lo.SumBy(r.cluster().Supervisors, func(s client.Supervisor) int { return s.Used })
}

func pids(t client.Topology) []int {
	return lo.Map(t.Workers, func(w client.Worker, _ int) int { return w.PID })
}

func dirs(t client.Topology) []string {
	return lo.Map(t.Workers, func(w client.Worker, _ int) string { return w.Dir })
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

// filesIn returns the paths of the files below a folder.
func filesIn(parts ...string) (paths []string) {
	_ = filepath.WalkDir(filepath.Join(parts...), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
