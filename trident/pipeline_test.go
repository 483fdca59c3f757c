package trident_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// Random tuning, random failures at every step, and restarts as the input grows.
func TestOneAnswerUnderAnyTuningAndFailures(t *testing.T) {
	eachSeed(t, 1, func(t *testing.T, seed uint64) {
		rng := rand.New(rand.NewPCG(seed, 0))
		lines, want := events(3000, 1+rng.IntN(900))
		log, dir := memlog.New("a", 1+rng.IntN(5)), t.TempDir()
		var mu sync.Mutex
		faults, left := rand.New(rand.NewPCG(seed, 1)), 0
		watchSteps(t, func(step string, _ int) error {
			mu.Lock()
			defer mu.Unlock()
			if left == 0 || strings.HasPrefix(step, "state/") || faults.IntN(25) > 0 {
				return nil
			}
			left--
			return errInjected
		})
		for i, part := range lo.Chunk(lines, 1000) {
			mu.Lock()
			left = 2
			mu.Unlock()
			topology, users := byUser(log.Spread(part...).Bounded())
			// Through a second shuffle: the most that any one user has reached.
			most := users.NewValues().PersistentAggregate("most", ops.Max("count"))
			job := run(t, topology, trident.Config{Dir: dir, Parallelism: 1 + rng.IntN(5), BatchRows: 20 + rng.IntN(600)})
			if i == 2 {
				equal(t, totals(t, users), want)
				equal(t, job.Stats().Records, 3000)
				row, _, err := trident.Get[struct{ Max int64 }](t.Context(), most)
				lo.Must0(err)
				equal(t, row.Max, lo.Max(lo.MapToSlice(want, func(_ string, v total) int64 { return v.Count })))
			}
			closeJob(t, job)
		}
	})
}

func TestHugeBatchAndOddKeys(t *testing.T) {
	n := lo.Ternary(testing.Short(), 70_000, 500_000)
	lines, want := events(n, n)
	for _, user := range []string{"", strings.Repeat("k", 100_000), "!badger!head"} {
		lines, want[user] = append(lines, line(user, 1), line(user, 2)), total{2, 3}
	}
	log, dir := memlog.New("a", 1).Append(0, lines...), t.TempDir()
	topology, users := byUser(log.Bounded())
	job := run(t, topology, trident.Config{Dir: dir, BatchRows: 1 << 20, BatchBytes: 1 << 28})
	equal(t, job.Stats().Txid, 1)
	closeJob(t, job)

	// The table does not fit in this budget.
	log.Append(0, line("", 4), line("u5", 1))
	want[""], want["u5"] = total{3, 7}, total{2, want["u5"].Sum + 1}
	run(t, topology, trident.Config{Dir: dir, Memory: 1 << 20})
	got := totals(t, users)
	equal(t, len(got), len(want))
	for user := range want {
		if got[user] != want[user] {
			t.Fatalf("%.20q: %v, want %v", user, got[user], want[user])
		}
	}
}

func TestNullIsAKeyAndSumsDoNotWrap(t *testing.T) {
	log := memlog.New("a", 2).Spread(`{"bytes":1}`, `{"user":null}`, `{"user":""}`, line("big", math.MaxInt64), line("big", math.MaxInt64))
	topology, users := byUser(log.Bounded())
	_, _, err := trident.Get[total](t.Context(), users, "big")
	contains(t, err, "has not started")
	job := run(t, topology, trident.Config{})

	row, at, err := trident.Get[total](t.Context(), users, nil)
	equal(t, []any{row, at.Txid, err}, []any{total{2, 1}, job.Stats().Txid, nil})

	none, _, err := trident.Get[struct{ Sum *int64 }](t.Context(), users, "")
	equal(t, []any{none.Sum, err}, []any{(*int64)(nil), nil})

	big, _, err := trident.Get[struct{ Sum batch.Decimal }](t.Context(), users, "big")
	equal(t, []any{big.Sum.String(), err}, []any{"18446744073709551614", nil})
	_, _, err = trident.Get[total](t.Context(), users, "big")
	contains(t, err, "table users", "18446744073709551614")

	_, at, err = trident.Get[total](t.Context(), users, "nobody")
	equal(t, []any{errors.Is(err, trident.ErrNotFound), at.Txid}, []any{true, job.Stats().Txid})

	closeJob(t, job)
	_, _, err = trident.Get[total](t.Context(), users, "big")
	contains(t, err, "closed")
}

