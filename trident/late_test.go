package trident_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestRowBehindTheWatermarkCountsWhereItStillCan(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 1)
	s.EventTime("time", 30*time.Second)
	days := windowed(s, ops.Tumbling(24*time.Hour))
	always := s.PersistentAggregate("always", ops.Count(), ops.Sum("v"))
	sent := capture[timed](s, "sent")
	h.Start(topology)
	in.Feed(at("a", 600, 480)...)
	in.Feed(at("a", 481)...)

	equal(t, cells(tridenttest.Rows[windowRow](h, days)), []cell{{"a", 0, 86_400, 3, 1561, 600}})
	equal(t, tridenttest.Rows[total](h, always), []total{{3, 1561}})
	equal(t, lo.Map(sent.Rows(), func(r timed, _ int) int64 { return r.V }), []int64{600, 480, 481})
	equal(t, []int64{h.Job().Stats().Late, h.Job().Stats().DeadLetters}, []int64{0, 0})
}

func TestLateRowMakesOneLetterThatNamesEachStepThatMissedIt(t *testing.T) {
	type post struct {
		Time time.Time
		Text string
	}
	type none struct{ Set bool }
	h, topology, in, s := withRows[post](t, 1)
	words := s.EventTime("time", 0).Shuffle().Each(ops.Split("text", "word")).PartitionBy("word")
	count := func(s *trident.Stream, name string, w ops.Window) *trident.Table {
		return s.Window(w).PersistentAggregate(name, ops.Count())
	}
	count(words, "minutes", ops.Tumbling(time.Minute))
	count(words, "visits", ops.Session(time.Hour))
	hours := count(words, "hours", ops.Tumbling(time.Hour))
	count(words.Each(ops.Filter("word", func(w string) bool { return w == "rare" })), "filtered", ops.Tumbling(time.Minute))
	words.GroupBy("word").Process("seen", ops.Stateful(func(context.Context, *ops.Key[none, none], struct{ Word string }) error { return nil }, nil))
	h.Start(topology)
	const late = `{"time":"1970-01-01T00:08:00Z","text":"one two three"}`
	in.FeedRaw(0, `{"time":"1970-01-01T00:10:00Z","text":"rare"}`, late)

	letters := h.DeadLetters()
	equal(t, len(letters), 1)
	l := letters[0]
	equal(t, stepSite.ReplaceAllString(l.Step, ""), "PersistentAggregate(minutes), PersistentAggregate(visits), Process(seen)")
	equal(t, []any{l.Stream, l.Partition, l.Offset, string(l.Value)}, []any{"rows", "input1/0", int64(1), late})
	contains(t, l.Cause, "late", "00:08:00Z", "00:10:00Z")
	equal(t, h.Job().Stats().Late, 1)
	equal(t, tridenttest.Rows[struct{ Count int }](h, hours), []struct{ Count int }{{4}})
}

func TestRowThatAFilterDropsIsNotLate(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 1)
	windowed(s.EventTime("time", 0).Shuffle().Each(ops.Filter("key", func(key string) bool { return key == "a" })), ops.Tumbling(time.Minute))
	h.Start(topology)
	in.Feed(slices.Concat(at("a", 600), at("b", 1))...)
	equal(t, []int64{h.Job().Stats().Late, h.Job().Stats().DeadLetters}, []int64{0, 0})
}

// The second and third rows share a pane, and have different limits.
func TestLateRowsJoinOnlyTheSlidingWindowsThatAreOpen(t *testing.T) {
	type row struct {
		Start      time.Time `gale:"window_start"`
		Sum, Count int64
	}
	for _, last := range []ops.Aggregator{ops.Max("v"), ops.Last("v")} {
		for _, batchRows := range []int{1, 100} {
			log := memlog.New("a", 1).Append(0, stamped("a", 110, 101, 120, 102, 130, 103)...)
			topology := trident.New("test")
			table := topology.Stream("rows", log.Bounded(), format.JSON[timed]()).EventTime("time", 0).
				GroupBy("key").Window(ops.Sliding(30*time.Second, 10*time.Second)).PersistentAggregate("windows", ops.Sum("v"), ops.Count(), last)
			closed := capture[row](table.Closed(), "closed")
			job := run(t, topology, trident.Config{BatchRows: batchRows, Parallelism: 3})
			got := lo.Map(closed.Rows(), func(r row, _ int) string { return fmt.Sprint(r.Start.Unix(), r.Count, r.Sum) })
			equal(t, got, []string{"90 2 211", "100 4 433", "110 3 360", "120 2 250", "130 1 130"})
			equal(t, []int64{job.Stats().Late, job.Stats().DeadLetters}, []int64{3, 1})
		}
	}
}

func TestLateRowBringsNoDroppedWindowBack(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 1)
	table := windowed(s.EventTime("time", 0), ops.Sliding(100*time.Second, 50*time.Second)).Keep(time.Second)
	closed := capture[windowRow](table.Closed(), "closed")
	h.Start(topology)
	in.Feed(slices.Concat(at("a", 60), at("b", 120))...)
	table.Keep(time.Hour)
	h.Crash()
	in.Feed(at("a", 70)...)
	equal(t, cells(tridenttest.Rows[windowRow](h, table))[0], cell{"a", 50, 150, 2, 130, 70})
	equal(t, len(tridenttest.Rows[windowRow](h, table)), 3)
	in.Feed(at("b", 150)...)
	equal(t, cells(closed.Rows()), []cell{{"a", 0, 100, 1, 60, 60}, {"a", 50, 150, 2, 130, 70}, {"b", 50, 150, 1, 120, 120}})
}

func TestLateSplitsTheStreamAtTheSource(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 1)
	late := capture[timed](s.EventTime("time", 30*time.Second).Late(), "late")
	days := windowed(s, ops.Tumbling(24*time.Hour))
	always := s.PersistentAggregate("always", ops.Count(), ops.Sum("v"))
	h.Start(topology)
	in.Feed(at("a", 600, 480)...)
	equal(t, lo.Map(late.Rows(), func(r timed, _ int) int64 { return r.V }), []int64{480})
	equal(t, tridenttest.Rows[total](h, days), []total{{1, 600}})
	equal(t, tridenttest.Rows[total](h, always), []total{{1, 600}})
	equal(t, []int64{h.Job().Stats().Late, h.Job().Stats().DeadLetters}, []int64{1, 0})
}
