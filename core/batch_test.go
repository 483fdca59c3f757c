package core_test

import (
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

// A summer adds up the second field of a batch, and emits the sum.
type summer struct {
	execute  func(*summer, core.Tuple, *core.Collector) error // instead of adding
	finish   func(*summer) error
	finished *journal
	live     *atomic.Int64

	task *core.Task
	sum  int
}

func (s summer) factory() core.BatchBolt { return &s }

func (s *summer) Prepare(task *core.Task) error {
	s.task = task
	if s.live != nil {
		s.live.Add(1)
	}
	return nil
}

func (s *summer) Cleanup() error {
	if s.live != nil {
		s.live.Add(-1)
	}
	return nil
}

func (s *summer) Execute(in core.Tuple, out *core.Collector) error {
	if s.execute != nil {
		return s.execute(s, in, out)
	}
	s.sum += in.Value(1).(int)
	return nil
}

func (s *summer) Finish(id any, out *core.Collector) error {
	if s.finish != nil {
		if err := s.finish(s); err != nil {
			return err
		}
	}
	s.finished.add("%s %v = %d", s.task.Component(), id, s.sum)
	return out.Emit(id, s.sum)
}

func summing(b *core.Builder, id string, s summer) *core.Declaration {
	return b.BatchBolt(id, s.factory).Output("id", "n")
}

// square emits a one n² times, where n is the batch's id.
func square(_ *summer, in core.Tuple, out *core.Collector) error {
	n := in.Value(0).(int)
	for range n * n {
		lo.Must0(out.Emit(n, 1))
	}
	return nil
}

func TestBatchesAreCountedInTwoStages(t *testing.T) {
	for _, config := range []core.Config{{}, {Ackers: core.NoAckers, QueueSize: 1}, {Ackers: 3, Serialize: true}} {
		simulated(t, func(t *testing.T, b *core.Builder) {
			var totals, answers journal
			var live atomic.Int64
			numbers(b, spout{answers: &answers, next: func(s *spout, out *core.SpoutCollector) error {
				for _, n := range []int{2, 10, 0, 2} {
					lo.Must0(out.Track(n).Emit(n))
				}
				return io.EOF
			}})
			summing(b, "square", summer{execute: square, live: &live}).Executors(2).From("numbers", core.Shuffle())
			summing(b, "part", summer{live: &live}).Executors(2).Tasks(5).From("square", core.Shuffle())
			summing(b, "total", summer{finished: &totals}).From("part", core.Global())
			stats := run(t, b, config)
			totals.expectUnordered(t, "total 2 = 4", "total 10 = 100", "total 0 = 0", "total 2 = 4")
			answers.expectUnordered(t, "ack 2", "ack 10", "ack 0", "ack 2")
			equal(t, "one sum from each task for each batch", stats["total"].Executed, 4*5)
			equal(t, "instances left", live.Load(), 0)
		})
	}
}

func TestBatchJoinsItsBranchesBeforeTheAck(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var events journal
		dawdle := func(*summer) error { <-time.After(time.Second); return nil }
		numbers(b, spout{next: upTo(1), answers: &events})
		b.BasicBolt("begin", executing(func(b *bolt, _ core.Tuple) error { return b.out.Emit("a", 7) })).
			Output("id", "n").Stream("other", "id", "n").From("numbers", core.Shuffle())
		summing(b, "left", summer{}).Tasks(2).Stream("spare", "id").From("begin", core.All())
		summing(b, "right", summer{finish: dawdle}).From("begin", core.Shuffle())
		summing(b, "unreached", summer{}).FromStream("begin", "other", core.Shuffle())
		summing(b, "join", summer{finish: dawdle, finished: &events}).From("begin", core.Shuffle()).From("unreached", core.Shuffle()).
			From("left", core.Shuffle()).FromStream("left", "spare", core.Shuffle()).From("right", core.Shuffle())
		run(t, b, core.Config{})
		events.expect(t, "join a = 28", "ack 1")
	})
}

func TestBrokenBatchIsDroppedAndItsReplayStartsAfresh(t *testing.T) {
	for name, fault := range map[string]func(*summer, core.Tuple, *core.Collector) error{
		"error":    func(*summer, core.Tuple, *core.Collector) error { return errors.New("no") },
		"panic":    func(*summer, core.Tuple, *core.Collector) error { panic("no") },
		"fail":     func(_ *summer, in core.Tuple, out *core.Collector) error { out.Fail(in); return nil },
		"other id": func(_ *summer, _ core.Tuple, out *core.Collector) error { _ = out.Emit(99, 1); return nil },
		"restart":  func(s *summer, _ core.Tuple, _ *core.Collector) error { s.task.Restart(nil); return nil },
		"finish": func(s *summer, _ core.Tuple, _ *core.Collector) error {
			s.finish = func(*summer) error { return errors.New("no") }
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulated(t, func(t *testing.T, b *core.Builder) {
				var events journal
				var live, calls atomic.Int64
				began := time.Now()
				replay := func(id any, out *core.SpoutCollector) error { return out.Track(id).Emit(4) }
				numbers(b, spout{answers: &events, fail: replay, next: func(s *spout, out *core.SpoutCollector) error {
					return lo.TernaryF(s.calls > 1, func() error { return io.EOF }, func() error { return replay(1, out) })
				}})
				summing(b, "square", summer{execute: square}).From("numbers", core.Shuffle())
				summing(b, "part", summer{live: &live, execute: func(s *summer, in core.Tuple, out *core.Collector) error {
					s.sum += in.Value(1).(int)
					if calls.Add(1) == 5 {
						return fault(s, in, out)
					}
					return nil
				}}).Executors(2).From("square", core.Shuffle())
				summing(b, "total", summer{live: &live, finished: &events}).From("part", core.Global())
				job := start(t, b, core.Config{})
				finish(t, job)
				events.expect(t, "fail 1", "total 4 = 16", "ack 1")
				equal(t, "instances left", live.Load(), 0)
				equal(t, "seconds taken", time.Since(began).Truncate(time.Second), 0)
			})
		})
	}
}

func TestBatchThatTimesOutIsDropped(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var events journal
		var live atomic.Int64
		gate := make(chan struct{})
		numbers(b, spout{next: upTo(1), answers: &events})
		summing(b, "stuck", summer{execute: square, finish: func(*summer) error { <-gate; return nil }}).From("numbers", core.Shuffle())
		summing(b, "total", summer{live: &live, finished: &events}).From("stuck", core.Global())
		job := start(t, b, core.Config{MessageTimeout: 10 * time.Second})
		advance(9 * time.Second)
		equal(t, "instances in time", live.Load(), 1)
		advance(4 * time.Second)
		equal(t, "instances after the timeout", live.Load(), 0)
		close(gate)
		finish(t, job)
		events.expect(t, "fail 1")
	})
}
