package core_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

// noting is an Execute that writes down which task index got which value.
func noting(j *journal) func() core.Bolt {
	return executing(func(b *bolt, in core.Tuple) error {
		j.add("%d got %v", b.task.Index(), in.Value(0))
		return nil
	})
}

func TestFieldsGrouping(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		words := []any{"nathan", "bob", "joey", []byte("nathan")}
		b.Spout("words", spout{next: func(s *spout, out *core.SpoutCollector) error {
			for i := s.task.Index(); i < len(words); i += 3 {
				lo.Must0(out.Emit(i, words[i]))
			}
			return io.EOF
		}}.factory).Executors(3).Output("position", "word")
		b.BasicBolt("count", func() core.Bolt {
			counts := map[string]int{}
			return &bolt{execute: func(b *bolt, in core.Tuple) error {
				word := fmt.Sprintf("%s", in.Field("word"))
				counts[word]++
				seen.add("%s %d at %d", word, counts[word], b.task.Index())
				return nil
			}}
		}).Executors(4).From("words", core.Fields("word"))
		run(t, b, core.Config{})
		// The task indexes are pinned, like the hashes behind them.
		seen.expectUnordered(t, "nathan 1 at 1", "nathan 2 at 1", "bob 1 at 3", "joey 1 at 1")
	})
}

func TestAllGroupingReachesEveryTask(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		numbers(b, spout{next: upTo(1)})
		b.BasicBolt("all", noting(&seen)).Executors(3).Tasks(6).From("numbers", core.All())
		stats := run(t, b, core.Config{})
		seen.expectUnordered(t, "0 got 1", "1 got 1", "2 got 1", "3 got 1", "4 got 1", "5 got 1")
		equal(t, "stats", stats, map[string]core.Stats{
			"numbers": {Emitted: 1, Transferred: 6, Acked: 1},
			"all":     {Executed: 6, Acked: 6},
		})
	})
}

func TestGlobalGroupingPicksTheLowestTask(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		numbers(b, spout{next: upTo(2)}).Executors(2)
		b.BasicBolt("one", noting(&seen)).Executors(3).From("numbers", core.Global())
		run(t, b, core.Config{})
		seen.expectUnordered(t, "0 got 1", "0 got 1", "0 got 2", "0 got 2")
	})
}

func TestShuffleIsEven(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var counts [2]int
		numbers(b, spout{next: upTo(100_000)})
		b.BasicBolt("halves", executing(func(b *bolt, _ core.Tuple) error {
			counts[b.task.Index()]++
			return nil
		})).Executors(2).From("numbers", core.Shuffle())
		run(t, b, core.Config{})
		equal(t, "counts", counts, [2]int{50_000, 50_000})
	})
}

func TestDirectGrouping(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var seen, other journal
		numbers(b, spout{next: upTo(4)})
		b.BasicBolt("deal", executing(func(b *bolt, in core.Tuple) error {
			n := in.Value(0).(int)
			return b.out.Stream("dealt").Direct(b.task.Tasks("hands")[n%3]).Emit(n)
		})).From("numbers", core.Shuffle()).DirectStream("dealt", "n")
		b.BasicBolt("other", noting(&other)).FromStream("deal", "dealt", core.Direct())
		b.BasicBolt("hands", noting(&seen)).Executors(2).Tasks(3).FromStream("deal", "dealt", core.Direct())
		run(t, b, core.Config{})
		seen.expectUnordered(t, "1 got 1", "2 got 2", "0 got 3", "1 got 4")
		other.expect(t)
	})
}

func TestSpoutTracksADirectEmit(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var events journal
		b.Spout("deal", spout{answers: &events, next: func(s *spout, out *core.SpoutCollector) error {
			lo.Must0(out.Stream("dealt").Direct(s.task.Tasks("hands")[1]).Track("id").Emit("ace"))
			return io.EOF
		}}.factory).DirectStream("dealt", "card")
		b.BasicBolt("hands", noting(&events)).Tasks(3).FromStream("deal", "dealt", core.Direct())
		run(t, b, core.Config{})
		events.expect(t, "1 got ace", "ack id")
	})
}

