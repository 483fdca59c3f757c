package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

var plainCount = operation{name: "Count", want: allRows, build: func(j *job) reading { return sumOf(count(j.events())) }}

func isEven(n int) bool { return n%2 == 0 }

type doubled struct{ Double int }

func calling(name string, f ops.Function, want answer) operation {
	return operation{name: name, want: want, build: func(j *job) reading { return sumOf(count(j.events().Each(f))) }}
}

var functions = []operation{
	calling("Filter", ops.Filter("bytes", isEven), rowsWith(isEven)),
	calling("Where", ops.Where(func(e event) bool { return e.Bytes%2 == 0 }), rowsWith(isEven)),
	calling("Apply", ops.Apply("bytes", "even", isEven), allRows),
	calling("Split", ops.Split("page", "word"), allRows),
	calling("Row", ops.Row(func(_ context.Context, row sized, emit func(doubled)) error {
		emit(doubled{2 * row.Bytes})
		return nil
	}), allRows),
	calling("Async", ops.Async(func(_ context.Context, row sized) (doubled, error) { return doubled{2 * row.Bytes}, nil }), allRows).beside(deadlines),
	{name: "Shuffle", want: allRows, build: func(j *job) reading { return sumOf(count(j.events().Shuffle())) }},
	{name: "Merge", want: times(2, allRows), build: func(j *job) reading {
		events := j.events()
		return sumOf(count(events.Merge(events)))
	}},
}

func windowed(j *job, w ops.Window) *trident.Table {
	return j.timed().GroupBy("user").Window(w).PersistentAggregate("windows", ops.Count().As("n"))
}

const (
	gap        = 2 * time.Second
	joinWindow = time.Second
)

var windows = []operation{
	{name: "Tumbling", want: allRows, build: func(j *job) reading { return sumOf(windowed(j, ops.Tumbling(time.Minute))) }},
	{name: "Days", want: allRows, build: func(j *job) reading { return sumOf(windowed(j, ops.Days("Europe/Berlin"))) }},
	{name: "Sliding", want: times(5, allRows), build: func(j *job) reading { return sumOf(windowed(j, ops.Sliding(5*time.Minute, time.Minute))) }},
	{name: "Closed", want: eachWindow(time.Minute, func(int) int { return 1 }), build: func(j *job) reading {
		return lengthOf(windowed(j, ops.Tumbling(time.Minute)).Keep(time.Minute).Closed())
	}},
	{name: "Session", want: sessions(gap), build: func(j *job) reading { return lengthOf(windowed(j, ops.Session(gap)).Keep(time.Minute).Closed()) }},
	{name: "WindowJoin", want: eachWindow(joinWindow, func(rows int) int { return rows * rows }), build: func(j *job) reading {
		events := j.timed()
		right := events.Project("user", "page").GroupBy("user")
		return lengthOf(events.Project("user", "bytes").GroupBy("user").WindowJoin("pairs", right, trident.InnerJoin, ops.Tumbling(joinWindow)))
	}},
}

type tally struct{ N int }

func addUp(_ context.Context, k *ops.Key[tally, tally], row sized) error {
	k.State.N += row.Bytes
	return nil
}

type alarm struct{ Due time.Time }

// putOffAlarm has a key's timer fire once it has been silent for the gap.
func putOffAlarm(_ context.Context, k *ops.Key[alarm, tally], _ sized) error {
	k.CancelTimer(k.State.Due)
	k.State.Due = k.Now().Add(gap)
	k.SetTimer(k.State.Due)
	return nil
}

func soundAlarm(_ context.Context, k *ops.Key[alarm, tally]) error {
	k.Emit(tally{1})
	return nil
}

func ranking(name string, n int) operation {
	top := func(in *input) int {
		counts := lo.Map(in.rowsOf, func(rows []int, _ int) int { return len(rows) })
		slices.Sort(counts)
		return lo.Sum(counts[max(0, len(counts)-n):])
	}
	return operation{name: name, want: top, build: func(j *job) reading { return sumOf(count(j.events()).TopN("top", n, "n")) }}
}

var errTooLarge = errors.New("it is too large")

func isSmall(bytes int) bool { return bytes <= 10_000 }

// rejectedLines returns the lines that become dead letters.
func rejectedLines(j *job) ([]byte, error) {
	var lines []byte
	for row, bytes := range j.in.bytes {
		if !isSmall(bytes) {
			lines = j.in.appendRow(lines, jsonLine, row)
		}
	}
	return lines, nil
}

var stateful = []operation{
	ranking("TopN of 10", 10),
	ranking("TopN of 100,000", 100_000),
	{name: "Expire", want: allRows, build: func(j *job) reading { return sumOf(count(j.events()).Expire(time.Hour)) }},
	{name: "Distinct", want: allKeys, build: func(j *job) reading { return lengthOf(j.events().GroupBy("user").Distinct("first", time.Hour)) }},
	{name: "Process", want: allBytes, build: func(j *job) reading {
		_, table := j.events().GroupBy("user").Process("sums", ops.Stateful(addUp, nil))
		return sumOf(table)
	}},
	{name: "Process with timers", want: sessions(gap), build: func(j *job) reading {
		alarms, _ := j.timed().GroupBy("user").Process("alarms", ops.Stateful(putOffAlarm, soundAlarm))
		return lengthOf(alarms)
	}},
	{name: "StateQuery", want: allRows, build: func(j *job) reading {
		events := j.events()
		return lengthOf(events.StateQuery(count(events), "user").Each(ops.Filter("n", func(n int) bool { return n > 0 })))
	}},
	{name: "Dead letters, 90%", want: rowsWith(isSmall), plain: writing(rejectedLines), build: func(j *job) reading {
		return sumOf(count(j.events().Each(ops.Row(func(_ context.Context, row sized, emit func(doubled)) error {
			if !isSmall(row.Bytes) {
				return ops.Reject(errTooLarge)
			}
			emit(doubled{2 * row.Bytes})
			return nil
		}))))
	}},
}
