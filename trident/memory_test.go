package trident_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// The tests here have work come all at once, and check the most that tasks hold by their own accounting.
// The benchmark in bench/memory checks the whole process.

type sighting struct {
	At  time.Time
	Key int
}

// year has n rows of 50 keys, each in an hour of its own for its key.
func year(n int) []sighting {
	start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	return lo.Times(n, func(i int) sighting { return sighting{start.Add(time.Duration(i/50) * time.Hour), i % 50} })
}

// countInOrder counts rows with an aggregator that cannot be combined, so that each row reaches an inbox.
func countInOrder(s *trident.Stream, column string) *trident.Table {
	return s.PersistentAggregate("total", ops.Count().As("rows"), ops.Last(column))
}

// peakOf finishes a job, checks its count of rows, and returns its peak.
func peakOf(t *testing.T, topology *trident.Topology, total *trident.Table, want int) int64 {
	t.Helper()
	job := operatortest.Finish(t, topology, operatortest.Tuning{Parallelism: 2, BatchRows: 1000, StepRows: 1000})
	equal(t, rows[struct{ Rows int }](t, total)[0].Rows, want)
	equal(t, job.Status().Retries, 0)
	return trident.PeakBytes(job)
}

func TestTenTimesTheBacklogTakesNoMoreMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("each job runs twice, the second time on a large backlog")
	}
	const held = 10_000 * time.Hour // a lateness that keeps all rows waiting until the end
	for name, peak := range map[string]func(t *testing.T, scale int) int64{
		"windows that all close at once": func(t *testing.T, scale int) int64 {
			topology := trident.New("test")
			hours := operatortest.Stream(topology, "in", year(4000*scale)).EventTime("At", held).
				GroupBy("Key").Window(ops.Tumbling(time.Hour)).PersistentAggregate("hours", ops.Count())
			return peakOf(t, topology, countInOrder(hours.Closed(), "Key"), 4000*scale)
		},
		"sliding windows that all close at once": func(t *testing.T, scale int) int64 {
			topology := trident.New("test")
			input := lo.Times(40*scale, func(i int) sighting { return sighting{year(1)[0].At, i} })
			days := operatortest.Stream(topology, "in", input).EventTime("At", held).
				GroupBy("Key").Window(ops.Sliding(100*time.Minute, time.Minute)).PersistentAggregate("days", ops.Count())
			return peakOf(t, topology, countInOrder(days.Closed(), "Key"), 4000*scale)
		},
		"rows that all wait for a function": func(t *testing.T, scale int) int64 {
			topology := trident.New("test")
			remind := ops.Stateful(func(_ context.Context, k *ops.Key[struct{}, struct{ N int }], _ sighting) error {
				k.SetTimer(k.Now().Add(time.Minute))
				return nil
			}, func(_ context.Context, k *ops.Key[struct{}, struct{ N int }]) error {
				k.Emit(struct{ N int }{1})
				return nil
			})
			reminders, _ := operatortest.Stream(topology, "in", year(2000*scale)).EventTime("At", held).GroupBy("Key").Process("remind", remind)
			return peakOf(t, topology, countInOrder(reminders, "N"), 2000*scale)
		},
		"one key on both sides of a join": func(t *testing.T, scale int) int64 {
			topology := trident.New("test")
			side := func(name string, n int) *trident.Grouped {
				return operatortest.Stream(topology, name, slices.Repeat(year(1), n)).EventTime("At", held).Project("Key").GroupBy("Key")
			}
			pairs := side("left", 20*scale).WindowJoin("pairs", side("right", 200), trident.InnerJoin, ops.Tumbling(time.Hour))
			return peakOf(t, topology, countInOrder(pairs, "Key"), 4000*scale)
		},
		"keys that all expire at once": func(t *testing.T, scale int) int64 {
			limits.StepRows = 1000
			defer func() { limits.StepRows = 0 }()
			h := tridenttest.New(t)
			h.Config.Parallelism = 2
			in := tridenttest.NewInput[int](h, 1)
			topology := trident.New("test")
			keys := topology.Stream("in", in.Source(), format.Text("key")).GroupBy("key").PersistentAggregate("keys", ops.Count()).Expire(time.Minute)
			h.Start(topology)
			in.FeedRaw(0, lo.Times(4000*scale, func(i int) string { return fmt.Sprintf("%06d", i) })...)
			h.Stop()
			h.Advance(time.Minute)
			h.Start(topology)
			equal(t, len(rows[struct{ Key string }](t, keys)), 0)
			return trident.PeakBytes(h.Job())
		},
	} {
		t.Run(name, func(t *testing.T) {
			// How many batches happen to be in flight moves the peak by up to three times.
			if small, large := peak(t, 1), peak(t, 10); small == 0 || large > 3*small {
				t.Errorf("the peak is %d bytes, and %d at ten times the input", small, large)
			}
		})
	}
}

func TestRecordsThatBecomeTooManyRowsAreReadAgainInSmallerBatches(t *testing.T) {
	const limit = 256 << 10
	limits.InboxBytes = limit
	defer func() { limits.InboxBytes = 0 }()
	split := func(lines ...string) int64 {
		topology := trident.New("test")
		words := topology.Stream("in", memlog.New("in", 1).Append(0, lines...).Bounded(), format.Text("line")).Each(ops.Split("line", "word"))
		return peakOf(t, topology, countInOrder(words, "word"), strings.Count(strings.Join(lines, ""), " "))
	}
	// A whole batch of these would take 3 MB. The part that overflows is counted too.
	if peak := split(slices.Repeat([]string{strings.Repeat("a ", 80)}, 2000)...); peak > 2*limit || peak < limit {
		t.Errorf("the peak is %d bytes, with a limit of %d", peak, limit)
	}
	// One record cannot be made smaller.
	split("a ", strings.Repeat("a ", 20_000), "a ")
}
