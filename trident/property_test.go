package trident_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// For a long run: go test ./trident -run 'Random.*BruteForce|OneAnswer' -timeout 2h -seeds 2000 -seed 1000
var (
	seeds     = flag.Int("seeds", 8, "how many random pipelines to try; half as many for lookups, and on a cluster")
	firstSeed = flag.Uint64("seed", 0, "the first of their seeds")
)

// eachSeed runs a subtest, named by its seed, for one in share of the seeds that are asked for.
func eachSeed(t *testing.T, share int, f func(*testing.T, uint64)) {
	count := max(1, *seeds/share)
	if testing.Short() {
		count = max(1, count/2)
	}
	for _, seed := range lo.RangeFrom(*firstSeed, count) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { f(t, seed) })
	}
}

// failAtRandom fails one in so many steps of the commit protocol, three times at most.
func failAtRandom(t *testing.T, seed uint64, oneIn int) {
	var mu sync.Mutex
	faults, left := rand.New(rand.NewPCG(seed, 1)), 3
	watchSteps(t, func(step string, _ int) error {
		mu.Lock()
		defer mu.Unlock()
		if left == 0 || strings.HasPrefix(step, "state/") || faults.IntN(oneIn) > 0 {
			return nil
		}
		left--
		return errInjected
	})
}

// inbox is the far side of a Deliver. It keeps each id once, and notices an id that changes its row.
type inbox struct {
	mu   sync.Mutex
	rows map[string]string
}

func deliverTo[T any](t *testing.T, in *inbox, show func(T) string) coordinator.Sink {
	return trident.Deliver(func(_ context.Context, id string, row T) error {
		in.mu.Lock()
		defer in.mu.Unlock()
		if was, seen := in.rows[id]; seen && was != show(row) {
			t.Errorf("%s was %s and is now %s", id, was, show(row))
		}
		in.rows[id] = show(row)
		return nil
	})
}

type windowRow struct {
	Key             string
	Start           time.Time `gale:"window_start"`
	End             time.Time `gale:"window_end"`
	Count, Sum, Max int64
}

func (r windowRow) cell() cell {
	return cell{r.Key, r.Start.Unix(), r.End.Unix(), r.Count, r.Sum, r.Max}
}
func (r windowRow) show() string { return fmt.Sprint(r.cell()) }

