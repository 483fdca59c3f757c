package trident_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestPreloadedLookupWithTombstones(t *testing.T) {
	type user struct {
		ID   int
		Plan string
	}
	type visit struct{ ID int }
	h, topology, visits, s := withRows[visit](t, 1)
	h.Config.BatchRows = 7
	users := tridenttest.NewInput[user](h, 2)
	plans := topology.Stream("users", users.Source(), format.JSON[user]()).Preload().Tombstones("id").
		GroupBy("id").PersistentAggregate("plans", ops.Max("plan").As("plan"))
	out := capture[struct{ Plan *string }](s.StateQuery(plans, "id"), "out")
	seen := func() string {
		return strings.Join(lo.Map(out.Rows(), func(r struct{ Plan *string }, _ int) string { return lo.FromPtrOr(r.Plan, "-") }), " ")
	}

	visits.Feed(visit{99}, visit{1}, visit{2}, visit{1000})
	users.FeedTo(1, lo.Times(100, func(i int) user { return user{i, fmt.Sprint("z", i)} })...)
	users.Delete(1, "1")
	users.Delete(1, "2")
	users.FeedTo(1, user{2, "again"})
	users.Delete(0, "x")
	h.Start(topology)
	equal(t, seen(), "z99 - again -")
	contains(t, h.DeadLetters(), `"x" is not a whole number`)

	users.Delete(1, "99")
	h.Crash()
	visits.Feed(visit{99}, visit{98})
	equal(t, seen(), "z99 - again - - z98")
	equal(t, len(tridenttest.Rows[visit](h, plans)), 98)
}

func TestStreamJoinedWithItsOwnRunningTotals(t *testing.T) {
	type row struct {
		Line  string
		Count *int
	}
	counts := func(out *tridenttest.Output[row]) []int {
		return lo.Map(out.Rows(), func(r row, _ int) int { return lo.FromPtr(r.Count) })
	}
	h, topology, in, lines := withLines(t)
	current := capture[row](lines.StateQuery(lines.GroupBy("line").PersistentAggregate("fork", ops.Count()), "line"), "current")
	onCycle := lines.StateQuery(trident.Forward[count](topology, "cycle"), "line")
	previous := capture[row](onCycle, "previous")
	onCycle.GroupBy("line").PersistentAggregate("cycle", ops.Max("line"), ops.Count())
	h.Start(topology)
	in.Feed("a", "a", "b")
	in.Feed("a")
	equal(t, counts(current), []int{2, 2, 1, 3})
	equal(t, counts(previous), []int{0, 0, 0, 2})
}

func TestStreamsThatQueryEachOthersTablesAtDifferentSpeeds(t *testing.T) {
	topology := trident.New("test")
	side := func(own, other string, n int) *trident.Stream {
		s := topology.Stream(own, memlog.New(own, 2).Spread(slices.Repeat([]string{"x", "y"}, n/2)...).Bounded(), format.Text("line"))
		s.StateQuery(trident.Forward[count](topology, other), "line").GroupBy("line").PersistentAggregate(own, ops.Count())
		return s
	}
	both := side("fast", "slow", 20_000).Merge(side("slow", "fast", 10)).Global().PersistentAggregate("both", ops.Count())
	run(t, topology, trident.Config{BatchRows: 700, Parallelism: 3})
	equal(t, rows[count](t, both), []count{{20_010}})
}

// slowly takes a second for each record.
type slowly struct{ coordinator.Source }

type slowReader struct{ oneAtATime }

func (s slowly) Open(ctx context.Context, share coordinator.Share) (coordinator.Reader, error) {
	r, err := s.Source.Open(ctx, share)
	return slowReader{oneAtATime{r}}, err
}

func (r slowReader) Read(ctx context.Context, limit coordinator.Limit, emit func(*batch.Records)) (coordinator.Progress, error) {
	time.Sleep(time.Second)
	return r.oneAtATime.Read(ctx, limit, emit)
}

// While the slow source reads one record, the fast one sends the task more tuples than its queue holds.
func TestFastAndSlowSourceFeedOneTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const fast, slow = 300_000, 5
		source := func(name string, n int) coordinator.Source {
			return memlog.New(name, 1).Append(0, slices.Repeat([]string{name}, n)...).Bounded()
		}
		topology := trident.New("test")
		both := topology.Stream("fast", source("fast", fast), format.Text("word")).
			Merge(topology.Stream("slow", slowly{source("slow", slow)}, format.Text("word"))).Parallelism(1).
			GroupBy("word").PersistentAggregate("both", ops.Count())
		run(t, topology, trident.Config{})
		equal(t, lo.Keyify(rows[wordCount](t, both)), lo.Keyify([]wordCount{{"fast", fast}, {"slow", slow}}))
	})
}

func TestMistakesInQueries(t *testing.T) {
	_, topology, _, lines := withLines(t)
	counts := lines.GroupBy("line").PersistentAggregate("counts", ops.Count())
	lines.StateQuery(counts)
	lines.StateQuery(trident.Forward[count](topology, "count"), "line")
	lines.StateQuery(trident.Forward[struct{ Count string }](topology, "counts"), "line")
	lines.StateQuery(counts.TopN("top", 3, "count"), "line")
	lines.Merge(topology.DRPC("f"))
	lines.Tombstones("line")
	contains(t, topology.Err(), "is queried by ()", `did you mean "counts"?`, "and not Count string", "use StateQueryAll", "one DRPC function or none")
}

// The best keys are knocked down again and again, far past what any task holds of the table at first.
func TestTopNStaysExactAsValuesFall(t *testing.T) {
	type row struct {
		Key string
		V   int64
	}
	type ranked struct {
		Key       string
		Sum, Rank int64
	}
	h, topology, in, s := withRows[row](t, 1)
	h.Config.Parallelism = 2
	top := s.GroupBy("key").PersistentAggregate("sums", ops.Sum("v")).TopN("top", 5, "sum")
	var changes atomic.Int64
	top.NewValues().Each(ops.Peek(func(ranked) { changes.Add(1) }))
	h.Start(topology)

	rng, sums := rand.New(rand.NewPCG(1, 1)), map[string]int64{}
	best := func(n int) []cell {
		return modelTop(lo.MapToSlice(sums, func(key string, sum int64) cell { return cell{Key: key, Sum: sum} }), n, func(c cell) int64 { return c.Sum })
	}
	feed := func(rows []row) {
		for _, r := range rows {
			sums[r.Key] += r.V
		}
		in.Feed(rows...)
		equal(t, tridenttest.Rows[ranked](h, top), lo.Map(best(5), func(c cell, i int) ranked { return ranked{c.Key, c.Sum, int64(i + 1)} }))
	}
	feed(lo.Times(8000, func(i int) row { return row{fmt.Sprint(i), rng.Int64N(2000)} }))
	for round := range 16 {
		feed(lo.Map(best(1+rng.IntN(900)), func(c cell, _ int) row { return row{c.Key, -rng.Int64N(4000)} }))
		if round == 12 {
			h.Crash()
		}
	}
	before := changes.Load()
	feed([]row{{"far below", -1 << 40}})
	equal(t, changes.Load(), before)
}
