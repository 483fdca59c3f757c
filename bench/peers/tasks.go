package main

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/bench/peers/internal/workload"
)

// A task is a workload, and a way to measure engines on it.
type task struct {
	name, title string
	job         string
	input       input
	engines     []string
	// extras run only with -all, or when -engines names them.
	extras []string
	// sameLoad names a task whose input begins with the same keys.
	sameLoad string
	// writesTopic says that the result is in a topic.
	writesTopic bool
	measure     func(*bench, context.Context, task, engine, *result) error
}

const million = 1_000_000

// cores is every engine's parallelism.
var cores = runtime.NumCPU()

// tunedFlinks run beside flink-heap on jobs that count and sum.
var tunedFlinks = []string{"flink-heap-30s", "flink-combiner", "flink-combiner-30s"}

func tasks(scale float64) []task {
	scaled := func(name string, g workload.Generator, records int64) input {
		n := max(1, int64(float64(records)*scale)/int64(cores)) * int64(cores)
		return input{Generator: g, name: fmt.Sprintf("%s-%d-in-%d-v%d", name, n, cores, workload.Version), records: n}
	}
	// copied makes copies that start at least so many records apart.
	copied := func(in input, copies int, stagger int64) input {
		in.name += fmt.Sprintf("-%d-copies", copies)
		in.copies = copies
		in.stagger = (stagger + int64(cores) - 1) / int64(cores) * int64(cores)
		return in
	}
	visits := func(keys, records int64, skewed bool) input {
		keys = min(keys, max(1000, int64(float64(keys)*scale)))
		in := scaled(fmt.Sprint(lo.Ternary(skewed, "zipf-", "uniform-"), keys), workload.Visits{Keys: keys, Skewed: skewed}, records)
		in.keys = keys
		return in
	}
	copiedVisits := func(keys int64, copies int, skewed bool) input {
		in := visits(keys, 80*million, skewed)
		in = copied(in, copies, max(in.records/40, in.keys/int64(copies)+1))
		in.Generator = workload.Visits{Keys: in.keys, Skewed: skewed, Starts: int64(copies), Stagger: in.stagger}
		return in
	}
	windowed := func(name string, g workload.Generator, records int64) input {
		in := scaled(name, g, records)
		in.keys = 200_000 // two windows
		return in
	}
	rate := func(name, title, job string, in input, more ...string) task {
		return task{name: name, title: title, job: job, input: in, measure: (*bench).throughput,
			engines: append([]string{"gale", "flink-heap", "flink-rocksdb", "flink-sql", "streams", "trident"}, more...),
			extras:  []string{"flink-sql-rocksdb"}}
	}
	sum := func(name, title string, in input, sameLoad string, more ...string) task {
		t := rate(name, "Count and sum, "+title, "sum", in, slices.Concat(tunedFlinks, more)...)
		t.sameLoad, t.extras = sameLoad, append(t.extras, "streams-rocksdb")
		if slices.Contains(more, "streams-lean") {
			t.extras = append(t.extras, "trident-lean")
		}
		return t
	}
	files := func(name, title string, in input, measure func(*bench, context.Context, task, engine, *result) error, more ...string) task {
		return task{name: name, title: title, job: "sum", input: in, measure: measure, engines: append([]string{"gale"}, more...)}
	}
	words := scaled("words", workload.Words{}, 40*million)
	words = copied(words, 6, words.records/40)
	// Copies that were staggered would be apart in event time.
	yahoo := copied(windowed("yahoo", workload.Yahoo{}, 36*million), 8, 0)
	yahoo.keys *= int64(yahoo.copies)
	// A copy of an auction is no new auction, so Nexmark has only what fits in the page cache.
	const nexmarkRecords = 140 * million
	orders := scaled("orders", workload.Orders{}, 30*million)
	orders.keys = 120_000 // two windows
	return []task{
		rate("words", "Word count", "words", words, tunedFlinks...),
		{name: "core-words", title: "Word count with acking", job: "words", input: words, measure: (*bench).throughput,
			engines: []string{"gale-core", "storm-core"}},
		sum("sum-1k", "1,000 keys", copiedVisits(1000, 10, false), "", "gale-structs", "flink-heap-lean", "streams-lean"),
		sum("sum-1k-zipf", "1,000 keys, skewed", copiedVisits(1000, 10, true), ""),
		sum("sum-1m", "1 million keys", copiedVisits(million, 5, false), "",
			"flink-heap-lean", "flink-rocksdb-lean", "streams-lean", "streams-rocksdb-lean"),
		sum("sum-1m-zipf", "1 million keys, skewed", copiedVisits(million, 5, true), "sum-1m"),
		sum("sum-10m", "10 million keys", copiedVisits(10*million, 4, false), ""),
		sum("sum-10m-zipf", "10 million keys, skewed", copiedVisits(10*million, 4, true), "sum-10m"),
		rate("yahoo", "Yahoo", "yahoo", yahoo, tunedFlinks...),
		rate("q5", "Nexmark q5", "q5", windowed("nexmark", workload.HotItems{}, nexmarkRecords), "flink-heap-30s"),
		// Flink would reach the end of this topic before its second checkpoint of 30 s.
		rate("q8", "Nexmark q8", "q8", windowed("nexmark", workload.NewSellers{}, nexmarkRecords)),
		{name: "orders", title: "An ordinary topic", job: "orders", input: orders, measure: (*bench).throughput, writesTopic: true,
			engines: append([]string{"gale", "flink-heap"}, tunedFlinks...)},
		{name: "latency", title: "Latency", job: "sum", measure: (*bench).latency,
			input:   input{Generator: workload.Visits{Keys: 1000, Lanes: int64(cores)}},
			engines: []string{"gale", "bare", "flink-heap-10ms", "flink-heap-100ms", "streams-10ms", "streams-100ms", "trident-1ms"}},
		files("file-1k", "1,000 keys", visits(1000, 5*million, false), (*bench).wholeFile, "loop"),
		files("allocations", "Allocations", visits(1000, 5*million, false), (*bench).allocations),
		files("file-1m", "1 million keys", visits(million, 5*million, false), (*bench).wholeFile, "loop"),
		files("input-1x", "1 million keys, 2 million rows", visits(million, 2*million, false), (*bench).wholeFile),
		files("input-10x", "1 million keys, 20 million rows", visits(million, 20*million, false), (*bench).wholeFile),
		files("spill", "10 million keys in 128 MiB", visits(10*million, 12*million, false), (*bench).spill),
		files("restart", "Restart with 10 million keys", visits(10*million, 12*million, false), (*bench).restart),
	}
}

func taskNames() []string { return lo.Map(tasks(1), func(t task, _ int) string { return t.name }) }

// choose returns those of the names that match any of the comma-separated patterns.
func choose(patterns string, names []string) (chosen []string, _ error) {
	for pattern := range strings.SplitSeq(patterns, ",") {
		matches := lo.Filter(names, func(name string, _ int) bool {
			ok, _ := path.Match(strings.TrimSpace(pattern), name) // a bad pattern matches nothing
			return ok
		})
		if len(matches) == 0 {
			return nil, fmt.Errorf("%q matches none of: %s", pattern, strings.Join(names, " "))
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}