func TestAggregateWorksWithinOneBatch(t *testing.T) {
	log := memlog.New("a", 1).Append(0, "a a b", "a", "b", "b b", "", "")
	topology := trident.New("test")
	words := topology.Stream("lines", log.Bounded(), format.Text("line")).Each(ops.Split("line", "word"))
	perBatch := words.GroupBy("word").Aggregate(ops.Count().As("n")).
		GroupBy("word").PersistentAggregate("words", ops.Count().As("batches"), ops.Max("n"), ops.Sum("n"))
	sizes := words.Aggregate(ops.Count().As("n")).GroupBy("n").PersistentAggregate("sizes", ops.Count())
	run(t, topology, trident.Config{BatchRows: 2, Parallelism: 3})

	type word struct {
		Word              string
		Batches, Max, Sum int
	}
	type size struct{ N, Count int }
	equal(t, lo.Keyify(rows[word](t, perBatch)), lo.Keyify([]word{{"a", 1, 3, 3}, {"b", 2, 3, 4}}))
	equal(t, lo.Keyify(rows[size](t, sizes)), lo.Keyify([]size{{4, 1}, {3, 1}, {0, 1}}))
}

// spy wraps an aggregator, to hide its merge or count the rows that it sees.
type spy struct {
	ops.Accumulator
	add func(groups []uint32, in *batch.Batch)
}

func (s spy) Add(groups []uint32, in *batch.Batch) error {
	s.add(groups, in)
	return s.Accumulator.Add(groups, in)
}

type mergingSpy struct {
	spy
	merged *atomic.Int64
}

func (s mergingSpy) Merge(groups []uint32, state []*batch.Column) error {
	s.merged.Add(int64(len(groups)))
	return s.Accumulator.(ops.Merger).Merge(groups, state)
}

func wrap(a ops.Aggregator, with func(ops.Accumulator) ops.Accumulator) ops.Aggregator {
	return ops.Aggregator{Name: a.Name, Bind: func(in batch.Schema) (ops.Aggregation, error) {
		bound, err := a.Bind(in)
		inner := bound.NewAccumulator
		bound.NewAccumulator = func() ops.Accumulator { return with(inner()) }
		return bound, err
	}}
}

func TestAggregatorWithoutMergeSeesAPartitionInOrder(t *testing.T) {
	lines, _ := events(5000, 1)
	var seen []int64
	topology := trident.New("test")
	topology.Stream("events", memlog.New("a", 1).Append(0, lines...).Bounded(), format.JSON[event]()).
		GroupBy("user").PersistentAggregate("users", wrap(ops.Sum("bytes"), func(inner ops.Accumulator) ops.Accumulator {
		return spy{inner, func(_ []uint32, in *batch.Batch) { seen = append(seen, in.Column(0).Ints()...) }}
	}))
	run(t, topology, trident.Config{BatchRows: 1500, Parallelism: 4})
	equal(t, seen, lo.RangeFrom[int64](0, 5000))
}

func TestSkewedKeyStaysSpreadAndIsCombined(t *testing.T) {
	const n, tasks, keys = 40_000, 4, 101
	log := memlog.New("a", 1)
	for i := range n {
		log.Append(0, line(lo.Ternary(i%10 > 0, "hot", fmt.Sprint(i/10%(keys-1))), 1))
	}
	var mu sync.Mutex
	var added []*int
	var merged atomic.Int64
	topology := trident.New("test")
	users := topology.Stream("events", log.Bounded(), format.JSON[event]()).
		GroupBy("user").PersistentAggregate("users", wrap(ops.Count(), func(inner ops.Accumulator) ops.Accumulator {
		mu.Lock()
		defer mu.Unlock()
		rows := new(int)
		added = append(added, rows)
		return mergingSpy{spy{inner, func(groups []uint32, _ *batch.Batch) { *rows += len(groups) }}, &merged}
	}))
	run(t, topology, trident.Config{Parallelism: tasks})

	hot, _, err := trident.Get[struct{ Count int }](t.Context(), users, "hot")
	equal(t, []any{hot.Count, err}, []any{n * 9 / 10, nil})
	if most := lo.Max(lo.FromSlicePtr(added)); most > n/tasks*11/10 {
		t.Errorf("one task added %d of %d rows", most, n)
	}
	if merged.Load() > tasks*keys {
		t.Errorf("%d rows were shuffled for %d keys", merged.Load(), keys)
	}
}

