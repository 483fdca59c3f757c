package changes_test

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/internal/multiset"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/testenv"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 20, "how many random pipelines to run")
)

func TestMain(m *testing.M) {
	testenv.Prepare()
	m.Run()
}

type record struct {
	ID   int64
	A, B *int64
}

// source is a table's input, and the rows that stand in it.
type source struct {
	input *tridenttest.Input[record]
	rows  map[int64]row
}

func (s *source) relation(t *trident.Topology, name string) relation {
	return relation{
		stream: t.Table(name, s.input.Source(), format.JSON[record](), "id").Changes().Project("a", "b"),
		rows:   func() []row { return slices.Collect(maps.Values(s.rows)) },
		does:   name,
	}
}

// change feeds some inserts, updates and deletes at once. A key may have several.
func (s *source) change(random *rand.Rand) {
	value := func(limit int64) number { return lo.Ternary(random.IntN(8) == 0, number{}, some(random.Int64N(limit))) }
	deletes := random.IntN(100)
	var records []tridenttest.Record
	for range 1 + random.IntN(20) {
		id := random.Int64N(24)
		next := tridenttest.Record{Partition: int(id % 2), Key: fmt.Append(nil, id)}
		if random.IntN(130) < deletes {
			delete(s.rows, id)
		} else {
			s.rows[id] = row{value(6), value(12)}
			next.Value = fmt.Appendf(nil, `{"id":%d,"a":%v,"b":%v}`, id, s.rows[id].a, s.rows[id].b)
		}
		records = append(records, next)
	}
	s.input.FeedRecords(records...)
}

// watched is a relation with a table that counts its rows.
type watched struct {
	relation
	counts *trident.Table
	*outputs
}

// outputs has the sinks of a relation's changes, and of those of the table that counts them.
type outputs struct {
	rows, counted *tridenttest.Output[delivered]
}

type counted struct {
	A, B  *int64
	Count int
}

type delivered struct {
	A, B    *int64
	Count   int
	Deleted bool `gale:"_deleted"`
}

func watch(r relation, name string, to *outputs) watched {
	w := watched{relation: r, outputs: to}
	w.counts = r.stream.GroupBy("a", "b").PersistentAggregate(name, ops.Count())
	w.counts.Changes().To(name+"-keyed", w.counted.Sink())
	r.stream.Each(ops.Apply("a", "count", func(*int64) int { return 1 })).To(name+"-rows", to.rows.Sink())
	return w
}

func (w watched) check(t *testing.T) {
	t.Helper()
	want := lo.CountValues(w.relation.rows())
	inTable, byKey, byRow := map[row]int{}, map[row]int{}, map[row]int{}
	counts, _, err := trident.Rows[counted](t.Context(), w.counts)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range counts {
		inTable[pair{c.A, c.B}.row()] = c.Count
	}
	for _, d := range w.counted.Rows() {
		byKey[pair{d.A, d.B}.row()] = lo.Ternary(d.Deleted, 0, d.Count)
	}
	for _, d := range w.outputs.rows.Rows() {
		byRow[pair{d.A, d.B}.row()] += lo.Ternary(d.Deleted, -1, 1)
	}
	isZero := func(_ row, n int) bool { return n == 0 }
	maps.DeleteFunc(byKey, isZero)
	maps.DeleteFunc(byRow, isZero)
	for where, got := range map[string]map[row]int{"table": inTable, "keyed sink": byKey, "sink of rows": byRow} {
		if !maps.Equal(got, want) {
			t.Fatalf("the %s of %s (-want +got):\n%s", where, w.does, cmp.Diff(printed(want), printed(got)))
		}
	}
}

func printed(counts map[row]int) map[string]int {
	return lo.MapKeys(counts, func(_ int, r row) string { return fmt.Sprint(r.a, " ", r.b) })
}

func set[T any](t *testing.T, limit *T, to T) {
	old := *limit
	*limit = to
	t.Cleanup(func() { *limit = old })
}

func tune(h *tridenttest.Harness, random *rand.Rand) {
	h.Config.Parallelism = 1 + random.IntN(3)
	h.Config.BatchRows = []int{0, 0, 7}[random.IntN(3)]
}

func eachSeed(t *testing.T, n uint64, test func(t *testing.T, random *rand.Rand)) {
	t.Helper()
	for seed := *firstSeed; seed < *firstSeed+n; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

// newHarness returns one with random tuning, and with limits that small inputs reach.
func newHarness(t *testing.T, random *rand.Rand) *tridenttest.Harness {
	t.Helper()
	set(t, &multiset.MaxInline, []int{1, 24, 60, 1000}[random.IntN(4)])
	set(t, &limits.SliceBytes, []int64{0, 64}[random.IntN(2)])
	set(t, &limits.RankingPage, []int{2, 64}[random.IntN(2)])
	set(t, &limits.SpillBytes, []int{0, 300}[random.IntN(2)])
	set(t, &limits.StepRows, []int{0, 3}[random.IntN(2)])
	h := tridenttest.New(t)
	h.Config.Logger = slog.New(slog.DiscardHandler)
	h.Config.SkipTrial = true
	tune(h, random)
	return h
}

// inspect stops the job, and opens its folder.
func inspect(t *testing.T, h *tridenttest.Harness) *trident.Stored {
	t.Helper()
	h.Stop()
	stored, err := trident.Inspect(h.Config.Dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stored.Close() })
	return stored
}

// pipeline is a random one, with its inputs and outputs. Each worker builds a topology of it.
type pipeline struct {
	seed    uint64
	sources [2]*source
	outputs []*outputs
}

func newPipeline(h *tridenttest.Harness, random *rand.Rand) *pipeline {
	p := &pipeline{seed: random.Uint64()}
	for i := range p.sources {
		p.sources[i] = &source{input: tridenttest.NewInput[record](h, 2), rows: map[int64]row{}}
	}
	for range 1 + random.IntN(4) {
		p.outputs = append(p.outputs, &outputs{rows: tridenttest.NewOutput[delivered](), counted: tridenttest.NewOutput[delivered]()})
	}
	return p
}

func (p *pipeline) build() (topology *trident.Topology, steps []watched) {
	topology = trident.New("random")
	relations := []relation{p.sources[0].relation(topology, "x"), p.sources[1].relation(topology, "y")}
	b := &builder{Rand: rand.New(rand.NewPCG(p.seed, 0))}
	for _, to := range p.outputs {
		next := b.step(relations[len(relations)-1], relations[b.IntN(len(relations))])
		relations = append(relations, next)
		steps = append(steps, watch(next, b.name(), to))
	}
	return topology, steps
}

func TestRandomPipelinesOfChangesAgreeWithBruteForce(t *testing.T) {
	eachSeed(t, *seeds, func(t *testing.T, random *rand.Rand) {
		h := newHarness(t, random)
		p := newPipeline(h, random)
		topology, steps := p.build()
		h.Start(topology)
		for range 14 {
			switch random.IntN(8) {
			case 0:
				tune(h, random)
				h.Crash()
			case 1: // so that both sides change in one batch
				h.Stop()
				p.sources[0].change(random)
				p.sources[1].change(random)
				h.Start(topology)
			default:
				p.sources[random.IntN(2)].change(random)
			}
			for _, step := range steps {
				step.check(t)
			}
		}
		if letters := h.DeadLetters(); len(letters) > 0 {
			t.Errorf("there are dead letters, such as %v", letters[0])
		}
		damage, err := inspect(t, h).Verify(t.Context())
		if err != nil || len(damage) > 0 {
			t.Errorf("the state does not verify: %v, %v", damage, err)
		}
	})
}
