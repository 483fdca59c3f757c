package trident_test

import (
	"bytes"
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// noon is that of 2 March 2026, in seconds.
const noon = 1772452800

func watermarkOf(job *trident.Job) int64 { return job.Stats().Watermark.Unix() - noon }

func TestRowAheadOfTheClockMakesNoOtherLate(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 1)
	h.SetTime(time.Unix(noon, 0))
	table := windowed(s.EventTime("time", 30*time.Second), ops.Tumbling(time.Minute))
	closed := capture[total](table.Closed(), "closed")
	counted := func(rows []total) int64 { return lo.SumBy(rows, func(r total) int64 { return r.Count }) }
	h.Start(topology)
	in.Feed(slices.Concat(at("fast", noon+3000), at("a", lo.RangeFrom[int64](noon-999, 500)...))...)
	in.Feed(at("a", lo.RangeFrom[int64](noon-499, 500)...)...)
	equal(t, []int64{counted(tridenttest.Rows[total](h, table)), h.Job().Stats().Late, watermarkOf(h.Job())}, []int64{1001, 0, -30})

	h.Crash()
	h.Advance(2999 * time.Second)
	equal(t, watermarkOf(h.Job()), -30)
	h.Advance(time.Second)
	equal(t, []int64{counted(closed.Rows()), watermarkOf(h.Job())}, []int64{1000, 2970})
}

func TestWindowsCloseWhileAllProducersRunFast(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 1)
	h.SetTime(time.Unix(noon, 0))
	closed := capture[total](windowed(s.EventTime("time", 0), ops.Tumbling(5*time.Second)).Closed(), "closed")
	h.Start(topology)
	in.Feed(at("very fast", noon+3000)...)
	const skew = 3
	for now := range int64(14) {
		equal(t, len(closed.Rows()), int(max(0, now/5)))
		if now >= skew {
			equal(t, watermarkOf(h.Job()), now)
		}
		in.Feed(at("a", noon+now+skew)...)
		h.Advance(time.Second)
	}
	equal(t, h.Job().Stats().Late, 0)
}

func TestIdleJobWakesWhenTheClockReachesARow(t *testing.T) {
	ahead := time.Now().Add(300 * time.Millisecond)
	log := memlog.New("a", 1)
	for _, at := range []time.Time{ahead.Add(-time.Minute), ahead} {
		log.Append(0, `{"key":"a","v":1,"time":"`+at.Format(time.RFC3339Nano)+`"}`)
	}
	closedAt := make(chan time.Time, 1)
	topology := trident.New("test")
	s := topology.Stream("rows", log.Follow(), format.JSON[timed]()).EventTime("time", 0, trident.IdleAfter(time.Hour))
	windowed(s, ops.Tumbling(time.Second)).Closed().To("closed", trident.Deliver(func(context.Context, string, total) error {
		closedAt <- time.Now()
		return nil
	}))
	job := start(t, topology, trident.Config{})
	select {
	case at := <-closedAt:
		if at.UnixNano() < ahead.UnixNano() {
			t.Errorf("the window closed at %v, by a row of %v", at, ahead)
		}
	case <-job.Done():
		t.Fatal(job.Wait())
	}
}

func TestPauseLeavesATimeAheadOfTheClockToALaterRun(t *testing.T) {
	h, log := tridenttest.New(t), memlog.New("a", 1)
	topology := trident.New("test")
	windowed(topology.Stream("rows", log.Bounded(), format.JSON[timed]()).EventTime("time", 0), ops.Tumbling(time.Minute))
	runAt := func(clock int64, times ...int64) int64 {
		h.SetTime(time.Unix(clock, 0))
		log.Append(0, stamped("a", times...)...)
		job := run(t, topology, h.Config)
		defer closeJob(t, job)
		equal(t, job.Stats().Late, 0)
		return watermarkOf(job)
	}
	equal(t, runAt(noon, noon-100, noon+3000, noon+600), -100)
	equal(t, runAt(noon+10, noon-99, noon+5), 5)
	equal(t, runAt(noon+700), 600)
	equal(t, runAt(noon+4000), 3000)
}

// Format 1 stored a partition's largest time even if that was ahead of the clock. The
// backup is of this pipeline, at noon, after the rows that are fed before the start.
func TestStoredTimeAheadOfTheClockWaitsForIt(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 2)
	h.SetTime(time.Unix(noon, 0))
	backup := lo.Must(os.ReadFile("testdata/format-1-ahead.gale"))
	equal(t, trident.Restore(t.Context(), h.Config.Dir, bytes.NewReader(backup)), nil)
	table := windowed(s.EventTime("time", 0, trident.IdleAfter(24*time.Hour)), ops.Tumbling(time.Minute))
	in.FeedTo(0, at("a", noon-100, noon+3000)...)
	in.FeedTo(1, at("b", noon-90)...)
	h.Start(topology)
	equal(t, watermarkOf(h.Job()), -90)

	in.FeedTo(0, at("a", noon-80, noon-130)...)
	counts := lo.Map(tridenttest.Rows[total](h, table), func(r total, _ int) int64 { return r.Count })
	equal(t, []any{counts, h.Job().Stats().Late}, []any{[]int64{2, 1, 1}, int64(1)})
	h.Advance(time.Hour)
	in.FeedTo(1, at("b", noon+3500)...)
	equal(t, watermarkOf(h.Job()), 3000)
}
