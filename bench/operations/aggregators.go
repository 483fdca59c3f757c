package main

import (
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
)

type sized struct{ Bytes int }

func addBytes(sum *sized, row sized) { sum.Bytes += row.Bytes }
func bytesOf(sum sized) int          { return sum.Bytes }

func aggregating(name string, a ops.Aggregator, within float64, want func(bytes []int) int) operation {
	return operation{name: name, want: eachUser(want), within: within, build: func(j *job) reading {
		return sumOf(j.events().GroupBy("user").PersistentAggregate("results", a.As("n")))
	}}
}

var aggregators = []operation{
	aggregating("Sum", ops.Sum("bytes"), 0, lo.Sum),
	aggregating("Max", ops.Max("bytes"), 0, lo.Max),
	aggregating("Mean", ops.Mean("bytes"), 1e-4, lo.Mean),
	aggregating("Last", ops.Last("bytes"), 0, lo.LastOrEmpty),
	aggregating("MinBy", ops.MinBy("bytes", "time"), 0, lo.FirstOrEmpty),
	aggregating("Reducer", ops.Reducer("sum", addBytes, bytesOf), 0, lo.Sum),
	aggregating("Combiner", ops.Combiner("sum", addBytes, addBytes, bytesOf), 0, lo.Sum),
	aggregating("Where on an aggregator", ops.Count().Where(ops.Filter("bytes", isEven)), 0, func(bytes []int) int { return lo.CountBy(bytes, isEven) }),
	aggregating("CountDistinct", ops.CountDistinct("bytes"), 0, func(bytes []int) int { return len(lo.Uniq(bytes)) }),
	aggregating("ApproxDistinct", ops.ApproxDistinct("bytes"), 0.01, func(bytes []int) int { return len(lo.Uniq(bytes)) }),
	aggregating("ApproxQuantile", ops.ApproxQuantile("bytes", 1), 0.01, slices.Max),
	{name: "Collect", want: eachUser(func(bytes []int) int { return lo.Sum(lo.Slice(bytes, 0, 10)) }), build: func(j *job) reading {
		table := j.events().GroupBy("user").PersistentAggregate("results", ops.Collect("bytes", 10))
		return sumBy(table, func(row struct{ Collect []int }) float64 { return float64(lo.Sum(row.Collect)) })
	}},
}
