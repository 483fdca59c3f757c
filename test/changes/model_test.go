package changes_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// Every step of a random pipeline takes rows of two nullable numbers, a and b, and makes such rows again.

// pair is a row as the job has it.
type pair struct{ A, B *int64 }

// number is a nullable one that can be compared.
type number struct {
	n     int64
	valid bool
}

func some(n int64) number { return number{n, true} }

func numberOf(n *int64) number {
	if n == nil {
		return number{}
	}
	return some(*n)
}

func (n number) pointer() *int64 {
	if !n.valid {
		return nil
	}
	return &n.n
}

func (n number) String() string {
	if !n.valid {
		return "null"
	}
	return fmt.Sprint(n.n)
}

// row is a pair as the model has it.
type row struct{ a, b number }

func (p pair) row() row { return row{numberOf(p.A), numberOf(p.B)} }

func (r row) pair() pair { return pair{r.a.pointer(), r.b.pointer()} }

// relation is a change stream, and the brute force that gives the rows which stand in it.
type relation struct {
	stream *trident.Stream
	rows   func() []row
	does   string
}

// builder adds random steps to a topology.
type builder struct {
	*rand.Rand
	names int
}

func (b *builder) name() string {
	b.names++
	return fmt.Sprint("step", b.names)
}

// mapped gives a stream's rows the usual shape.
func mapped[T any](s *trident.Stream, f func(T) pair) *trident.Stream {
	return s.Map(ops.Row(func(_ context.Context, in T, emit func(pair)) error {
		emit(f(in))
		return nil
	}))
}

func (b *builder) step(in, other relation) relation {
	steps := []func() relation{
		func() relation { return filter(in) },
		func() relation { return repeat(in) },
		func() relation { return merge(in, other) },
		func() relation { return b.aggregate(in) },
		func() relation { return b.aggregate(in) },
		func() relation { return b.windows(in) },
		func() relation { return b.join(in, other) },
		func() relation { return b.join(in, other) },
		func() relation { return b.bestRows(in) },
		func() relation { return b.bestKeys(in) },
	}
	return steps[b.IntN(len(steps))]()
}

func keeps(r row) bool { return (r.a.n+r.b.n)%3 != 0 }

func filter(in relation) relation {
	return relation{
		stream: in.stream.Each(ops.Where(func(p pair) bool { return keeps(p.row()) })),
		rows:   func() []row { return lo.Filter(in.rows(), func(r row, _ int) bool { return keeps(r) }) },
		does:   "filter(" + in.does + ")",
	}
}

func repeats(r row) []row {
	return lo.Times(int(max(r.b.n, 0)%3), func(i int) row { return row{r.b, some(r.a.n + int64(i/2))} })
}

func repeat(in relation) relation {
	return relation{
		stream: in.stream.Map(ops.Row(func(_ context.Context, p pair, emit func(pair)) error {
			for _, r := range repeats(p.row()) {
				emit(r.pair())
			}
			return nil
		})),
		rows: func() []row { return lo.FlatMap(in.rows(), func(r row, _ int) []row { return repeats(r) }) },
		does: "repeat(" + in.does + ")",
	}
}

func merge(in, other relation) relation {
	return relation{
		stream: in.stream.Merge(other.stream),
		rows:   func() []row { return slices.Concat(in.rows(), other.rows()) },
		does:   "merge(" + in.does + ", " + other.does + ")",
	}
}

// aggregator is one of column b, and its result for some values that are not null among so many rows.
type aggregator struct {
	ops.Aggregator
	of func(values []int64, rows int) number
}

func unlessEmpty(f func([]int64) int64) func([]int64, int) number {
	return func(values []int64, _ int) number { return number{f(values), len(values) > 0} }
}

func isEven(n int64) bool { return n%2 == 0 }

func squares(sign int64) func(*int64, pair) {
	return func(sum *int64, p pair) { *sum += sign * p.row().b.n * p.row().b.n }
}

var evenB = ops.Filter("b", func(n *int64) bool { return n != nil && isEven(*n) })

