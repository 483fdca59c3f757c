package trident_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/core/drpc"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// The first cases here have the inputs and results of Trident's own tests and manual.

type (
	count     struct{ Count int }
	wordCount struct {
		Word  string
		Count int
	}
)

// withLines returns a harness, and a topology with one stream of text.
func withLines(t *testing.T) (*tridenttest.Harness, *trident.Topology, *tridenttest.Input[string], *trident.Stream) {
	h, topology := tridenttest.New(t), trident.New("test")
	h.Config.Parallelism = 3
	in := tridenttest.NewInput[string](h, 1)
	return h, topology, in, topology.Stream("lines", in.Source(), format.Text("line"))
}

// withRows is withLines for a stream of structs.
func withRows[T any](t *testing.T, partitions int) (*tridenttest.Harness, *trident.Topology, *tridenttest.Input[T], *trident.Stream) {
	h, topology := tridenttest.New(t), trident.New("test")
	h.Config.Parallelism = 3
	in := tridenttest.NewInput[T](h, partitions)
	return h, topology, in, topology.Stream("rows", in.Source(), format.JSON[T]())
}

func capture[T any](s *trident.Stream, name string) *tridenttest.Output[T] {
	out := tridenttest.NewOutput[T]()
	s.To(name, out.Sink())
	return out
}

func TestWordCountWithDRPC(t *testing.T) {
	h, topology, in, lines := withLines(t)
	counts := lines.Each(ops.Split("line", "word")).GroupBy("word").PersistentAggregate("counts", ops.Count())
	topology.DRPC("words").Each(ops.Split("args", "word")).StateQuery(counts, "word").Aggregate(ops.Sum("count")).Return()
	topology.DRPC("all").StateQueryAll(counts.TopN("top", 2, "count")).FirstN(5, "rank", trident.Ascending).Project("word", "count").Return()
	topology.DRPC("lines").StateQuery(lines.PersistentAggregate("total", ops.Count())).Return()
	h.Start(topology)
	words := func(args string) int { return tridenttest.Call[struct{ Sum int }](h, "words", args)[0].Sum }

	in.Feed("hello the man said", "the")
	equal(t, []int{words("the"), words("hello")}, []int{2, 1})
	in.Feed("the man on the moon", "where are you")
	equal(t, []int{words("the"), words("man"), words("man where you the"), words("nobody man")}, []int{4, 2, 8, 2})
	equal(t, tridenttest.Call[count](h, "lines", ""), []count{{4}})

	h.Finish()
	equal(t, string(lo.Must(h.Job().Call(t.Context(), "all", ""))),
		fmt.Sprintf(`{"txid":%d,"rows":[{"word":"the","count":4},{"word":"man","count":2}]}`, h.Job().Stats().Txid))
	_, err := h.Job().Call(t.Context(), "word", "")
	equal(t, errors.Is(err, drpc.ErrUnknownFunction), true)
}

func TestDRPCCountsForksAndFailsOneCallAlone(t *testing.T) {
	h, topology, _, _ := withLines(t)
	split := func(function string) *trident.Stream { return topology.DRPC(function).Each(ops.Split("args", "word")) }
	split("count").Parallelism(2).Each(ops.Filter("word", func(w string) bool { return w != "boom" || w[9] == 0 })).Aggregate(ops.Count()).Return()
	words := split("fork")
	words.GroupBy("word").Aggregate(ops.Count()).Merge(words.GroupBy("word").Aggregate(ops.Count())).Return()
	h.Start(topology)

	equal(t, tridenttest.Call[wordCount](h, "fork", "the"), []wordCount{{"the", 1}, {"the", 1}})
	var callers sync.WaitGroup
	for args, want := range map[string]int{"the": 1, "": 0, "1 2 3 4 5 6 7 8": 8, "a boom": -1} {
		callers.Go(func() {
			for range 50 {
				got, _, err := trident.Call[count](t.Context(), h.Job(), "count", args)
				if want < 0 {
					contains(t, err, "function count", "index out of range")
				} else if err != nil || len(got) != 1 || got[0].Count != want {
					t.Errorf("%q: %v, %v", args, got, err)
				}
			}
		})
	}
	callers.Wait()
}

