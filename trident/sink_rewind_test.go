package trident_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// forgetful is an output of the column Bytes that can lose its latest writes, with their markers.
type forgetful struct {
	mu     sync.Mutex
	writes []written
	// refuses, if it is not zero, is a value that it will not take.
	refuses int64
	// called has a token after every call.
	called chan struct{}
}

type written struct {
	marker coordinator.Marker
	values []int64
}

func newForgetful() *forgetful { return &forgetful{called: make(chan struct{}, 1)} }

func (*forgetful) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: "forgetful", TakesParts: true, Rewinds: true}
}

func (f *forgetful) Open(context.Context, coordinator.SinkSpec) (coordinator.Writer, error) {
	return f, nil
}

func (*forgetful) Close() error { return nil }

func (f *forgetful) Marker(context.Context) (coordinator.Marker, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.signal()
	return lo.LastOrEmpty(f.writes).marker, nil
}

func (f *forgetful) Write(_ context.Context, d coordinator.Delivery) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.signal()
	if at := lo.LastOrEmpty(f.writes).marker; at != d.From {
		return fmt.Errorf("the marker is at %v, not %v", at, d.From)
	}
	values := lo.FlatMap(d.Rows, func(b *batch.Batch, _ int) []int64 { return b.Column(lo.Must(b.Schema().Index("bytes"))).Ints() })
	if i := slices.Index(values, f.refuses); i >= 0 && f.refuses != 0 {
		return &coordinator.RefusedRow{Index: i, Cause: errInjected}
	}
	f.writes = append(f.writes, written{d.To, values})
	return nil
}

func (f *forgetful) signal() {
	select {
	case f.called <- struct{}{}:
	default:
	}
}

// goBackTo loses every write after the first n.
func (f *forgetful) goBackTo(n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writes = f.writes[:n]
}

func (f *forgetful) values() []int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return lo.FlatMap(f.writes, func(w written, _ int) []int64 { return w.values })
}

// await waits until the output has the numbers below n, each once.
func (f *forgetful) await(t *testing.T, n int) {
	t.Helper()
	for timeout := time.After(time.Minute); len(f.values()) < n; {
		select {
		case <-f.called:
		case <-timeout:
			t.Fatalf("the output has only %v", f.values())
		}
	}
	equal(t, f.values(), lo.RangeFrom[int64](0, n))
}

func retain(t *testing.T, duration time.Duration, bytes int64) {
	usual := limits.Retention
	limits.Retention.Time, limits.Retention.Bytes, limits.Retention.Check = duration, bytes, 10*time.Millisecond
	t.Cleanup(func() { limits.Retention = usual })
}

// deliverEach makes one delivery of each number from first up to end.
func deliverEach(t *testing.T, job *trident.Job, log *memlog.Log, first, end int) {
	t.Helper()
	for i := first; i < end; i++ {
		log.Append(0, line("a", i))
		lo.Must0(job.Sync(t.Context()))
	}
}

func TestOutputThatHasGoneBackGetsItsRowsAgain(t *testing.T) {
	retain(t, time.Hour, 1<<20)
	log, out, dir := memlog.New("a", 1), newForgetful(), t.TempDir()
	topology, _ := copying(log.Follow(), out)
	job := start(t, topology, trident.Config{Dir: dir})
	deliverEach(t, job, log, 0, 4)
	equal(t, job.Sinks(), []trident.SinkStatus{{Name: "copy", Output: "forgetful"}})

	t.Log("while rows flow")
	out.goBackTo(2)
	deliverEach(t, job, log, 4, 6)
	equal(t, out.values(), lo.RangeFrom[int64](0, 6))

	t.Log("while the job is idle")
	out.goBackTo(1)
	out.await(t, 6)

	t.Log("while it is stopped, to a marker of the run before last")
	closeJob(t, job)
	job = start(t, topology, trident.Config{Dir: dir})
	deliverEach(t, job, log, 6, 8)
	closeJob(t, job)
	out.goBackTo(1)
	start(t, topology, trident.Config{Dir: restoredCopy(t, dir)})
	out.await(t, 8)
}

// undeclared does not say that it rewinds.
type undeclared struct{ *forgetful }

func (undeclared) Info() coordinator.SinkInfo { return coordinator.SinkInfo{Output: "undeclared"} }

func TestOnlyAnOutputThatRewindsGetsRowsAgain(t *testing.T) {
	log, out, dir := memlog.New("a", 1), undeclared{newForgetful()}, t.TempDir()
	topology, _ := copying(log.Follow(), out)
	job := start(t, topology, trident.Config{Dir: dir})
	deliverEach(t, job, log, 0, 3)
	closeJob(t, job)
	out.goBackTo(2)
	_, err := topology.Start(t.Context(), trident.Config{Dir: dir})
	contains(t, err, "one of the two is an older copy")
	equal(t, out.values(), []int64{0, 1})
}

