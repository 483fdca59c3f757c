package trident_test

import (
	"context"
	"testing"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestOnlyStreamsThatMeetShareAWatermark(t *testing.T) {
	h, topology, first, s := withRows[timed](t, 1)
	second, apart := tridenttest.NewInput[timed](h, 1), tridenttest.NewInput[timed](h, 1)
	merged := s.EventTime("time", 0).Merge(topology.Stream("second", second.Source(), format.JSON[timed]()).EventTime("time", 0))
	closed := capture[windowRow](windowed(merged, ops.Tumbling(time.Minute)).Closed(), "closed")
	h.Start(topology)
	first.Feed(at("a", 1, 1000)...)
	equal(t, len(closed.Rows()), 0)
	h.Advance(time.Minute)
	equal(t, len(closed.Rows()), 1)
	second.Feed(at("a", 2)...)
	equal(t, h.Job().Stats().Late, 1)

	h.Stop()
	added := topology.Stream("apart", apart.Source(), format.JSON[timed]()).EventTime("time", 0).
		Window(ops.Tumbling(time.Minute)).PersistentAggregate("added", ops.Count())
	h.Start(topology)
	h.Advance(time.Minute)
	apart.Feed(at("a", 2, 3)...)
	equal(t, tridenttest.Rows[count](h, added), []count{{2}})
}

func TestLongerKeepBringsNoWindowBack(t *testing.T) {
	h, topology, in, s := withRows[timed](t, 1)
	table := windowed(s.EventTime("time", 0), ops.Sliding(time.Minute, 10*time.Second)).Keep(10 * time.Second)
	h.Start(topology)
	in.Feed(at("a", 5, 45, 85)...)
	want := cells(tridenttest.Rows[windowRow](h, table))
	equal(t, want[0].End, 80)

	h.Stop()
	top := table.Keep(time.Hour).TopN("top", 1, "count")
	h.Start(topology)
	h.Crash()
	equal(t, cells(tridenttest.Rows[windowRow](h, table)), want)
	equal(t, cells(tridenttest.Rows[windowRow](h, top)), want)
}

func TestChangesToTimeAndHiddenState(t *testing.T) {
	type row struct {
		A time.Time `gale:",unit=ms"`
		B time.Time `gale:",unit=ms"`
	}
	log, dir := memlog.New("a", 1).Append(0, `{"a":1,"b":2}`), t.TempDir()
	closed := make(chan struct{})
	build := func(column string, distinct bool, options ...trident.TimeOption) *trident.Topology {
		topology := trident.New("test")
		s := topology.Stream("rows", log.Follow(), format.JSON[row]()).EventTime(column, 0, options...)
		if distinct {
			s = s.GroupBy("b").Distinct("seen", time.Hour)
		}
		s.Window(ops.Tumbling(time.Hour)).PersistentAggregate("hours", ops.Count()).Closed().
			To("closed", trident.Deliver(func(context.Context, string, count) error { close(closed); return nil }))
		return topology
	}
	once := func(topology *trident.Topology) {
		job := start(t, topology, trident.Config{Dir: dir})
		equal(t, job.Sync(t.Context()), nil)
		closeJob(t, job)
	}
	once(build("a", true))
	log.Append(0, `{"a":1,"b":3}`)
	once(build("a", false))
	_, err := build("b", true).Start(t.Context(), trident.Config{Dir: dir})
	contains(t, err, "lateness on a, now", "lateness on b", "seen (change_test.go:", "give it a new name")

	// With no input to wake it, the job still acts on its new options.
	start(t, build("a", false, trident.FollowClock(), trident.IdleAfter(time.Millisecond)), trident.Config{Dir: dir})
	<-closed
}

func TestOwnAggregatorNeverSeesADeletedKey(t *testing.T) {
	type mean struct{ Sum, N int64 }
	h, topology, in, s := withRows[timed](t, 1)
	table := s.Tombstones("key").GroupBy("key").PersistentAggregate("means",
		ops.Reducer("mean", func(m *mean, r struct{ V int64 }) { m.Sum, m.N = m.Sum+r.V, m.N+1 }, func(m mean) int64 { return m.Sum / m.N })).
		Expire(time.Minute)
	h.Start(topology)
	in.Feed(append(at("a", 2, 4), at("b", 1)...)...)
	in.Delete(0, "b")
	equal(t, tridenttest.Rows[struct{ Mean int }](h, table), []struct{ Mean int }{{3}})
	h.Advance(time.Minute)
	equal(t, len(tridenttest.Rows[struct{ Mean int }](h, table)), 0)
}

func TestDeadLetterAfterAShuffleHasTheWholeRow(t *testing.T) {
	h, topology, in, s := withRows[event](t, 1)
	s.GroupBy("user").Distinct("seen", time.Hour).Each(ops.Filter("bytes", func(n int) bool { return 1/n > 0 }))
	h.Start(topology)
	in.Feed(event{"a", "p", 0})
	equal(t, h.DeadLetters()[0].Row, `{"User":"a","Page":"p","Bytes":0}`)
}

// Storm's rolling count, in which a slot is a slide.
func TestRollingCount(t *testing.T) {
	for slots, want := range map[int64][]int64{2: {3, 5, 2, 0, 1, 1, 0, 0}, 4: {3, 5, 5, 5, 3, 1, 1, 1}} {
		h, topology, in, s := withRows[timed](t, 1)
		table := windowed(s.EventTime("time", 0), ops.Sliding(seconds(slots), time.Second))
		h.Start(topology)
		var got []int64
		for slot, n := range []int{3, 2, 0, 0, 1, 0, 0, 0} {
			for range n {
				in.Feed(at("a", int64(slot))...)
			}
			row, _ := tridenttest.Get[windowRow](h, table, "a", time.Unix(int64(slot)+1-slots, 0))
			got = append(got, row.Count)
		}
		equal(t, got, want)
	}
}

func TestDeletedKeyStaysDeletedThroughFoldsAndRescales(t *testing.T) {
	h, topology, in, s := withRows[event](t, 1)
	h.Config.Memory = 100 << 10
	users := s.Tombstones("user").GroupBy("user").PersistentAggregate("users", ops.Count(), ops.Sum("bytes"))
	lines, _ := events(6000, 6000)
	h.Start(topology)
	in.FeedRaw(0, lines...)
	for _, h.Config.Parallelism = range []int{1, 5, 3} {
		h.Crash()
		in.Delete(0, "u0")
		in.FeedRaw(0, lines[1:]...)
		h.Crash()
		_, found := tridenttest.Get[total](h, users, "u0")
		equal(t, []any{found, len(tridenttest.Rows[total](h, users))}, []any{false, 5999})
	}
}
