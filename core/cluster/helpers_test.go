package cluster

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/galestream/gale/core/cluster/internal/etcdtest"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/test/testenv"
)

const beWorkerEnv = "GALE_TEST_BE_WORKER"

func TestMain(m *testing.M) {
	if os.Getenv(beWorkerEnv) != "" {
		if err := beWorker(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	testenv.Prepare()
	keepWarnings()
	code := m.Run()
	// A link between etcd's members can outlive them both, until its read times out after 5 s.
	leaks := goleak.Find()
	for deadline := time.Now().Add(15 * time.Second); leaks != nil && time.Now().Before(deadline); {
		leaks = goleak.Find()
	}
	if code == 0 && leaks != nil {
		fmt.Fprintln(os.Stderr, leaks)
		code = 1
	}
	os.Exit(code)
}

// A rig is one topology on a real etcd.
type rig struct {
	*testing.T
	ctx      context.Context
	etcd     *etcdtest.Etcd
	config   Config
	registry *registry.Registry
}

const topology = "words"

func newRig(t *testing.T, options etcdtest.Options) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, etcd: etcdtest.New(t, options)}
	r.config = r.etcd.Config
	// Only the tests of lost leases should lose one, however busy the machine is.
	r.config.Etcd.SessionTimeout, r.config.Worker.StartWait = time.Minute, time.Minute
	r.registry = r.open(r.config)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open(config Config, options ...grpc.DialOption) *registry.Registry {
	r.Helper()
	opened, err := registry.Open(r.ctx, config, options...)
	r.must(err)
	r.Cleanup(func() { opened.Close() })
	return opened
}

func (r *rig) joinAs(c provider.Cluster, shape string) provider.Worker {
	r.Helper()
	w, err := c.Join(r.ctx, provider.Program{Name: topology, Shape: shape})
	r.must(err)
	r.Cleanup(func() { w.Close() })
	return w
}

func (r *rig) join() provider.Worker { return r.joinAs(New(r.config), "shape") }

// start returns n workers and their first epoch, both in the order of its assignment.
func (r *rig) start(n int) ([]provider.Worker, []provider.Epoch) {
	r.Helper()
	r.config.Topology.Workers = n
	joined, workers, epochs := make([]provider.Worker, n), make([]provider.Worker, n), make([]provider.Epoch, n)
	for i := range joined {
		joined[i] = r.join()
	}
	for i, e := range r.next(joined...) {
		workers[e.Self()], epochs[e.Self()] = joined[i], e
	}
	return workers, epochs
}

type outcome struct {
	epoch provider.Epoch
	err   error
}

func (r *rig) goNext(w provider.Worker) <-chan outcome {
	result := make(chan outcome, 1)
	go func() {
		e, err := w.Next(r.ctx)
		result <- outcome{e, err}
	}()
	return result
}

// next returns the first epoch that has exactly the given workers.
func (r *rig) next(workers ...provider.Worker) []provider.Epoch {
	r.Helper()
	epochs := make([]provider.Epoch, len(workers))
	var all sync.WaitGroup
	for i, w := range workers {
		all.Go(func() {
			for {
				e, err := w.Next(r.ctx)
				if err != nil {
					r.Error(err)
					return
				}
				epochs[i] = e
				if len(e.Assignment().Workers) == len(workers) {
					return
				}
				select {
				case <-e.Draining():
				case <-e.Context().Done():
				case <-r.ctx.Done():
				}
			}
		})
	}
	all.Wait()
	if r.Failed() {
		r.FailNow()
	}
	return epochs
}

func (r *rig) wait(what string, event <-chan struct{}) {
	r.Helper()
	select {
	case <-event:
	case <-r.ctx.Done():
		r.Fatal("timed out waiting for", what)
	}
}

// until returns the first of the topology's states that satisfies ok.
func (r *rig) until(what string, ok func(registry.Topology) bool) (last registry.Topology) {
	r.Helper()
	ctx, found := context.WithCancel(r.ctx)
	defer found()
	err := r.registry.WatchTopology(ctx, topology, func(t registry.Topology) {
		if ctx.Err() == nil {
			last = t
			if ok(t) {
				found()
			}
		}
	})
	if r.ctx.Err() != nil || ctx.Err() == nil {
		r.Fatalf("waiting for %s: %v; the last state was %+v", what, err, last)
	}
	return last
}

func (r *rig) setSpec(change func(*registry.Spec)) {
	r.Helper()
	_, err := registry.Update(r.ctx, r.registry, r.registry.SpecKey(topology), func(spec *registry.Spec, _ bool) error {
		change(spec)
		return nil
	})
	r.must(err)
}

func entry(number uint64) provider.Entry {
	return provider.Entry{Number: number, Data: fmt.Append(nil, "entry ", number)}
}