var aggregators = []aggregator{
	{ops.Count(), func(_ []int64, rows int) number { return some(int64(rows)) }},
	{ops.Sum("b"), unlessEmpty(lo.Sum)},
	{ops.Min("b"), unlessEmpty(lo.Min)},
	{ops.Max("b"), unlessEmpty(lo.Max)},
	{ops.MaxBy("b", "b"), unlessEmpty(lo.Max)},
	{ops.CountDistinct("b"), func(values []int64, _ int) number { return some(int64(len(lo.Uniq(values)))) }},
	{ops.Count().Where(evenB), func(values []int64, _ int) number { return some(int64(lo.CountBy(values, isEven))) }},
	{ops.Min("b").Where(evenB), func(values []int64, rows int) number {
		return unlessEmpty(lo.Min)(slices.DeleteFunc(values, func(n int64) bool { return !isEven(n) }), rows)
	}},
	{ops.Reversible("squares", squares(1), squares(-1), func(sum int64) int64 { return sum % 50 }), func(values []int64, _ int) number {
		return some(lo.SumBy(values, func(n int64) int64 { return n * n }) % 50)
	}},
}

func (a aggregator) over(rows []row) number {
	return a.of(lo.FilterMap(rows, func(r row, _ int) (int64, bool) { return r.b.n, r.b.valid }), len(rows))
}

// byA returns a row for each value of a, with the result as its b.
func (a aggregator) byA(rows []row) []row {
	return lo.MapToSlice(lo.GroupBy(rows, func(r row) number { return r.a }), func(key number, group []row) row { return row{key, a.over(group)} })
}

type result struct{ A, Result *int64 }

func (b *builder) aggregate(in relation) relation {
	a := aggregators[b.IntN(len(aggregators))]
	table := in.stream.GroupBy("a").PersistentAggregate(b.name(), a.As("result"))
	return relation{
		stream: mapped(table.Changes(), func(r result) pair { return pair{r.A, r.Result} }),
		rows:   func() []row { return a.byA(in.rows()) },
		does:   a.Name + "(" + in.does + ")",
	}
}

// windows takes a as the time in seconds, and gives the start of each window in its place. It may keep only each window's best key.
func (b *builder) windows(in relation) relation {
	a := aggregators[b.IntN(len(aggregators))]
	size, ranks := int64(2+2*b.IntN(3)), b.IntN(2) == 0
	type timed struct {
		At  time.Time
		Odd bool
	}
	stream := in.stream.Each(ops.Row(func(_ context.Context, p pair, emit func(timed)) error {
		emit(timed{At: time.Unix(p.row().a.n, 0), Odd: !isEven(p.row().b.n)})
		return nil
	}))
	window := ops.Sliding(time.Duration(size)*time.Second, 2*time.Second)
	table := stream.EventTime("at", trident.NeverLate).GroupBy("odd").Window(window).PersistentAggregate(b.name(), a.As("result"))
	withTies := ranks && b.IntN(2) == 0
	if withTies {
		table = table.TopN(b.name(), 1, "result", trident.WithTies())
	} else if ranks {
		table = table.TopN(b.name(), 1, "result")
	}
	type windowed struct {
		Start  time.Time `gale:"window_start"`
		Result *int64
	}
	rows := func() (results []row) {
		byStart := map[int64][]row{}
		for _, r := range in.rows() {
			for start := r.a.n &^ 1; start > r.a.n-size; start -= 2 {
				byStart[start] = append(byStart[start], r)
			}
		}
		for start, rows := range byStart {
			byKey := lo.PartitionBy(rows, func(r row) bool { return isEven(r.b.n) })
			own := lo.Map(byKey, func(group []row, _ int) row { return row{some(start), a.over(group)} })
			if ranks {
				own = best(own, 1, true, withTies)
			}
			results = append(results, own...)
		}
		return results
	}
	return relation{
		stream: mapped(table.Changes(), func(w windowed) pair { return pair{new(w.Start.Unix()), w.Result} }),
		rows:   rows,
		does:   fmt.Sprintf("%s in %d s, ranked %t, ties %t (%s)", a.Name, size, ranks, withTies, in.does),
	}
}

var joinKinds = []trident.JoinKind{trident.InnerJoin, trident.LeftJoin, trident.RightJoin, trident.FullJoin}

func keepsLeft(kind trident.JoinKind) bool {
	return kind == trident.LeftJoin || kind == trident.FullJoin
}

func keepsRight(kind trident.JoinKind) bool {
	return kind == trident.RightJoin || kind == trident.FullJoin
}