func shown[T any](values []T) []string {
	return slices.Sorted(slices.Values(lo.Map(values, func(v T, _ int) string { return fmt.Sprint(v) })))
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

// trial is one random pipeline on random input. Building it again draws the same pipeline.
type trial struct {
	t     *testing.T
	seed  uint64
	facts []fact
	// logs has one or two sources, which take the facts' partitions in turn.
	logs    []*memlog.Log
	inboxes map[string]*inbox
	// checks compare the last pipeline that was built with the model.
	checks []func()
	// deadlines has the shape of each of that pipeline's steps that go by event time.
	deadlines map[string]shape
	// late and partlyLate are the counts that the model expects, and letters its dead letters.
	late, partlyLate int64
	letters          []string
}

func newTrial(t *testing.T, seed uint64) (*trial, *rand.Rand) {
	rng, tr := rand.New(rand.NewPCG(seed, 0)), &trial{t: t, seed: seed, inboxes: map[string]*inbox{}}
	partitions, keys := 1+rng.IntN(4), 1+rng.IntN(25)
	offsets := make([]int64, partitions)
	for i, now := 0, int64(-150); i < 500; i, now = i+1, now+rng.Int64N(3)+lo.Ternary(rng.IntN(90) == 0, int64(70), 0) {
		key := rng.IntN(keys)
		f := fact{Partition: key % partitions, Key: fmt.Sprint("k", key), T: now - rng.Int64N(12), V: rng.Int64N(41) - 20}
		if rng.IntN(25) == 0 { // to miss windows that have closed, or been dropped, long ago
			f.T -= rng.Int64N(200)
		}
		f.Offset = offsets[f.Partition]
		offsets[f.Partition]++
		tr.facts = append(tr.facts, f)
	}
	sources := min(partitions, 1+int(seed%2))
	for i := range sources {
		tr.logs = append(tr.logs, memlog.New(fmt.Sprint("facts", i), (partitions-i+sources-1)/sources))
	}
	return tr, rng
}

func (tr *trial) feed(facts []fact) {
	for _, f := range facts {
		tr.logs[f.Partition%len(tr.logs)].Append(f.Partition/len(tr.logs), f.json())
	}
}

func (f fact) json() string {
	return fmt.Sprintf(`{"key":%q,"time":%q,"v":%d}`, f.Key, time.Unix(f.T, 0).UTC().Format(time.RFC3339), f.V)
}

// expectLate accounts for the facts that reach the steps with deadlines.
func (tr *trial) expectLate(facts []fact) {
	for _, f := range lo.Uniq(facts) {
		late := false
		var missed []string
		for _, step := range slices.Sorted(maps.Keys(tr.deadlines)) {
			some, all := f.misses(tr.deadlines[step])
			late = late || some
			if all {
				missed = append(missed, step)
			}
		}
		if late {
			tr.late++
		}
		if len(missed) > 0 {
			log := fmt.Sprint("facts", f.Partition%len(tr.logs))
			tr.letters = append(tr.letters, fmt.Sprintf("%s %s/%d:%d %s %s", log, log, f.Partition/len(tr.logs), f.Offset, f.json(), strings.Join(missed, ", ")))
		} else if late {
			tr.partlyLate++
		}
	}
}

var stepSite = regexp.MustCompile(` at \w+\.go:\d+`)

func (tr *trial) checkAccounts(job *trident.Job) {
	letters := lo.Map(deadLetters(tr.t, job), func(l trident.DeadLetter, _ int) string {
		return fmt.Sprintf("%s %s:%d %s %s", l.Stream, l.Partition, l.Offset, l.Value, stepSite.ReplaceAllString(l.Step, ""))
	})
	equal(tr.t, shown(letters), shown(tr.letters))
	stats := job.Stats()
	equal(tr.t, []int64{stats.Late, stats.PartlyLate, stats.DeadLetters}, []int64{tr.late, tr.partlyLate, int64(len(tr.letters))})
}

func (tr *trial) inbox(name string, want []string) *inbox {
	if tr.inboxes[name] == nil {
		tr.inboxes[name] = &inbox{rows: map[string]string{}}
	}
	tr.check(name, want, func() []string { return shown(lo.Values(tr.inboxes[name].rows)) })
	return tr.inboxes[name]
}

func (tr *trial) check(name string, want []string, got func() []string) {
	tr.checks = append(tr.checks, func() {
		tr.t.Run(name, func(t *testing.T) { equal(t, got(), want) })
	})
}

func (tr *trial) windowRows(table *trident.Table) []cell {
	return lo.Map(rows[windowRow](tr.t, table), func(r windowRow, _ int) cell { return r.cell() })
}

func (tr *trial) build(source func(*memlog.Log) coordinator.Source, withRankings bool) *trident.Topology {
	type record struct {
		Key  string
		Time time.Time
		V    int64
	}
	type keyAndValue struct {
		Key string
		V   int64
	}
	rng, topology := rand.New(rand.NewPCG(tr.seed, 2)), trident.New("test")
	lateness := rng.Int64N(12)
	facts, reached := placed(tr.facts, lateness)
	tr.checks, tr.deadlines = nil, map[string]shape{}
	tr.late, tr.partlyLate, tr.letters = 0, 0, nil

	streams := lo.Map(tr.logs, func(log *memlog.Log, i int) *trident.Stream {
		return topology.Stream(fmt.Sprint("facts", i), source(log), format.JSON[record]()).EventTime("time", seconds(lateness), trident.IdleAfter(time.Hour))
	})
	s := streams[0]
	if len(streams) > 1 {
		s = s.Merge(streams[1])
	}
	if rng.IntN(4) == 0 {
		lateRows := streams[0].Late()
		if len(streams) > 1 {
			lateRows = lateRows.Merge(streams[1].Late())
		}
		var late []fact
		facts, late = lo.FilterReject(facts, onTime)
		tr.late = int64(len(late))
		lateRows.To("late", deliverTo(tr.t, tr.inbox("late", shown(lo.Map(late, func(f fact, _ int) int64 { return f.T }))),
			func(r record) string { return fmt.Sprint(r.Time.Unix()) }))
	}
	for step := range rng.IntN(5) {
		switch rng.IntN(11) {
		case 0:
			s = s.Each(ops.Filter("v", func(v int64) bool { return v%5 != 0 }))
			facts = lo.Filter(facts, func(f fact, _ int) bool { return f.V%5 != 0 })
		case 1:
			s = s.Shuffle()
		case 2:
			s = s.PartitionBy("v").Parallelism(3)
		case 3:
			s = s.BatchGlobal()
		case 4:
			s = s.GroupBy("key", "v").Distinct(fmt.Sprint("seen", step), time.Hour)
			facts = lo.UniqBy(facts, func(f fact) string { return fmt.Sprint(f.Key, " ", f.V) })
		case 5:
			s = s.Each(ops.Filter("v", func(v int64) bool { return v < 0 })).Merge(s.Each(ops.Filter("v", func(v int64) bool { return v >= 0 })))
		case 6:
			s = s.Project("v", "key")
		case 7:
			s = s.Map(ops.Row(func(_ context.Context, in keyAndValue, emit func(keyAndValue)) error {
				for range in.V & 3 {
					emit(in)
				}
				return nil
			}))
			facts = lo.FlatMap(facts, func(f fact, _ int) []fact { return slices.Repeat([]fact{f}, int(f.V&3)) })
		case 8:
			s = s.StateQuery(s.GroupBy("v").PersistentAggregate(fmt.Sprint("looked-up", step), ops.Count()), "v").Project("key", "v")
		case 9:
			s = s.StateQueryAll(s.PersistentAggregate(fmt.Sprint("one-row", step), ops.Count())).Project("key", "v")
		case 10:
			s = s.FirstN(1<<20, "key", trident.Ascending)
		}
	}
	aggregators := []ops.Aggregator{ops.Count(), ops.Sum("v"), ops.Max("v")}
	tr.plain(s, facts, aggregators, rng, withRankings)
	tr.windows(s, facts, aggregators, rng, reached, withRankings)
	tr.joinAndProcess(s, facts, rng)
	tr.expectLate(facts)
	return topology
}

func (tr *trial) plain(s *trident.Stream, facts []fact, aggregators []ops.Aggregator, rng *rand.Rand, withRankings bool) {
	type row struct {
		Key             string
		Count, Sum, Max int64
	}
	read := func(table *trident.Table) []cell {
		return lo.Map(rows[row](tr.t, table), func(r row, _ int) cell { return cell{r.Key, 0, 0, r.Count, r.Sum, r.Max} })
	}
	table, want, n := s.GroupBy("key").PersistentAggregate("plain", aggregators...), modelTable(facts), 1+rng.IntN(4)
	tr.check("plain", shown(want), func() []string { return shown(read(table)) })
	if withRankings {
		bottom := table.BottomN("plain-bottom", n, "sum")
		tr.check("plain-bottom", []string{fmt.Sprint(modelTop(want, n, func(c cell) int64 { return -c.Sum }))}, func() []string { return []string{fmt.Sprint(read(bottom))} })
	}
}

func (tr *trial) windows(s *trident.Stream, facts []fact, aggregators []ops.Aggregator, rng *rand.Rand, reached int64, withRankings bool) {
	w := shape{size: 1 + rng.Int64N(30)}
	window := ops.Session(seconds(w.size))
	if kind := rng.IntN(4); kind == 0 {
		w = shape{gap: w.size}
	} else {
		w.slide = lo.Ternary(kind == 1, w.size, 1+rng.Int64N(w.size))
		window = ops.Sliding(seconds(w.size), seconds(w.slide))
		if rng.IntN(3) == 0 { // an aggregator without a merge takes another path
			aggregators[0] = wrap(ops.Count(), func(inner ops.Accumulator) ops.Accumulator { return spy{inner, func([]uint32, *batch.Batch) {}} })
		}
	}
	table, all := s.GroupBy("key").Window(window).PersistentAggregate("windows", aggregators...), modelWindows(facts, w)
	tr.deadlines["PersistentAggregate(windows)"] = w
	kept := all
	if keep := rng.Int64N(200); keep > 0 && keep < 100 {
		table.Keep(seconds(keep))
		kept = lo.Filter(all, func(c cell, _ int) bool { return c.End > reached-keep })
	}
	tr.check("windows", shown(kept), func() []string { return shown(tr.windowRows(table)) })
	if rng.IntN(4) > 0 {
		table.Closed().To("closed", deliverTo(tr.t, tr.inbox("closed", shown(all)), windowRow.show))
		chained := table.Closed().GroupBy("key").Window(ops.Tumbling(time.Minute)).
			PersistentAggregate("chained", ops.Count(), ops.Sum("sum"), ops.Max("sum"))
		closed := lo.Map(all, func(c cell, _ int) fact { return fact{Key: c.Key, T: c.End - 1, V: c.Sum} })
		tr.check("chained", shown(modelWindows(closed, shape{size: 60, slide: 60})), func() []string { return shown(tr.windowRows(chained)) })
	}
	n, bySum := 1+rng.IntN(3), func(c cell) int64 { return c.Sum }
	if w.gap > 0 {
		return
	}
	table.TopN("top-closed", n, "sum").Closed().To("top", deliverTo(tr.t, tr.inbox("top-closed", shown(modelTop(all, n, bySum))), windowRow.show))
	if withRankings {
		top, want := table.TopN("top", n, "count"), modelTop(kept, n, func(c cell) int64 { return c.Count })
		tr.check("top", []string{fmt.Sprint(want)}, func() []string { return []string{fmt.Sprint(tr.windowRows(top))} })
	}
}

func (tr *trial) joinAndProcess(s *trident.Stream, facts []fact, rng *rand.Rand) {
	type pair struct {
		Key       string
		Start     time.Time `gale:"window_start"`
		Even, Odd *int64
	}
	side := func(name string, rest int64) *trident.Grouped {
		return s.Each(ops.Filter("v", func(v int64) bool { return v&1 == rest })).Project("key", "v").Rename("v", name).GroupBy("key")
	}
	orDash := func(v *int64) any { return lo.Ternary[any](v == nil, "-", lo.FromPtr(v)) }
	size, gap := 1+rng.Int64N(10), 1+rng.Int64N(20)
	tr.deadlines["WindowJoin(pairs)"], tr.deadlines["Process(bursts)"] = shape{size: size, slide: size}, shape{gap: gap}
	side("even", 0).WindowJoin("pairs", side("odd", 1), trident.FullJoin, ops.Tumbling(seconds(size))).
		To("pairs", deliverTo(tr.t, tr.inbox("pairs", shown(modelJoin(facts, size))), func(p pair) string {
			return fmt.Sprint(p.Key, " ", p.Start.Unix(), " ", orDash(p.Even), " ", orDash(p.Odd))
		}))

	type burst struct {
		Until time.Time
		Hash  int64
	}
	bursts, left := s.GroupBy("key").Process("bursts", ops.Stateful(
		func(_ context.Context, k *ops.Key[burst, burst], in struct{ V int64 }) error {
			k.CancelTimer(k.State.Until)
			k.State = burst{k.Now().Add(seconds(gap)), k.State.Hash*31 + in.V}
			k.SetTimer(k.State.Until)
			return nil
		},
		func(_ context.Context, k *ops.Key[burst, burst]) error {
			k.Emit(k.State)
			k.Clear()
			return nil
		}))
	type emitted struct {
		Key string
		burst
	}
	bursts.To("bursts", deliverTo(tr.t, tr.inbox("bursts", shown(modelBursts(facts, gap))), func(e emitted) string {
		return fmt.Sprint(e.Key, " ", e.Until.Unix(), " ", e.Hash)
	}))
	tr.check("bursts-left", nil, func() []string { return shown(rows[emitted](tr.t, left)) })
}

func TestRandomPipelinesAgreeWithBruteForce(t *testing.T) {
	eachSeed(t, 1, func(t *testing.T, seed uint64) {
		tr, rng := newTrial(t, seed)
		failAtRandom(t, seed, 300)
		dir := t.TempDir()
		config := func() trident.Config {
			return trident.Config{Dir: dir, Parallelism: 1 + rng.IntN(4), BatchRows: 10 + rng.IntN(150), Memory: []int64{0, 0, 20 << 10}[rng.IntN(3)]}
		}
		for i, part := range lo.Chunk(tr.facts, 110) {
			tr.feed(part)
			if i == 4 {
				break
			}
			// Rankings come and go, and most runs end in a crash, some way in.
			job := start(t, tr.build((*memlog.Log).Follow, rng.IntN(3) > 0), config())
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+rng.IntN(150))*time.Millisecond)
			if err := job.Sync(ctx); err != nil && ctx.Err() == nil {
				t.Fatal(err)
			}
			cancel()
			job.Abort()
			closeJob(t, job)
		}
		last := config()
		last.Finish = true
		job := run(t, tr.build((*memlog.Log).Bounded, true), last)
		tr.checkAccounts(job)
		for _, check := range tr.checks {
			check()
		}
		t.Logf("%d sources, %d batches, %d results checked", len(tr.logs), job.Stats().Txid, len(tr.checks))
	})
}
