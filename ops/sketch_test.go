package ops_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/axiomhq/hyperloglog"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

func accumulatorOf(a ops.Aggregator, in *batch.Batch) ops.Merger {
	return lo.Must(a.Bind(in.Schema())).NewAccumulator().(ops.Merger)
}

// inBatches adds values to one group in runs of random length. Between runs the state is
// stored and loaded, and a run is added directly or merged in as partial states.
func inBatches[T any](a ops.Aggregator, random *rand.Rand, values []T) []*batch.Column {
	acc, partial := accumulatorOf(a, batchOf(values[0])), accumulatorOf(a, batchOf(values[0]))
	acc.Init(1)
	for len(values) > 0 {
		n := 1 + random.IntN(len(values))>>random.IntN(4)
		run := batchOf(values[:n]...)
		values = values[n:]
		if random.IntN(2) == 0 {
			lo.Must0(acc.Add(make([]uint32, n), run))
		} else {
			parts := 1 + random.IntN(40)
			partial.Init(parts)
			lo.Must0(partial.Add(lo.Times(n, func(i int) uint32 { return uint32(i % parts) }), run))
			lo.Must0(acc.Merge(make([]uint32, parts), lo.Must(partial.State())))
		}
		if random.IntN(2) == 0 {
			lo.Must0(acc.Load(lo.Must(acc.State())))
		}
	}
	return lo.Must(acc.State())
}

// formatOneSketch returns the library's sketch of some values, and the state that format 1 made of it.
func formatOneSketch(values []int) (*hyperloglog.Sketch, []*batch.Column) {
	sketch := hyperloglog.NewNoSparse()
	for _, hash := range batch.Hash(nil, batch.EncodeRows(batchOf(values...).Columns(), len(values))) {
		sketch.InsertHash(hash)
	}
	return sketch, distinctState(lo.Must(sketch.AppendBinary([]byte{1})))
}

func distinctState(stored []byte) []*batch.Column {
	return []*batch.Column{batchOf(0).Column(0), batch.BytesColumn([][]byte{stored})}
}

func TestDistinctCountsAreThoseOfFormatOneInAnyBatches(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, n := range []int{3, 1024, 1025, 1500, 2900, 3100, 20_000, 250_000} {
		values := lo.RangeFrom(n, n)
		sketch, old := formatOneSketch(values)
		want := max(int64(sketch.Estimate()), 1025)
		if n <= 1024 {
			want = int64(n)
		}
		first := inBatches(ops.ApproxDistinct("v"), random, values)
		equal(t, first[0].Ints()[0], want)
		if size := len(first[1].Bytes(0)); size > min(1+8*n, 8300) {
			t.Errorf("the state of %d values has %d bytes", n, size)
		}
		again := inBatches(ops.ApproxDistinct("v"), random, append(values, values[:n/2]...))
		equal(t, again[1].Bytes(0), first[1].Bytes(0))
		if n <= 1024 {
			continue
		}
		acc := accumulatorOf(ops.ApproxDistinct("v"), batchOf(0))
		lo.Must0(acc.Load(old))
		loaded := lo.Must(acc.State())
		equal(t, loaded[0].Ints()[0], want)
		equal(t, loaded[1].Bytes(0), first[1].Bytes(0))
	}
}

// The sizes are those at which the state changes its form, and at which its smallest rank rises.
func TestDistinctStateIsTheSameAFewValuesAtATime(t *testing.T) {
	for _, n := range []int{1000, 1030, 2900, 3100, 250_000} {
		values := lo.Range(n)
		acc := accumulatorOf(ops.ApproxDistinct("v"), batchOf(0))
		acc.Init(1)
		lo.Must0(acc.Add(make([]uint32, n), batchOf(values...)))
		want := lo.Must(acc.State())

		acc.Init(1)
		got := lo.Must(acc.State())
		for _, few := range lo.Chunk(append(values, values[:500]...), 60) {
			lo.Must0(acc.Load(got))
			lo.Must0(acc.Add(make([]uint32, len(few)), batchOf(few...)))
			got = lo.Must(acc.State())
		}
		equal(t, got[0].Ints(), want[0].Ints())
		equal(t, got[1].Bytes(0), want[1].Bytes(0))
	}
}

func TestRareRanksOutliveThePackedForm(t *testing.T) {
	sketch, _ := formatOneSketch(lo.Range(10_000))
	for register := range uint64(3000) {
		sketch.InsertHash(register<<50 | 1<<(register%40)>>1)
	}
	acc := accumulatorOf(ops.ApproxDistinct("v"), batchOf(0))
	lo.Must0(acc.Load(distinctState(lo.Must(sketch.AppendBinary([]byte{1})))))
	packed := lo.Must(acc.State())
	lo.Must0(acc.Load(packed))
	again := lo.Must(acc.State())
	equal(t, again[0].Ints()[0], int64(sketch.Estimate()))
	equal(t, again[1].Bytes(0), packed[1].Bytes(0))
}

