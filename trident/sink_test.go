package trident_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// copying writes each event to a sink, and counts them by user.
func copying(source coordinator.Source, to coordinator.Sink) (*trident.Topology, *trident.Table) {
	t := trident.New("test")
	s := t.Stream("events", source, format.JSON[event]())
	s.To("copy", to)
	return t, s.GroupBy("user").PersistentAggregate("users", ops.Count(), ops.Sum("bytes"))
}

func numbers(out *tridenttest.Output[event]) []int64 {
	return lo.Map(out.Rows(), func(e event, _ int) int64 { return e.Bytes })
}

func TestRandomValuesAgreeEverywhereThroughCrashes(t *testing.T) {
	retain(t, 0, 0) // so that every delivery is followed by a trim
	type drawn struct{ N int64 }
	lines, _ := events(3000, 50)
	out, dir := tridenttest.NewOutput[drawn](), t.TempDir()
	topology := trident.New("test")
	s := topology.Stream("events", memlog.New("a", 3).Spread(lines...).Bounded(), format.JSON[event]()).
		Each(ops.Apply("bytes", "n", func(int) int64 { return rand.Int64N(1 << 40) }))
	tables := []*trident.Table{s.GroupBy("user").PersistentAggregate("users", ops.Sum("n")), s.GroupBy("page").PersistentAggregate("pages", ops.Sum("n"))}
	s.To("out", out.Sink())

	var job atomic.Pointer[trident.Job]
	var crashAt atomic.Value
	steps := []string{"table/prepared", "commit/before", "commit/after", "sink/before-write", "sink/after-write", "state/trimmed"}
	watchSteps(t, func(step string, n int) error {
		if j := job.Load(); j != nil && step == crashAt.Load() && n%3 == 0 {
			j.Abort()
			return errInjected
		}
		return nil
	})
	crashes := 0
	for ; ; crashes++ {
		crashAt.Store(steps[crashes%len(steps)])
		j := start(t, topology, trident.Config{Dir: dir, BatchRows: 40, Parallelism: 1 + crashes%3})
		job.Store(j)
		if j.Wait() == nil {
			break
		}
		job.Store(nil)
		closeJob(t, j)
	}
	equal(t, []any{len(out.Rows()), crashes >= len(steps)}, []any{len(lines), true})
	for _, table := range tables {
		equal(t, lo.SumBy(rows[struct{ Sum int64 }](t, table), func(r struct{ Sum int64 }) int64 { return r.Sum }),
			lo.SumBy(out.Rows(), func(r drawn) int64 { return r.N }))
	}
}

func TestStateAndSinkThatDoNotBelongTogetherAreRefused(t *testing.T) {
	log, out, root := memlog.New("a", 1).Append(0, line("a", 0)), tridenttest.NewOutput[event](), t.TempDir()
	dir, backup := filepath.Join(root, "state"), filepath.Join(root, "backup")
	topology, _ := copying(log.Bounded(), out.Sink())
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	lo.Must0(os.CopyFS(backup, os.DirFS(dir)))
	log.Append(0, line("a", 1))
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))

	emptied, _ := copying(log.Bounded(), tridenttest.NewOutput[event]().Sink())
	for want, c := range map[string]lo.Tuple2[*trident.Topology, string]{
		"the state was wiped": {A: topology, B: t.TempDir()}, "the state is an older copy": {A: topology, B: backup}, "it has no marker": {A: emptied, B: dir},
	} {
		_, err := c.A.Start(t.Context(), trident.Config{Dir: c.B})
		equal(t, errors.Is(err, trident.ErrMarker), true)
		contains(t, err, want)
	}
	equal(t, numbers(out), []int64{0, 1})
}

func TestSinkThatIsDownSlowsTheJobAndLosesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("a thousand batches")
	}
	errDown := errors.New("connection refused")
	var down atomic.Bool
	down.Store(true)
	steps := watchSteps(t, func(step string, _ int) error {
		return lo.Ternary(step == "sink/before-write" && down.Load(), errDown, nil)
	})
	lines, want := events(13_000, 9001)
	out, dir := tridenttest.NewOutput[event](), t.TempDir()
	topology, users := copying(memlog.New("a", 1).Append(0, lines...).Bounded(), out.Sink())

	// The small budget makes the table flush and truncate its log past the waiting batches.
	job := start(t, topology, trident.Config{Dir: dir, BatchRows: 10, Memory: 200 << 10, Parallelism: 2})
	steps.awaitRecords(t, job, 10_000)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	equal(t, errors.Is(job.Sync(ctx), context.DeadlineExceeded), true)
	status := job.Sinks()[0]
	equal(t, []any{errors.Is(status.Err, errDown), status.Batches >= 1000, job.Stats().Txid <= 1005}, []any{true, true, true})
	closeJob(t, job)
	equal(t, steps.hits["state/truncated"] > 0, true)

	down.Store(false)
	run(t, topology, trident.Config{Dir: dir, Parallelism: 3})
	equal(t, numbers(out), lo.RangeFrom[int64](0, len(lines)))
	equal(t, totals(t, users), want)
}

