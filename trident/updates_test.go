package trident_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

type stampedEvent struct {
	User, Page string
	Bytes      int64
	Time       time.Time
}

// changing has streams of tables' new values.
type changing struct {
	events                        *trident.Stream
	users, pairs, hours, best, by *trident.Stream
	closed                        *trident.Stream
}

func newChanging(topology *trident.Topology) changing {
	log := memlog.New("log", 1)
	for i := range 60 {
		at := time.Unix(int64(i)*200, 0).UTC().Format(time.RFC3339)
		log.Spread(fmt.Sprintf(`{"user":"u%d","page":"p%d","bytes":%d,"time":%q}`, i*i%7, i%3, i*37%50-20, at))
	}
	s := topology.Stream("events", log.Bounded(), format.JSON[stampedEvent]()).EventTime("time", 0)
	users := s.GroupBy("user").PersistentAggregate("users", ops.Count(), ops.Sum("bytes"), ops.Min("bytes"))
	hours := s.GroupBy("user").Window(ops.Tumbling(time.Hour)).PersistentAggregate("hours", ops.Count())
	type seen struct{ Seen int64 }
	_, processed := s.GroupBy("user").Process("seen", ops.Stateful(func(_ context.Context, key *ops.Key[seen, seen], _ struct{ Page string }) error {
		key.State.Seen++
		return nil
	}, nil))
	return changing{
		events: s, users: users.NewValues(), hours: hours.NewValues(), closed: hours.Closed(), by: processed.NewValues(),
		pairs: s.GroupBy("user", "page").PersistentAggregate("pairs", ops.Count()).NewValues(),
		best:  users.TopN("best", 2, "count").NewValues(),
	}
}

// An aggregateOf is a persistent aggregate that has yet to be built.
type aggregateOf struct {
	stream *trident.Stream
	keys   string
	ops.Aggregator
}

func (a aggregateOf) build(name string) *trident.Table {
	return a.stream.GroupBy(strings.Fields(a.keys)...).PersistentAggregate(name, a.As("result"))
}

type userCount struct {
	User  string
	Count int64
}

var (
	copyUserCount = ops.Row(func(_ context.Context, in userCount, emit func(userCount)) error {
		emit(in)
		return nil
	})
	parity = ops.Apply("count", "odd", func(n int64) bool { return n%2 == 1 })
)

func TestAggregatesOfNewValuesThatDependOnBatchingAreRefused(t *testing.T) {
	own := ops.Reducer("last", func(n *int64, in userCount) { *n += in.Count }, func(n int64) int64 { return n })
	cases := func(c changing) map[string]aggregateOf {
		return map[string]aggregateOf{
			"count":                   {c.users, "", ops.Count()},
			"count by the key":        {c.users, "user", ops.Count()},
			"sum":                     {c.users, "", ops.Sum("count")},
			"mean":                    {c.users, "user", ops.Mean("sum")},
			"quantile":                {c.users, "", ops.ApproxQuantile("count", 0.5)},
			"distinct values":         {c.users, "", ops.ApproxDistinct("count")},
			"first":                   {c.users, "user", ops.First("count")},
			"min of what rises":       {c.users, "user", ops.Min("count")},
			"max of what varies":      {c.users, "user", ops.Max("sum")},
			"max by what varies":      {c.users, "", ops.MaxBy("user", "sum")},
			"one's own":               {c.users, "user", own},
			"last by part of the key": {c.pairs, "user", ops.Last("count")},
			"last by a result":        {c.users, "user count", ops.Last("sum")},
			"by a function's result":  {c.users.Each(parity), "user odd", ops.Last("sum")},
			"after Map":               {c.users.Map(copyUserCount), "", ops.Sum("count")},
			"after a shuffle":         {c.users.Shuffle().Rename("count", "n").Project("n"), "", ops.Sum("n")},
			"after a merge":           {c.events.Project("user").Merge(c.users.Project("user")), "user", ops.Count()},
			"after a batch's sum":     {c.users.Aggregate(ops.Sum("count")), "", ops.Sum("sum")},
			"after a join":            {c.events.GroupBy("user").Join(c.users.GroupBy("user"), trident.InnerJoin), "", ops.Sum("count")},
			"after Distinct":          {c.users.GroupBy("user").Distinct("once", time.Hour), "", ops.Sum("count")},
			"last after Distinct":     {c.users.GroupBy("user").Distinct("first", time.Hour), "user", ops.Last("count")},
			"last of distinct sums":   {c.users.GroupBy("user", "sum").Distinct("sums", time.Hour), "user", ops.Last("sum")},
			"max of distinct counts":  {c.users.GroupBy("count").Distinct("counts", time.Hour), "user", ops.Max("count")},
			"windows":                 {c.hours, "window_start", ops.Sum("count")},
			"last of any window":      {c.hours, "user", ops.Last("count")},
			"a ranking":               {c.best, "rank", ops.Count()},
			"a ranking by its keys":   {c.best, "user", ops.Last("count")},
			"a Process":               {c.by, "", ops.Sum("seen")},
		}
	}
	for name := range cases(newChanging(trident.New("test"))) {
		t.Run(name, func(t *testing.T) {
			topology := trident.New("test")
			cases(newChanging(topology))[name].build("second")
			contains(t, topology.Err(), "updates_test.go", "would depend on the size of batches", "aggregate the original stream")
		})
	}

	topology := trident.New("test")
	s := topology.Stream("events", memlog.New("log", 1).Bounded(), format.JSON[event]())
	s.GroupBy("user").PersistentAggregate("users", ops.Count()).NewValues().PersistentAggregate("most", ops.Max("count"))
	s.Tombstones("user")
	contains(t, topology.Err(), "would depend on the size of batches")
}

