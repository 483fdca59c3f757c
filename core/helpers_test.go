package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"go.uber.org/goleak"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/test/clustertest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// simulated runs a test as [alone] does, and then with its topology spread over two
// and three workers. The job that it gets is then the leader's.
func simulated(t *testing.T, f func(t *testing.T, b *core.Builder)) {
	t.Helper()
	alone(t, f)
	for _, n := range []int{2, 3} {
		t.Run(fmt.Sprint(n, " workers"), func(t *testing.T) { onWorkers(t, n, f) })
	}
}

// alone runs a test on a fake clock. A deadlock or a leaked goroutine fails it.
func alone(t *testing.T, f func(t *testing.T, b *core.Builder)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { f(t, core.NewBuilder("test")) })
}

// workerCounts has the number that start uses in a test, if it is to use a cluster.
var workerCounts sync.Map

// onWorkers is alone on several workers.
func onWorkers(t *testing.T, workers int, f func(t *testing.T, b *core.Builder)) {
	t.Helper()
	alone(t, func(t *testing.T, b *core.Builder) {
		workerCounts.Store(t, workers)
		f(t, b)
	})
}

// startShares runs the topology for one epoch of a new cluster, and returns what
// StartIn did on each worker.
func startShares(t *testing.T, topology *core.Topology, configs ...core.Config) ([]*core.Job, []error) {
	cluster := clustertest.New(t, len(configs))
	jobs, errs := make([]*core.Job, len(configs)), make([]error, len(configs))
	var all sync.WaitGroup
	for i, config := range configs {
		worker := lo.Must(cluster.Slot(fmt.Sprint(i)).Join(t.Context(), provider.Program{}))
		all.Go(func() {
			jobs[i], errs[i] = topology.StartIn(t.Context(), lo.Must(worker.Next(t.Context())), config)
			if errs[i] == nil {
				t.Cleanup(func() { <-jobs[i].Done() })
			}
		})
	}
	all.Wait()
	synctest.Wait()
	return jobs, errs
}

// startAll is start for a test that needs every worker's job.
func startAll(t *testing.T, b *core.Builder, workers int, config core.Config) []*core.Job {
	t.Helper()
	jobs, errs := startShares(t, build(t, b), slices.Repeat([]core.Config{config}, workers)...)
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return jobs
}

// ackDelay is how long an ack may wait for those of the tuples behind it.
const ackDelay = time.Millisecond

// advance moves the fake clock and lets all that is due happen.
func advance(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func build(t *testing.T, b *core.Builder) *core.Topology {
	t.Helper()
	topology, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return topology
}

// start returns once the job has done all it can without time passing.
func start(t *testing.T, b *core.Builder, config core.Config) *core.Job {
	t.Helper()
	if workers, ok := workerCounts.Load(t); ok {
		if config.Ackers == 0 {
			config.Ackers = 1 // so that a spout's answers keep their order
		}
		return startAll(t, b, workers.(int), config)[0]
	}
	job, err := build(t, b).Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { <-job.Done() })
	synctest.Wait()
	return job
}

// run expects the topology to end by itself, cleanly.
func run(t *testing.T, b *core.Builder, config core.Config) map[string]core.Stats {
	t.Helper()
	return finish(t, start(t, b, config))
}

func finish(t *testing.T, job *core.Job) map[string]core.Stats {
	t.Helper()
	if err := job.Wait(); err != nil {
		t.Fatal(err)
	}
	return job.Stats()
}

func stop(t *testing.T, job *core.Job) {
	t.Helper()
	if err := job.Stop(context.Background()); err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error does not mention %q:\n%v", part, err)
		}
	}
}

// A journal collects what tasks saw.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(format string, args ...any) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

func (j *journal) read() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	equal(t, "journal", j.read(), want)
}

func (j *journal) expectUnordered(t *testing.T, want ...string) {
	t.Helper()
	equal(t, "journal", slices.Sorted(slices.Values(j.read())), slices.Sorted(slices.Values(want)))
}

// A spout does what its fields say. Each task gets a copy.
type spout struct {
	open    func(*spout) error
	next    func(*spout, *core.SpoutCollector) error
	fail    func(any, *core.SpoutCollector) error
	receive func(any, *core.SpoutCollector) error
	answers *journal
	life    *journal

	task  *core.Task
	calls int // of Next, this one included
}

func (s spout) factory() core.Spout { return &s }

func (s *spout) Open(task *core.Task) error {
	s.task = task
	s.life.add("open")
	if s.open == nil {
		return nil
	}
	return s.open(s)
}

func (s *spout) Next(out *core.SpoutCollector) error {
	s.calls++
	if s.next == nil {
		return core.ErrIdle
	}
	return s.next(s, out)
}

func (s *spout) Ack(id any, _ *core.SpoutCollector) error {
	s.answers.add("ack %v", id)
	return nil
}

func (s *spout) Fail(id any, out *core.SpoutCollector) error {
	s.answers.add("fail %v", id)
	if s.fail == nil {
		return nil
	}
	return s.fail(id, out)
}

func (s *spout) Receive(msg any, out *core.SpoutCollector) error { return s.receive(msg, out) }

func (s *spout) Activate() error   { s.life.add("activate"); return nil }
func (s *spout) Deactivate() error { s.life.add("deactivate"); return nil }
func (s *spout) Close() error      { s.life.add("close"); return nil }

// upTo is a Next that emits 1 to n, each tracked by its value, and finishes.
func upTo(n int) func(*spout, *core.SpoutCollector) error {
	return func(s *spout, out *core.SpoutCollector) error {
		if s.calls > n {
			return io.EOF
		}
		return out.Track(s.calls).Emit(s.calls)
	}
}

func forever(s *spout, out *core.SpoutCollector) error { return out.Track(s.calls).Emit(s.calls) }

// numbers declares a spout whose default stream has one field.
func numbers(b *core.Builder, s spout) *core.Declaration {
	return b.Spout("numbers", s.factory).Output("n")
}

// A bolt does what its fields say. Each task gets a copy.
type bolt struct {
	prepare func(*bolt) error
	execute func(*bolt, core.Tuple) error
	receive func(*bolt, any) error
	cleanup func(*bolt) error

	task *core.Task
	out  *core.Collector
	held []core.Tuple
}

func (b bolt) factory() core.Bolt { return &b }

func (b *bolt) Prepare(task *core.Task) error {
	b.task = task
	if b.prepare == nil {
		return nil
	}
	return b.prepare(b)
}

func (b *bolt) Execute(in core.Tuple, out *core.Collector) error {
	b.out = out
	if b.execute == nil {
		return nil
	}
	return b.execute(b, in)
}

func (b *bolt) Receive(msg any, out *core.Collector) error {
	b.out = out
	return b.receive(b, msg)
}

func (b *bolt) Cleanup() error {
	if b.cleanup == nil {
		return nil
	}
	return b.cleanup(b)
}

func executing(f func(*bolt, core.Tuple) error) func() core.Bolt { return bolt{execute: f}.factory }

func forward(b *bolt, in core.Tuple) error { return b.out.Emit(in.Values()...) }

// behind is an Execute that takes one value from the gate for each tuple.
func behind(gate chan struct{}) func(*bolt, core.Tuple) error {
	return func(b *bolt, _ core.Tuple) error {
		select {
		case <-gate:
		case <-b.task.Context().Done():
		}
		return nil
	}
}

func slow(*bolt, core.Tuple) error {
	<-time.After(10 * time.Millisecond)
	return nil
}