func TestRefusedRowIsNamedAndCanBeSetAside(t *testing.T) {
	var got []string
	blip := true
	to := trident.Deliver(func(_ context.Context, id string, e event) error {
		switch {
		case e.Bytes == 1 && blip:
			blip = false
			return errInjected
		case e.Bytes == 2:
			return ops.Reject(errors.New("two is too many"))
		}
		got = append(got, fmt.Sprint(e.Bytes, id[len(id)-9:]))
		return nil
	})
	lines, _ := events(4, 1)
	dir := t.TempDir()
	topology, _ := copying(memlog.New("a", 1).Append(0, lines...).Bounded(), to)
	_, err := topology.Run(t.Context(), trident.Config{Dir: dir})
	refused, _ := errors.AsType[*trident.RefusedError](err)
	contains(t, err, `"Bytes":2`, "two is too many", "set-aside --sink copy --txid 1 --row 2")

	stored := lo.Must(trident.Inspect(dir))
	contains(t, stored.SetAside("copy", 1, 4), "is not waiting")
	lo.Must0(stored.SetAside(refused.Sink, refused.Txid, refused.Row))
	contains(t, stored.SetAside("copy", 1, 2), "is not waiting")
	lo.Must0(stored.Close())

	job := run(t, topology, trident.Config{Dir: dir})
	equal(t, got, []string{"0-copy-1-0", "1-copy-1-1", "3-copy-1-3"})
	equal(t, deadLetters(t, job)[0].Row, refused.JSON)
	equal(t, job.Stats().DeadLetters, 1)
}

func TestDeadLettersCanGoToASink(t *testing.T) {
	type letter struct {
		Offset int
		Value  []byte
	}
	h, topology, in, _ := withRows[event](t, 1)
	out := tridenttest.NewOutput[letter]()
	topology.DeadLettersTo("rejects", out.Sink())
	h.Start(topology)
	in.FeedRaw(0, "{}", "{")
	h.Crash()
	equal(t, out.Rows(), []letter{{1, []byte("{")}})
	equal(t, []any{h.Job().Stats().DeadLetters, len(h.DeadLetters())}, []any{int64(1), 0})
}

// specOf records what a sink is told.
type specOf struct {
	coordinator.Sink
	got map[string]string
}

func (s specOf) Open(ctx context.Context, spec coordinator.SinkSpec) (coordinator.Writer, error) {
	s.got[spec.Name] = fmt.Sprint(spec.Keyed, spec.Schema.Select(spec.Keys).Names())
	return s.Sink.Open(ctx, spec)
}

func TestWhichStreamsAreKeyed(t *testing.T) {
	h, topology, _, s := withRows[timed](t, 1)
	table := windowed(s.EventTime("time", 0), ops.Tumbling(time.Minute))
	to := specOf{trident.Deliver(func(context.Context, string, struct{ Key *string }) error { return nil }), map[string]string{}}
	s.To("rows", to)
	table.Closed().Each(ops.Apply("count", "twice", func(n int) int { return 2 * n })).Project("twice", "window_start", "key").To("kept", to)
	table.NewValues().Project("key").To("projected", to)
	table.NewValues().Each(ops.Split("key", "word")).To("repeated", to)
	table.TopN("top", 3, "sum").NewValues().To("ranked", to)
	h.Start(topology)
	equal(t, to.got, map[string]string{
		"rows": "false []", "kept": "true [key window_start]", "projected": "false []", "repeated": "false []", "ranked": "true [window_start rank]",
	})
}

func TestEndOfAJobDoesNotWaitOutASinksPace(t *testing.T) {
	lines, _ := events(500, 3)
	out := tridenttest.NewOutput[event]()
	topology, _ := copying(memlog.New("a", 1).Append(0, lines...).Bounded(), hourly{out.Sink()})
	run(t, topology, trident.Config{BatchRows: 10})
	equal(t, numbers(out), lo.RangeFrom[int64](0, len(lines)))
}

type hourly struct{ coordinator.Sink }

func (hourly) Info() coordinator.SinkInfo { return coordinator.SinkInfo{Pace: time.Hour} }
