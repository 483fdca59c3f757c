package trident_test

import (
	"context"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// This file uses only what the first release had. That release ran it to write testdata/format-1-catalog.json,
// so a change to the pipeline no longer matches the specimen.

type sale struct {
	User, Page string
	Bytes      int64
	Time, Seen time.Time
}

// pipelineChange names one difference from the usual pipeline, or none.
type pipelineChange string

// pick returns other if the change is the one named.
func pick[T any](change pipelineChange, name string, usual, other T) T {
	if string(change) == name {
		return other
	}
	return usual
}

func keeping[State, In any]() ops.Processor {
	return ops.Stateful(func(_ context.Context, k *ops.Key[State, struct{ N int }], _ In) error {
		k.Emit(struct{ N int }{1})
		return nil
	}, nil)
}

// everyOperator has a table of each kind, and one that is made from each kind of input.
func everyOperator(c pipelineChange) *trident.Topology {
	t := trident.New(pick(c, "job's name", "shop", "other"))
	source := func(name string) coordinator.Source {
		return memlog.New(name, 1).Append(0, `{"user":"a","page":"p","bytes":1,"time":"2026-01-01T00:00:00Z","seen":"2026-01-01T00:00:00Z"}`).Bounded()
	}
	clicks := t.Stream("clicks", source(pick(c, "stream's input", "a", "z")), format.JSON[sale]()).
		EventTime(pick(c, "time column", "time", "seen"), pick(c, "lateness", 5*time.Second, time.Minute))
	views := t.Stream("views", source("b"), format.JSON[sale]()).EventTime("time", 90*time.Second, trident.FollowClock())
	plain := t.Stream(pick(c, "stream's name", "plain", "renamed"), source("c"), format.JSON[sale]()).
		EventTime("time", pick(c, "no lateness", trident.NeverLate, time.Second))
	if c == "filter" {
		plain = plain.Each(ops.Filter("bytes", func(n int) bool { return n > 0 }))
	}
	count := func(s *trident.Stream, name string) { s.PersistentAggregate(name, ops.Count()) }

	aggregators := []ops.Aggregator{
		ops.Count().As(pick(c, "result's name", "n", "m")),
		ops.Mean("bytes"),
		pick(c, "aggregator", ops.Sum, ops.Max)("bytes"),
		ops.MinBy("page", "time"),
		pick(c, "reducer's result",
			ops.Reducer("own", func(*struct{ A, B int }, struct{ Bytes int }) {}, func(struct{ A, B int }) int { return 0 }),
			ops.Reducer("own", func(*struct{ A, B int }, struct{ Bytes int }) {}, func(struct{ A, B int }) string { return "" })),
	}
	totals := plain.GroupBy(pick(c, "key", "user", "page")).PersistentAggregate("totals", aggregators[:pick(c, "fewer aggregators", 5, 4)]...)
	pick(c, "ranking's order", totals.TopN, totals.BottomN)("best", pick(c, "ranking's size", 3, 4), pick(c, "ranking's column", "mean", "min_by"))
	totals.NewValues().GroupBy(pick(c, "key", "user", "page")).PersistentAggregate("newest", ops.Last("mean"))

	expiring := plain.GroupBy("user").PersistentAggregate("expiring", ops.Count(), ops.Mean("bytes"))
	if c != "expiry" {
		expiring.Expire(pick(c, "time to expire", time.Hour, time.Minute))
	}

	minutes := clicks.GroupBy("user").Window(ops.Tumbling(pick(c, "window's size", time.Minute, time.Hour))).
		PersistentAggregate("minutes", ops.Count()).Keep(pick(c, "keep", time.Hour, 2*time.Hour))
	minutes.TopN("busiest", 2, "count")
	count(minutes.Closed(), "closed")
	sliding := plain.Window(ops.Sliding(time.Hour, pick(c, "window's slide", 90*time.Second, time.Minute))).PersistentAggregate("sliding", ops.Count())
	if c == "closed windows" {
		sliding.Closed().To("hours", trident.Deliver(func(context.Context, string, struct{ Count int }) error { return nil }))
	}
	views.GroupBy("user").Window(pick(c, "kind of window", ops.Session, ops.Tumbling)(time.Minute)).PersistentAggregate("sessions", ops.Count())

	if c == "kind of operator" {
		plain.GroupBy("user").PersistentAggregate("once", ops.Count())
	} else {
		count(plain.GroupBy(pick(c, "key of distinct", "user", "page")).Distinct("once", pick(c, "time to remember", time.Hour, time.Minute)), "firsts")
	}

	type page struct{ Page string }
	emitted, _ := plain.GroupBy("user").Process("untimed", pick(c, "process's state", keeping[tally, page](), keeping[page, page]()))
	count(emitted, "emitted")
	clicks.GroupBy("user").Process("timed", pick(c, "waiting rows", keeping[tally, page](), keeping[tally, struct{ Bytes int }]()))

	// Format 1 printed these names without quotes.
	odd := views.Rename("page", pick(c, "odd name", "start time, local (x)", "start time, local (y)"))
	joined := clicks.Project("user", pick(c, "join's columns", "bytes", "seen")).GroupBy("user").
		WindowJoin("pairs", odd.Project("user", "start time, local "+pick(c, "odd name", "(x)", "(y)")).GroupBy("user"),
			pick(c, "kind of join", trident.InnerJoin, trident.FullJoin), ops.Tumbling(pick(c, "join's window", time.Minute, time.Hour)))
	count(joined, "joined")
	count(plain.Rename("user", "paid by (a int, b)").GroupBy("paid by (a int, b)").Aggregate(ops.Count()), "oddly")

	perBatch := plain.GroupBy(pick(c, "batch aggregate's key", "user", "page")).Aggregate(ops.MaxBy("page", "time"), pick(c, "batch aggregator", ops.Sum, ops.Max)("bytes"))
	count(perBatch.GroupBy("max_by").Join(plain.Project("page").GroupBy("page"), trident.InnerJoin), "batched")
	count(clicks.Merge(pick(c, "merged input", views.Late(), views), plain), "merged")

	if c == "new table" {
		count(plain, "added")
	}
	if c != "table left out" {
		count(views, "optional")
	}
	return t
}

type tally struct {
	Total int
	Since time.Time
}
