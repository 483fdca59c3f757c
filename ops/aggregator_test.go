package ops_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

// aggregate takes the rows by the longest way: half are added, stored and loaded
// again, and the other half are added elsewhere and merged in, if there is a merge.
func aggregate(a ops.Aggregator, n int, groups []uint32, in *batch.Batch) *batch.Column {
	bound := lo.Must(a.Bind(in.Schema()))
	add := func(from, to int) []*batch.Column {
		acc := bound.NewAccumulator()
		acc.Init(n)
		lo.Must0(acc.Add(groups[from:to], in.Select(bound.Reads).Gather(lo.RangeFrom(int32(from), to-from))))
		return lo.Must(acc.State())
	}
	acc, half := bound.NewAccumulator(), in.Len()/2
	lo.Must0(acc.Load(add(0, half)))
	if merger, ok := acc.(ops.Merger); ok {
		lo.Must0(merger.Merge(lo.RangeFrom(uint32(0), n), add(half, in.Len())))
	} else {
		lo.Must0(acc.Add(groups[half:], in.Select(bound.Reads).Gather(lo.RangeFrom(int32(half), in.Len()-half))))
	}
	return lo.Must(acc.State())[0]
}

func one[T any](a ops.Aggregator, values ...T) *batch.Column {
	return aggregate(a, 1, make([]uint32, len(values)), batchOf(values...))
}

func TestAggregatorsAgreeWithBigArithmetic(t *testing.T) {
	const n = 40
	rng := rand.New(rand.NewPCG(1, 2))
	var groups []uint32
	var values []*int64
	counts, sums := make([]int64, n), make([]*big.Int, n)
	mins, maxes := make([]*int64, n), make([]*int64, n)
	for range 300 {
		g, v := rng.IntN(n-1), new([]int64{math.MaxInt64, math.MinInt64, rng.Int64N(100) - 50}[rng.IntN(3)])
		if g%7 == 0 || rng.IntN(5) == 0 {
			v = nil
		}
		groups, values = append(groups, uint32(g)), append(values, v)
		counts[g]++
		if v == nil {
			continue
		}
		if sums[g] == nil {
			sums[g], mins[g], maxes[g] = new(big.Int), v, v
		}
		sums[g].Add(sums[g], big.NewInt(*v))
		mins[g], maxes[g] = new(min(*mins[g], *v)), new(max(*maxes[g], *v))
	}
	in := batchOf(values...)
	equal(t, valuesOf[int64](aggregate(ops.Count(), n, groups, in)), counts)
	equal(t, valuesOf[*int64](aggregate(ops.Min("v"), n, groups, in)), mins)
	equal(t, valuesOf[*int64](aggregate(ops.Max("v"), n, groups, in)), maxes)
	for g, sum := range valuesOf[*batch.Decimal](aggregate(ops.Sum("v"), n, groups, in)) {
		if (sum == nil) != (sums[g] == nil) || sum != nil && sum.String() != sums[g].String() {
			t.Errorf("group %d: sum %v, want %v", g, sum, sums[g])
		}
	}
}

func TestEveryKind(t *testing.T) {
	cents := func(n int64) batch.Decimal { return batch.NewDecimal(n, 2) }
	isDecimal := func(c *batch.Column, want string) {
		t.Helper()
		equal(t, valuesOf[batch.Decimal](c)[0].Cmp(lo.Must(batch.ParseDecimal(want))), 0)
	}
	isDecimal(one(ops.Sum("v"), cents(10), cents(20)), "0.3")
	isDecimal(one[uint64](ops.Sum("v"), math.MaxUint64, 1), "18446744073709551616")
	isDecimal(one(ops.Min("v"), cents(10), cents(-20), cents(5)), "-0.2")
	equal(t, valuesOf[float64](one(ops.Sum("v"), 0.5, 0.25, 1)), []float64{1.75})
	equal(t, valuesOf[float64](one(ops.Max("v"), math.NaN(), -1, math.NaN())), []float64{-1})
	equal(t, valuesOf[uint64](one[uint64](ops.Max("v"), 1, math.MaxUint64)), []uint64{math.MaxUint64})
	equal(t, valuesOf[string](one(ops.Min("v"), new("b"), nil, new("a"), new("c"))), []string{"a"})
	equal(t, valuesOf[[]byte](one(ops.Max("v"), []byte{1}, []byte{0xff})), [][]byte{{0xff}})
	equal(t, valuesOf[bool](one(ops.Max("v"), false, true, false)), []bool{true})
	equal(t, valuesOf[time.Time](one(ops.Min("v"), time.Unix(5, 0), time.Unix(-5, 0))), []time.Time{time.Unix(-5, 0)})
}

func TestSumRefusesExtremeRowsAndNeverWraps(t *testing.T) {
	huge := batch.DecimalOf(decimal128.New(1<<62, 0), batch.DefaultScale)
	in := batchOf(batch.NewDecimal(math.MinInt64, 0), huge, huge)
	sum := lo.Must(ops.Sum("v").Bind(in.Schema()))
	equal(t, rejectedRows(ops.Output{Rejected: sum.Check(in)}), []int{1, 2})

	acc := sum.NewAccumulator()
	acc.Init(1)
	if err := acc.Add([]uint32{0, 0}, batchOf(huge, huge)); err == nil {
		t.Error("the sum wrapped")
	}
}