func TestBacklogIsTakenInCappedBatches(t *testing.T) {
	lines, want := events(20_000, 50)
	for _, c := range []struct {
		config trident.Config
		most   int
	}{
		{trident.Config{BatchRows: 1000, Parallelism: 3}, 1000},
		{trident.Config{BatchBytes: 20_000, Parallelism: 3}, 20_000/len(lines[0]) + 3},
	} {
		var read atomic.Int64
		var job atomic.Pointer[trident.Job]
		topology := trident.New("test")
		s := topology.Stream("events", memlog.New("a", 5).Spread(lines...).Bounded(), format.JSON[event]()).
			Each(ops.Filter("user", func(string) bool {
				if n, j := read.Add(1), job.Load(); j != nil && n-j.Stats().Records > int64(3*c.most) {
					panic("too far ahead of the last commit")
				}
				return true
			}))
		users := s.GroupBy("user").PersistentAggregate("users", ops.Count(), ops.Sum("bytes"))
		sizes := s.Aggregate(ops.Count()).PersistentAggregate("sizes", ops.Max("count"))
		job.Store(start(t, topology, c.config))
		lo.Must0(job.Load().Wait())
		equal(t, totals(t, users), want)
		if got := rows[struct{ Max int }](t, sizes)[0].Max; got > c.most {
			t.Errorf("a batch had %d rows; the cap is %d", got, c.most)
		}
	}
}

// With one partition and a fixed batch size, a txid says exactly what a read must show.
func TestEveryReadIsOfOneBatch(t *testing.T) {
	const size, keys = 300, 100
	lines, _ := events(100*size, keys)
	topology, users := byUser(memlog.New("a", 1).Append(0, lines...).Bounded())
	job := start(t, topology, trident.Config{BatchRows: size, Parallelism: 4})
	for txid := uint64(0); txid < 100; {
		all, at, err := trident.Rows[total](context.Background(), users)
		lo.Must0(err)
		equal(t, uint64(lo.SumBy(all, func(r total) int64 { return r.Count })), at.Txid*size)

		row, later, err := trident.Get[total](context.Background(), users, "u7")
		if err != nil && later.Txid > 0 || later.Txid < at.Txid {
			t.Fatal(at, later, err)
		}
		equal(t, uint64(row.Count), later.Txid*size/keys)
		select {
		case <-job.Done():
			lo.Must0(job.Wait())
		default:
		}
		txid = at.Txid
	}
}

func TestLongLineIsNotHeldOnceForEachWord(t *testing.T) {
	const words = 3000
	var most atomic.Int64
	topology := trident.New("test")
	counts := topology.Stream("lines", memlog.New("a", 1).Append(0, "a b", strings.Repeat("word ", words)).Bounded(), format.Text("line")).
		Each(ops.Split("line", "word")).
		Each(ops.Arrow([]string{"line"}, nil, func(_ context.Context, in arrow.Record) (arrow.Record, error) {
			most.Store(max(most.Load(), int64(len(in.Column(0).(*array.String).ValueBytes()))))
			return array.NewRecord(arrow.NewSchema(nil, nil), nil, in.NumRows()), nil
		})).
		GroupBy("word").PersistentAggregate("counts", ops.Count())
	run(t, topology, trident.Config{})

	type count struct {
		Word  string
		Count int
	}
	equal(t, lo.Keyify(rows[count](t, counts)), lo.Keyify([]count{{"a", 1}, {"b", 1}, {"word", words}}))
	if most.Load() > 5<<20 {
		t.Errorf("a step was given %d bytes at once", most.Load())
	}
}
