package main

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// newest is the input as a table, in which each row replaces its user's last.
func (j *job) newest(name, key string) *trident.Table {
	return j.Table(name, file.Lines(j.in.path), format.JSON[event](), key)
}

var lastBytes = eachUser(lo.LastOrEmpty)

// eachPage adds up what a function makes of the last bytes of the users whose last row has each page.
func eachPage(f func(bytes []int) int) answer {
	return func(in *input) int {
		last := lo.Map(in.rowsOf, func(rows []int, _ int) int { return in.bytes[lo.LastOrEmpty(rows)] })
		return lo.SumBy(lo.Values(lo.GroupBy(last, func(bytes int) int { return bytes % 10_000 })), f)
	}
}

func ofChanges(name string, a ops.Aggregator, want func(bytes []int) int) operation {
	return operation{name: name, want: eachPage(want), build: func(j *job) reading {
		return sumOf(j.newest("users", "user").Changes().GroupBy("page").PersistentAggregate("pages", a.As("n")))
	}}
}

func topThree(bytes []int) int {
	return lo.Sum(slices.Sorted(slices.Values(bytes))[max(0, len(bytes)-3):])
}

func sumOfBytes(table *trident.Table) reading {
	return sumBy(table, func(row sized) float64 { return float64(row.Bytes) })
}

// pairsWithin counts the pairs of a user's rows of which the second is at most some time after the first, or is the first.
func pairsWithin(d time.Duration) answer {
	return func(in *input) int {
		return lo.SumBy(in.rowsOf, func(rows []int) (pairs int) {
			for i, row := range rows {
				end, _ := slices.BinarySearch(rows, row+int(d.Milliseconds())+1)
				pairs += end - i
			}
			return pairs
		})
	}
}

// selfJoin has each row on both sides.
func selfJoin(name, key string, want answer, options ...trident.JoinOption) operation {
	return operation{name: name, want: want, build: func(j *job) reading {
		events := j.timed()
		return lengthOf(events.Project(key, "bytes").Join("pairs", events.Project(key, "page"), trident.InnerJoin, append(options, trident.On(key, key))...))
	}}
}

var changing = []operation{
	{name: "Table", want: lastBytes, build: func(j *job) reading { return sumOfBytes(j.newest("users", "user")) }},
	ofChanges("Sum of changes", ops.Sum("bytes"), lo.Sum),
	ofChanges("Max of changes", ops.Max("bytes"), lo.Max),
	{name: "Function of changes", want: times(2, lastBytes), build: func(j *job) reading {
		doubles := j.newest("users", "user").Changes().Each(ops.Apply("bytes", "double", func(n int) int { return 2 * n }))
		return sumOf(doubles.PersistentAggregate("total", ops.Sum("double").As("n")))
	}},
	{name: "TopN of changes", want: eachPage(topThree), build: func(j *job) reading {
		return sumOfBytes(j.newest("users", "user").Changes().GroupBy("page").TopN("top", 3, "bytes"))
	}},
	{name: "TopN of each key's rows", want: eachUser(topThree), build: func(j *job) reading {
		return sumOfBytes(j.events().GroupBy("user").TopN("top", 3, "bytes"))
	}},
	{name: "Join of tables", want: allKeys, build: func(j *job) reading {
		users := j.newest("users", "user")
		pages := users.Changes().GroupBy("page").PersistentAggregate("pages", ops.Count())
		return lengthOf(users.Join("visits", pages, trident.InnerJoin, trident.On("page", "page")))
	}},
	selfJoin("Join of streams", "time", allRows),
	selfJoin("Join Within", "user", pairsWithin(joinWindow), trident.Within(0, joinWindow)),
	selfJoin("Join AsOf", "user", allRows, trident.AsOf()),
}