func TestSumOfTextIsRefused(t *testing.T) {
	if _, err := ops.Sum("v").Bind(batchOf("").Schema()); err == nil || !strings.Contains(err.Error(), "of type string") {
		t.Errorf("got %v", err)
	}
}

func TestMeanFirstLastAndBy(t *testing.T) {
	equal(t, valuesOf[float64](one(ops.Mean("v"), new(math.MaxInt64), nil, new(math.MaxInt64))), []float64{math.MaxInt64})
	equal(t, valuesOf[float64](one(ops.Mean("v"), batch.NewDecimal(1, 1), batch.NewDecimal(2, 1), batch.NewDecimal(12, 1))), []float64{0.5})
	equal(t, valuesOf[*float64](one[*int](ops.Mean("v"), nil, nil)), []*float64{nil})
	values := []*string{nil, new("b"), new("c"), new("a"), nil}
	equal(t, valuesOf[string](one(ops.First("v"), values...)), []string{"b"})
	equal(t, valuesOf[string](one(ops.Last("v"), values...)), []string{"a"})

	type visit struct {
		Page *string
		At   *int
	}
	visits := []visit{{new("z"), new(1)}, {nil, new(0)}, {new("m"), new(9)}, {new("y"), new(1)}, {new("a"), nil}, {new("b"), new(5)}}
	equal(t, valuesOf[string](one(ops.MinBy("page", "at"), visits...)), []string{"y"})
	equal(t, valuesOf[string](one(ops.MaxBy("page", "at"), visits...)), []string{"m"})
	equal(t, valuesOf[*string](one(ops.MaxBy("page", "at"), visit{}, visit{})), []*string{nil})
}

func TestSketchesAreCloseAndIgnoreOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{2, 1024, 1500, 2100, 100_000} {
		values := slices.Concat(lo.RangeFrom(1, n), lo.RangeFrom(1, n))
		var distinct, p90 []float64
		for range 3 {
			distinct = append(distinct, valuesOf[float64](one(ops.ApproxDistinct("v"), values...))[0])
			p90 = append(p90, valuesOf[float64](one(ops.ApproxQuantile("v", 0.9), values...))[0])
			rng.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
		}
		if len(lo.Uniq(distinct)) != 1 || math.Abs(distinct[0]/float64(n)-1) > lo.Ternary(n <= 1024, 0, 0.03) {
			t.Errorf("%d distinct values were counted as %v", n, distinct)
		}
		slices.Sort(values)
		if want := float64(values[(len(values)-1)*9/10]); len(lo.Uniq(p90)) != 1 || math.Abs(p90[0]/want-1) > 0.0101 {
			t.Errorf("the 90th percentile is %v, and came out as %v", want, p90)
		}
	}
	in := batchOf(1, math.NaN(), math.Inf(-1))
	equal(t, rejectedRows(ops.Output{Rejected: lo.Must(ops.ApproxQuantile("v", 0.5).Bind(in.Schema())).Check(in)}), []int{1, 2})
	if _, err := ops.ApproxQuantile("v", 99).Bind(in.Schema()); err == nil {
		t.Error("the quantile 99 was taken")
	}
}

func TestOwnAggregators(t *testing.T) {
	type row struct{ V int }
	type weights struct{ Sum, N int }
	digits := ops.Reducer("digits", func(s *int, r row) { *s = *s*10 + 12/r.V }, func(s int) string { return strings.Repeat("x", s%10) + "!" })
	equal(t, valuesOf[string](one(digits, 12, 6, 4)), []string{"xxx!"})
	in := batchOf(new(1), new(0), nil)
	equal(t, rejectedRows(ops.Output{Rejected: lo.Must(digits.Bind(in.Schema())).Check(in)}), []int{1, 2})

	squares := ops.Combiner("squares",
		func(s *weights, r row) { s.Sum, s.N = s.Sum+r.V*r.V, s.N+1 },
		func(s *weights, from weights) { s.Sum, s.N = s.Sum+from.Sum, s.N+from.N },
		func(s weights) float64 { return float64(s.Sum) / float64(s.N) })
	equal(t, valuesOf[float64](one(squares, 1, 2, 3, 4)), []float64{7.5})
}

func TestAZeroTimeInAStateIsStoredAndLoaded(t *testing.T) {
	type row struct{ V int }
	type state struct {
		N     int
		Unset time.Time
	}
	add := func(s *state, _ row) { s.N++ }
	result := func(s state) int { return lo.Ternary(s.Unset.IsZero(), s.N, -1) }
	equal(t, valuesOf[int](one(ops.Reducer("n", add, result), 1, 2, 3)), []int{3})
	equal(t, valuesOf[int](one(ops.Combiner("n", add, func(s *state, from state) { s.N += from.N }, result), 1, 2, 3)), []int{3})
}
