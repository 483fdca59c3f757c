package batchagg_test

import (
	"testing"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestEachBatchIsAggregatedByItself(t *testing.T) {
	type total struct {
		Key string
		Sum int
	}
	h := tridenttest.New(t)
	h.Config.Parallelism = 3
	in, out := tridenttest.NewInput[string](h, 1), tridenttest.NewOutput[total]()
	topology := trident.New("counts")
	topology.Stream("keys", in.Source(), format.Text("key")).Shuffle().
		GroupBy("key").PartitionAggregate(ops.Count()).
		GroupBy("key").Aggregate(ops.Sum("count")).
		FirstN(9, "key", trident.Ascending).To("out", out.Sink())
	h.Start(topology)
	in.Feed("a", "b", "a", "a", "a")
	in.Feed("b", "b")
	operatortest.Equal(t, out.Rows(), []total{{"a", 4}, {"b", 1}, {"b", 2}})
}

func TestATaskWithoutRowsStillMakesItsRow(t *testing.T) {
	type tally struct{ Count, Sum int }
	h := tridenttest.New(t)
	h.Config.Parallelism = 5
	in, out := tridenttest.NewInput[string](h, 1), tridenttest.NewOutput[tally]()
	topology := trident.New("counts")
	topology.Stream("keys", in.Source(), format.Text("key")).
		PartitionAggregate(ops.Count().As("rows")).
		Aggregate(ops.Count(), ops.Sum("rows")).
		Each(ops.Where(func(all tally) bool { return all.Sum > 0 })).To("out", out.Sink())
	h.Start(topology)
	in.Feed("a")
	operatortest.Equal(t, out.Rows(), []tally{{Count: 5, Sum: 1}})
}