// join matches by a, and makes rows of both sides' b. A row that is padded shows its key in that place, negated.
func (b *builder) join(left, right relation) relation {
	kind := joinKinds[b.IntN(4)]
	type joined struct{ A, B, C *int64 }
	show := func(key, l, r number) row { return row{cmp.Or(l, some(-key.n)), r} }
	stream := left.stream.Join(b.name(), right.stream.Rename("b", "c"), kind, trident.On("a", "a"))
	rows := func() (pairs []row) {
		lefts, rights := left.rows(), right.rows()
		matches := func(l, r row) bool { return l.a.valid && l.a == r.a }
		for _, l := range lefts {
			found := lo.Filter(rights, func(r row, _ int) bool { return matches(l, r) })
			if len(found) == 0 && keepsLeft(kind) {
				found = []row{{}}
			}
			for _, r := range found {
				pairs = append(pairs, show(l.a, l.b, r.b))
			}
		}
		for _, r := range rights {
			if keepsRight(kind) && !slices.ContainsFunc(lefts, func(l row) bool { return matches(l, r) }) {
				pairs = append(pairs, show(r.a, number{}, r.b))
			}
		}
		return pairs
	}
	return relation{
		stream: mapped(stream, func(j joined) pair { return show(numberOf(j.A), numberOf(j.B), numberOf(j.C)).pair() }),
		rows:   rows,
		does:   fmt.Sprintf("join %d (%s, %s)", kind, left.does, right.does),
	}
}

func compareNumbers(x, y number, descending bool) int {
	switch {
	case x.valid != y.valid:
		return lo.Ternary(x.valid, -1, 1)
	case descending:
		return cmp.Compare(y.n, x.n)
	default:
		return cmp.Compare(x.n, y.n)
	}
}

// best returns the first n rows by b, and then by a.
func best(rows []row, n int, descending, withTies bool) []row {
	rows = slices.SortedFunc(slices.Values(rows), func(x, y row) int {
		return cmp.Or(compareNumbers(x.b, y.b, descending), compareNumbers(x.a, y.a, false))
	})
	for withTies && n < len(rows) && rows[n].b == rows[n-1].b {
		n++
	}
	return rows[:min(n, len(rows))]
}

func (b *builder) rankOptions() (n int, descending, withTies bool, options []trident.RankOption) {
	withTies = b.IntN(2) == 0
	if withTies {
		options = append(options, trident.WithTies())
	}
	return 1 + b.IntN(5), b.IntN(2) == 0, withTies, options
}

type ranked struct {
	A, B *int64
	Rank int64
}

// withRanks folds each row's rank into its a.
func withRanks(rows []row) []row {
	return lo.Map(rows, func(r row, i int) row { return row{some(r.a.n + int64(i+1)), r.b} })
}

func (r ranked) pair() pair { return pair{new(numberOf(r.A).n + r.Rank), r.B} }

// bestRows ranks the rows of each a.
func (b *builder) bestRows(in relation) relation {
	n, descending, withTies, options := b.rankOptions()
	grouped := in.stream.GroupBy("a")
	rank := lo.Ternary(descending, grouped.TopN, grouped.BottomN)
	return relation{
		stream: mapped(rank(b.name(), n, "b", options...).Changes(), ranked.pair),
		rows: func() []row {
			groups := lo.PartitionBy(in.rows(), func(r row) number { return r.a })
			return lo.FlatMap(groups, func(group []row, _ int) []row { return withRanks(best(group, n, descending, withTies)) })
		},
		does: fmt.Sprintf("best %d rows, ties %t (%s)", n, withTies, in.does),
	}
}

// bestKeys ranks the values of a by an aggregate: all together, or among those that have the same count.
func (b *builder) bestKeys(in relation) relation {
	n, descending, withTies, options := b.rankOptions()
	a, perCount := aggregators[b.IntN(len(aggregators))], b.IntN(2) == 0
	if perCount {
		options = append(options, trident.Per("rows"))
	}
	table := in.stream.GroupBy("a").PersistentAggregate(b.name(), a.As("b"), ops.Count().As("rows"))
	rank := lo.Ternary(descending, table.TopN, table.BottomN)
	return relation{
		stream: mapped(rank(b.name(), n, "b", options...).Changes(), ranked.pair),
		rows: func() []row {
			rows := in.rows()
			counts := lo.CountValuesBy(rows, func(r row) number { return r.a })
			groups := lo.PartitionBy(a.byA(rows), func(r row) int { return lo.Ternary(perCount, counts[r.a], 0) })
			return lo.FlatMap(groups, func(group []row, _ int) []row { return withRanks(best(group, n, descending, withTies)) })
		},
		does: fmt.Sprintf("best %d keys by %s, per count %t, ties %t (%s)", n, a.Name, perCount, withTies, in.does),
	}
}
