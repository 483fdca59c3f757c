package multilang_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/multilang"
	"github.com/galestream/gale/test/testenv"
)

func TestMain(m *testing.M) {
	if name := os.Getenv(childVariable); name != "" {
		runChild(name)
	}
	testenv.Prepare()
	goleak.VerifyTestMain(m)
}

func self(name string, args ...string) multilang.Command {
	program, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return multilang.Command{Args: append([]string{program}, args...), Env: []string{childVariable + "=" + name, "GORACE=atexit_sleep_ms=0"}}
}

// patience is far below the default timeouts, so nothing passes by timing out.
const patience = 15 * time.Second

// A rig is a topology around a component named "shell", and all that comes of it.
type rig struct {
	*core.Builder
	t      *testing.T
	config core.Config
	job    *core.Job
	log    lockedBuffer

	emitted  chan any
	verdicts chan string
	metrics  chan string
	errors   chan *core.TaskError
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func newRig(t *testing.T) *rig {
	const room = 10_000
	r := &rig{
		Builder: core.NewBuilder("test"), t: t,
		emitted: make(chan any, room), verdicts: make(chan string, room), metrics: make(chan string, room), errors: make(chan *core.TaskError, room),
	}
	r.config.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	r.config.OnError = func(e *core.TaskError) { r.errors <- e }
	return r
}

// bolt feeds the rows to a shell bolt, each once, and collects what that emits.
func (r *rig) bolt(c multilang.Command, rows ...[]any) *core.Declaration {
	r.Spout("feed", func() core.Spout { return &feed{rows: rows, verdicts: r.verdicts} }).Output("a", "b")
	r.sink()
	return r.Bolt("shell", multilang.Bolt(r.watch(c))).From("feed", core.Shuffle()).Output("value")
}

func (r *rig) spout(c multilang.Command) *core.Declaration {
	r.sink()
	return r.Spout("shell", multilang.Spout(r.watch(c))).Output("value")
}

func (r *rig) watch(c multilang.Command) multilang.Command {
	c.OnMetric = func(_ *core.Task, name string, params any) {
		r.metrics <- strings.TrimSpace(fmt.Sprint(name, " ", params))
	}
	return c
}

// sink fails the value "bad", never settles "keep", and acks the rest.
func (r *rig) sink() {
	r.Bolt("sink", func() core.Bolt {
		return core.BoltFunc(func(in core.Tuple, out *core.Collector) error {
			r.emitted <- in.Value(0)
			switch in.Value(0) {
			case "bad":
				out.Fail(in)
			case "keep":
			default:
				out.Ack(in)
			}
			return nil
		})
	}).From("shell", core.Global())
}

func (r *rig) tryStart() error {
	topology, err := r.Build()
	if err != nil {
		r.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	r.job, err = topology.Start(ctx, r.config)
	r.t.Cleanup(func() {
		cancel()
		if r.job != nil {
			<-r.job.Done()
		}
		if r.t.Failed() {
			r.t.Log(r.log.String())
		}
	})
	return err
}

func (r *rig) start() {
	r.t.Helper()
	if err := r.tryStart(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) run() {
	r.t.Helper()
	r.start()
	if err := r.job.Wait(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) stop() {
	r.t.Helper()
	if err := r.job.Stop(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) wantError(text string) {
	r.t.Helper()
	if e := receive(r.t, r.errors); !strings.Contains(e.Error(), "shell (task ") || !strings.Contains(e.Error(), text) {
		r.t.Errorf("got the error %q, want one with the component's name and %q", e, text)
	}
}

func (r *rig) wantNoErrors() { r.t.Helper(); equal(r.t, len(r.errors), 0) }

func (r *rig) restarts() int { return int(r.job.Stats()["shell"].Restarts) }

// A feed emits its rows, tracked by their numbers.
type feed struct {
	rows     [][]any
	next     int
	verdicts chan<- string
}

func (f *feed) Next(out *core.SpoutCollector) error {
	if f.next == len(f.rows) {
		return io.EOF
	}
	f.next++
	return out.Track(f.next - 1).Emit(f.rows[f.next-1]...)
}

func (f *feed) Ack(id any, _ *core.SpoutCollector) error {
	f.verdicts <- fmt.Sprint("ack ", id)
	return nil
}

func (f *feed) Fail(id any, _ *core.SpoutCollector) error {
	f.verdicts <- fmt.Sprint("fail ", id)
	return nil
}

func rows(values ...any) (all [][]any) {
	for _, v := range values {
		all = append(all, []any{v, nil})
	}
	return all
}

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatalf("no %T came", v)
	}
	return v
}

// all returns what a channel holds now.
func all[T any](c <-chan T) (got []T) {
	for range len(c) {
		got = append(got, <-c)
	}
	return got
}

func equal[T any](t *testing.T, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