func TestOrderHoldsBetweenTasksAcrossStreams(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		const n = 300
		streams := []string{"even", "odd"}
		b.Spout("numbers", spout{next: func(s *spout, out *core.SpoutCollector) error {
			if s.calls > n {
				return io.EOF
			}
			return out.Stream(streams[s.calls%2]).Emit(s.calls, s.task.ID())
		}}.factory).Executors(2).Tasks(3).Stream("even", "n", "task").Stream("odd", "n", "task")
		b.Bolt("check", func() core.Bolt {
			last := map[core.TaskID]int{}
			return core.BoltFunc(func(in core.Tuple, _ *core.Collector) error {
				from := in.SourceTask()
				last[from]++
				equal(t, "tuple", []any{in.Source(), in.Stream(), in.Fields(), in.Values()},
					[]any{"numbers", streams[last[from]%2], []string{"n", "task"}, []any{last[from], from}})
				return nil
			})
		}).Tasks(2).QueueSize(3).FromStream("numbers", "even", core.All()).FromStream("numbers", "odd", core.All())
		equal(t, "executed", run(t, b, core.Config{})["check"].Executed, 3*2*n)
	})
}

func TestSenderMayReuseItsSlice(t *testing.T) {
	for width := range 7 {
		simulated(t, func(t *testing.T, b *core.Builder) {
			var got []any
			want := lo.ToAnySlice(lo.Range(width))
			b.Spout("wide", spout{next: func(_ *spout, out *core.SpoutCollector) error {
				values := lo.ToAnySlice(lo.Range(width))
				lo.Must0(out.Emit(values...))
				clear(values)
				return io.EOF
			}}.factory).Output([]string{"a", "b", "c", "d", "e", "f"}[:width]...)
			b.Bolt("keep", executing(func(_ *bolt, in core.Tuple) error {
				got = in.Values()
				return nil
			})).From("wide", core.Shuffle())
			run(t, b, core.Config{})
			equal(t, "values", got, want)
		})
	}
}

func TestBadEmitIsReportedAndFailsTheTuple(t *testing.T) {
	for want, emit := range map[string]func(core.Emitter, *core.Collector) error{
		`has 1 field (n) but got 2 values`: func(e core.Emitter, _ *core.Collector) error { return e.Emit(1, 2) },
		`cannot group by a struct {}`:      func(e core.Emitter, _ *core.Collector) error { return e.Emit(struct{}{}) },
		`stream "default" is not direct`:   func(e core.Emitter, _ *core.Collector) error { return e.Direct(3).Emit(1) },
		`did you mean "dealt"?`:            func(_ core.Emitter, c *core.Collector) error { return c.Stream("delt").Emit(1) },
		`stream "dealt" is direct`:         func(_ core.Emitter, c *core.Collector) error { return c.Stream("dealt").Emit(1) },
		`task 1 does not subscribe`:        func(_ core.Emitter, c *core.Collector) error { return c.Stream("dealt").Direct(1).Emit(1) },
	} {
		for _, ignore := range []bool{false, true} {
			simulated(t, func(t *testing.T, b *core.Builder) {
				var answers journal
				numbers(b, spout{next: upTo(1), answers: &answers})
				b.BasicBolt("careless", executing(func(b *bolt, _ core.Tuple) error {
					return lo.Ternary(ignore, nil, emit(b.out.Anchor(), b.out))
				})).From("numbers", core.Shuffle()).Output("n").DirectStream("dealt", "n")
				b.BasicBolt("first", bolt{}.factory).From("careless", core.Shuffle()).FromStream("careless", "dealt", core.Direct())
				b.BasicBolt("second", bolt{}.factory).From("careless", core.Fields("n"))
				stats := run(t, b, core.Config{})
				answers.expect(t, "fail 1")
				mentions(t, stats["careless"].LastError, "careless (task 2): Emit", want)
				equal(t, "errors", stats["careless"].Errors, 1)
				equal(t, "tuples sent", stats["first"].Executed, 0)
			})
		}
	}
}

func TestBadSpoutEmitFailsItsID(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var answers journal
		b.Spout("pairs", spout{next: upTo(1), answers: &answers}.factory).Output("a", "b")
		stats := run(t, b, core.Config{})
		answers.expect(t, "fail 1")
		mentions(t, errors.Unwrap(stats["pairs"].LastError), "has 2 fields (a, b) but got 1 value")
	})
}