func TestMalformedDistinctCountsAreRefused(t *testing.T) {
	allEscaped := append([]byte{3, 0}, bytes.Repeat([]byte{0xff}, 8192)...)
	for _, stored := range [][]byte{{0, 1}, {1, 2}, {2, 0}, {2, 0x40, 0, 1}, {2, 0, 0, 52}, {3, 0}, allEscaped, {4}} {
		acc := accumulatorOf(ops.ApproxDistinct("v"), batchOf(0))
		err := acc.Load(distinctState(stored))
		if err == nil {
			_, err = acc.State()
		}
		if err == nil {
			t.Errorf("%.8x was taken", stored)
		}
	}
}

func TestQuantilesAreTheLibrarysInAnyBatches(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for _, n := range []int{1, 3, 255, 257, 30_000} {
		values := lo.Times(n, func(int) float64 { return math.Exp(4*random.NormFloat64()) * float64(random.IntN(5)-1) })
		sketch := lo.Must(ddsketch.NewDefaultDDSketch(0.01))
		for _, v := range values {
			lo.Must0(sketch.Add(v))
		}
		for _, q := range []float64{0, 0.1, 0.3, 0.99} {
			state := inBatches(ops.ApproxQuantile("v", q), random, values)
			equal(t, state[0].Floats()[0], lo.Must(sketch.GetValueAtQuantile(q)))
		}
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestSizeIsCloseToTheHeap(t *testing.T) {
	type row struct {
		Text   string
		Number float64
	}
	joined := ops.Reducer("joined", func(s *struct{ All string }, r row) { s.All += r.Text }, func(struct{ All string }) int { return 0 })
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		aggregator         ops.Aggregator
		groups, each, most int
	}{
		{ops.Count(), 30_000, 1, 16},
		{ops.Mean("number"), 30_000, 1, 32},
		{ops.Max("text"), 20_000, 1, 200},
		{ops.MaxBy("text", "number"), 20_000, 1, 400},
		{joined, 2000, 5, 700},
		{ops.ApproxDistinct("number"), 5000, 3, 100},
		{ops.ApproxDistinct("number"), 20, 3000, 17 << 10},
		{ops.ApproxQuantile("number", 0.5), 5000, 3, 100},
		{ops.ApproxQuantile("number", 0.5), 50, 1000, 8 << 10},
	} {
		bound := lo.Must(c.aggregator.Bind(batchOf(row{}).Schema()))
		before := liveHeap()
		acc := bound.NewAccumulator()
		acc.Init(c.groups)
		for _, rows := range lo.Chunk(lo.Range(c.groups*c.each), 1000) {
			groups := lo.Map(rows, func(i, _ int) uint32 { return uint32(i % c.groups) })
			in := batchOf(lo.Times(len(rows), func(int) row { return row{strings.Repeat("x", 100), math.Exp(2 * random.NormFloat64())} })...)
			lo.Must0(acc.Add(groups, in.Select(bound.Reads)))
		}
		heap := liveHeap() - before
		size := acc.(ops.Sizer).Size()
		if size < heap/2 || size > 2*heap || size > c.groups*c.most {
			t.Errorf("%s says that %d groups of %d rows take %d bytes, and the heap grew by %d", bound.Signature, c.groups, c.each, size, heap)
		}
		lo.Must(acc.State())
		equal(t, acc.(ops.Sizer).Size(), 0)
	}
}

// BenchmarkSketches does what a table does in a batch: it loads groups, adds a few rows to each, and stores them.
func BenchmarkSketches(b *testing.B) {
	const groups, added = 100, 5
	inTurn := func(n int) []uint32 { return lo.Times(n, func(i int) uint32 { return uint32(i % groups) }) }
	for _, a := range []ops.Aggregator{ops.ApproxDistinct("v"), ops.ApproxQuantile("v", 0.5)} {
		for _, seen := range []int{3, 500, 2000, 10_000} {
			b.Run(fmt.Sprint(a.Name, "/", seen), func(b *testing.B) {
				acc := accumulatorOf(a, batchOf(0))
				acc.Init(groups)
				lo.Must0(acc.Add(inTurn(groups*seen), batchOf(lo.Range(groups*seen)...)))
				state := lo.Must(acc.State())
				rows, in := inTurn(groups*added), batchOf(lo.RangeFrom(groups*seen, groups*added)...)
				b.ReportAllocs()
				for b.Loop() {
					lo.Must0(acc.Load(state))
					lo.Must0(acc.Add(rows, in))
					lo.Must(acc.State())
				}
			})
		}
	}
}