func TestOutputThatHasGoneBackGetsItsRowsFromANewLeader(t *testing.T) {
	retain(t, time.Hour, 1<<20)
	snapshotEvery(t, 3)
	log, out := memlog.New("a", 1), newForgetful()
	c := newCrew(t, trident.Config{}, func() (*trident.Topology, *trident.Table) { return copying(log.Follow(), out) }, "a")
	deliverEach(t, c.jobs["a"], log, 0, 10)
	// A snapshot is written in the background, and the next begins only at a commit.
	c.await("a", "a second snapshot", func(trident.Status) bool {
		c.sync("a")
		checkpoint, _ := c.log()
		return checkpoint.Number > 4
	})
	c.crash("a")
	out.goBackTo(1)
	c.add("b")
	out.await(t, 10)
}

func TestRetainedDeliveriesAreBounded(t *testing.T) {
	for name, c := range map[string]struct {
		time  time.Duration
		bytes int64
		// restart has the bound apply only from the second run on.
		restart bool
	}{
		"in bytes":                {time: time.Hour, bytes: 2000},
		"in time":                 {bytes: 1 << 20},
		"in time, across restart": {bytes: 1 << 20, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			retain(t, c.time, c.bytes)
			if c.restart {
				limits.Retention.Time = time.Hour
			}
			log, out, dir := memlog.New("a", 1), newForgetful(), t.TempDir()
			topology, _ := copying(log.Follow(), out)
			job := start(t, topology, trident.Config{Dir: dir})
			deliverEach(t, job, log, 0, 10)
			closeJob(t, job)
			limits.Retention.Time = c.time
			if c.restart {
				closeJob(t, start(t, topology, trident.Config{Dir: dir}))
			}

			if c.time > 0 {
				out.goBackTo(9)
				job = start(t, topology, trident.Config{Dir: dir})
				out.await(t, 10)
				closeJob(t, job)
			}
			out.goBackTo(2)
			_, err := topology.Start(t.Context(), trident.Config{Dir: dir})
			equal(t, errors.Is(err, trident.ErrMarker), true)
			contains(t, err, "one of the two is an older copy")
		})
	}
}

func TestRetainedDeliveriesDoNotWait(t *testing.T) {
	log, out, dir := memlog.New("a", 1).Append(0, line("a", 0)), newForgetful(), t.TempDir()
	topology, _ := copying(log.Bounded(), out)
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	withStored(t, dir, func(s *trident.Stored) {
		equal(t, lo.Must(s.Contents()).Sinks, []trident.StoredSink{{Name: "copy", Output: "forgetful", Delivered: 1}})
		contains(t, s.SetAside("copy", 1, 0), "is not waiting")
		lo.Must0(s.DropSink("copy", false))
	})
}

func TestOutputThatGoesBackAfterADropIsRefused(t *testing.T) {
	log, out, dir := memlog.New("a", 1), newForgetful(), t.TempDir()
	topology, _ := copying(log.Follow(), out)
	job := start(t, topology, trident.Config{Dir: dir})
	deliverEach(t, job, log, 0, 2)
	closeJob(t, job)
	withStored(t, dir, func(s *trident.Stored) { lo.Must0(s.DropSink("copy", false)) })
	out.goBackTo(1)
	_, err := topology.Start(t.Context(), trident.Config{Dir: dir})
	equal(t, errors.Is(err, trident.ErrMarker), true)
}

func TestRowThatWasSetAsideIsNotSentAgain(t *testing.T) {
	log, out, dir := memlog.New("a", 1).Append(0, line("a", 0)), newForgetful(), t.TempDir()
	topology, _ := copying(log.Bounded(), out)
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	log.Append(0, line("a", 99), line("a", 1))
	out.refuses = 99
	_, err := topology.Run(t.Context(), trident.Config{Dir: dir})
	refused, _ := errors.AsType[*trident.RefusedError](err)
	withStored(t, dir, func(s *trident.Stored) { lo.Must0(s.SetAside("copy", refused.Txid, refused.Row)) })
	for i := 2; i < 4; i++ {
		log.Append(0, line("a", i))
		closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	}
	out.goBackTo(1)
	closeJob(t, run(t, topology, trident.Config{Dir: dir}))
	equal(t, out.values(), []int64{0, 1, 2, 3})
}

func TestRetainedDeliveriesKeepTheirColumns(t *testing.T) {
	log, out, dir := memlog.New("a", 1), newForgetful(), t.TempDir()
	runWith := func(columns ...string) error {
		topology := trident.New("test")
		topology.Stream("events", log.Bounded(), format.JSON[event]()).
			Each(ops.Apply("bytes", "negated", func(n int64) int64 { return -n })).Project(columns...).To("copy", out)
		job, err := topology.Run(t.Context(), trident.Config{Dir: dir})
		if err != nil {
			return err
		}
		return job.Close()
	}
	for i := range 2 {
		log.Append(0, line("a", i))
		lo.Must0(runWith("bytes", "negated"))
	}
	out.goBackTo(1)
	err := runWith("negated", "bytes")
	equal(t, errors.Is(err, trident.ErrMarker), true)
	contains(t, err, "the earlier columns (bytes int, negated int)", "Run the pipeline that had those columns")
	lo.Must0(runWith("bytes", "negated"))

	for i := 2; i < 4; i++ {
		log.Append(0, line("a", i))
		lo.Must0(runWith("negated", "bytes"))
	}
	out.goBackTo(2)
	lo.Must0(runWith("negated", "bytes"))
	equal(t, out.values(), []int64{0, 1, 2, 3})
}