func TestEachAppendsAndMapReplaces(t *testing.T) {
	type abc struct{ A, B, C int }
	type abcd struct{ A, B, C, D int }
	type d struct{ D int }
	h, topology, in, s := withRows[abc](t, 1)
	upTo := ops.Row(func(_ context.Context, r struct{ B int }, emit func(d)) error {
		for i := range r.B {
			emit(d{i})
		}
		return nil
	})
	var peeked []int
	each, mapped := capture[abcd](s.Each(upTo), "each"), s.Map(upTo)
	capture[d](mapped.Global().Each(ops.Peek(func(r d) { peeked = append(peeked, r.D) })), "map")
	h.Start(topology)
	in.Feed(abc{1, 2, 3}, abc{4, 1, 6}, abc{3, 0, 8})
	equal(t, each.Rows(), []abcd{{1, 2, 3, 0}, {1, 2, 3, 1}, {4, 1, 6, 0}})
	equal(t, []any{mapped.Schema().Names(), peeked}, []any{[]string{"D"}, []int{0, 1, 0}})
}

func TestPartitionSum(t *testing.T) {
	type row struct{ Partition, B int }
	type sum struct{ Sum *int }
	h, topology, in, s := withRows[row](t, 1)
	h.Config.Parallelism = 16 // enough that the three partitions fall to three tasks
	sums := capture[sum](s.PartitionBy("partition").PartitionAggregate(ops.Sum("b")).Each(ops.Where(func(s sum) bool { return s.Sum != nil })), "sums")
	copies := capture[count](s.Broadcast().Parallelism(4).Aggregate(ops.Count()).Each(ops.Filter("count", func(n int) bool { return n > 0 })), "copies")
	least, most := capture[row](s.MinBy("b"), "least"), capture[row](s.MaxBy("partition"), "most")
	h.Start(topology)
	in.Feed(row{0, 1}, row{0, 2}, row{1, 3}, row{1, 8}, row{2, 1}, row{2, 9}, row{2, 10})
	equal(t, lo.Keyify(lo.Map(sums.Rows(), func(s sum, _ int) int { return *s.Sum })), lo.Keyify([]int{3, 11, 20}))
	equal(t, copies.Rows(), []count{{28}})
	equal(t, []any{least.Rows(), most.Rows()}, []any{[]row{{0, 1}}, []row{{2, 1}}})
}

func TestJoin(t *testing.T) {
	type row struct {
		K       int
		X, Y, Z *string
	}
	for kind, want := range map[trident.JoinKind]string{
		trident.InnerJoin: "1abp 1abq", trident.LeftJoin: "1abp 1abq 2cd-", trident.RightJoin: "1abp 1abq 3--r", trident.FullJoin: "1abp 1abq 2cd- 3--r",
	} {
		h, topology, in, s := withRows[row](t, 1)
		left := s.Each(ops.Filter("x", func(x *string) bool { return x != nil })).Project("x", "k", "y")
		right := s.Each(ops.Filter("z", func(z *string) bool { return z != nil })).Project("k", "z")
		joined := left.GroupBy("k").Join(right.GroupBy("k"), kind)
		out := capture[row](joined, "out")
		h.Start(topology)
		in.Feed(row{1, new("a"), new("b"), nil}, row{2, new("c"), new("d"), nil}, row{K: 1, Z: new("p")}, row{K: 1, Z: new("q")}, row{K: 3, Z: new("r")})
		equal(t, joined.Schema().Names(), []string{"k", "x", "y", "z"})
		equal(t, strings.Join(shown(lo.Map(out.Rows(), func(r row, _ int) string {
			return fmt.Sprint(r.K) + lo.FromPtrOr(r.X, "-") + lo.FromPtrOr(r.Y, "-") + lo.FromPtrOr(r.Z, "-")
		})), " "), want)
	}
}