func TestAggregatesOfNewValuesThatBuildAreTheSameForAnyBatching(t *testing.T) {
	results := func(batchRows int) map[string]string {
		topology := trident.New("test")
		c := newChanging(topology)
		upper := ops.Apply("user", "upper", strings.ToUpper)
		cases := map[string]aggregateOf{
			"original":   {c.events, "", ops.Count()},
			"closed":     {c.closed, "", ops.Sum("count")},
			"last":       {c.users, "user", ops.Last("sum")},
			"renamed":    {c.users.Rename("user", "name").Each(parity), "name", ops.Last("odd")},
			"derived":    {c.users.Each(upper), "upper user", ops.Last("sum")},
			"mapped":     {c.users.Map(copyUserCount), "user", ops.Last("count")},
			"reordered":  {c.pairs, "page user", ops.Last("count")},
			"window":     {c.hours, "user window_end", ops.Last("count")},
			"rank":       {c.best, "rank", ops.Last("user")},
			"process":    {c.by, "user", ops.Last("seen")},
			"max":        {c.pairs, "user", ops.Max("count")},
			"min":        {c.users, "", ops.Min("min")},
			"max-by":     {c.users, "", ops.MaxBy("user", "count")},
			"merged":     {c.users.Project("count").Merge(c.hours.Project("count")), "", ops.Max("count")},
			"keys":       {c.pairs, "page", ops.ApproxDistinct("user")},
			"once":       {c.pairs.GroupBy("user", "page").Distinct("seen-pairs", time.Hour), "page", ops.Count()},
			"new-counts": {c.users.GroupBy("user", "count").Distinct("seen-counts", time.Hour), "user", ops.Last("count")},
			"batch-best": {c.users.MaxBy("count"), "", ops.Max("count")},
		}
		for name, a := range cases {
			a.build("of-" + name)
		}
		job := run(t, topology, trident.Config{BatchRows: batchRows, Parallelism: 1})
		got := map[string]string{}
		for name := range cases {
			var lines []string
			for _, row := range getJSON[struct{ Rows []map[string]any }](t, job, "/api/tables/of-"+name).Rows {
				lines = append(lines, fmt.Sprint(row))
			}
			slices.Sort(lines)
			got[name] = strings.Join(lines, " ")
		}
		return got
	}
	whole := results(1000)
	equal(t, whole["original"], "map[result:60]")
	equal(t, whole["closed"], "map[result:60]")
	equal(t, whole["once"], "map[page:p0 result:4] map[page:p1 result:4] map[page:p2 result:4]")
	equal(t, results(4), whole)
}

// The check of aggregates does not look through a WindowJoin, and relies on this.
func TestNewValuesEnterNeitherSideOfAWindowJoin(t *testing.T) {
	for side := range 2 {
		topology := trident.New("test")
		c := newChanging(topology)
		users := c.events.Project("user")
		sides := []*trident.Stream{users, users}
		sides[side] = users.Merge(c.hours.Project("user"))
		sides[0].GroupBy("user").WindowJoin("joined", sides[1].GroupBy("user"), trident.InnerJoin, ops.Tumbling(time.Hour))
		contains(t, topology.Err(), "windows need rows with an event time")
	}
}
