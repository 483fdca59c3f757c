package core_test

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

func TestTimeout(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var answers journal
		numbers(b, spout{next: upTo(3), answers: &answers})
		b.Bolt("odd", executing(func(b *bolt, in core.Tuple) error {
			if in.Value(0) != 2 {
				b.out.Ack(in)
			}
			return nil
		})).From("numbers", core.Shuffle())
		job := start(t, b, core.Config{MessageTimeout: 10 * time.Second})
		advance(10*time.Second - 1)
		answers.expect(t, "ack 1", "ack 3")
		advance(2500*time.Millisecond + 1)
		answers.expect(t, "ack 1", "ack 3", "fail 2")
		equal(t, "stats", finish(t, job)["numbers"], core.Stats{Emitted: 3, Transferred: 3, Acked: 2, Failed: 1, TimedOut: 1})
	})
}

func TestTupleHeldForLong(t *testing.T) {
	for name, c := range map[string]struct {
		timeout time.Duration
		reset   bool
		want    string
	}{
		"default timeout": {0, false, "fail 1"},
		"timeout reset":   {0, true, "ack 1"},
		"no timeout":      {core.NoTimeout, false, "ack 1"},
	} {
		t.Run(name, func(t *testing.T) {
			simulated(t, func(t *testing.T, b *core.Builder) {
				var answers journal
				numbers(b, spout{next: upTo(1), answers: &answers})
				b.BasicBolt("hold", executing(func(b *bolt, in core.Tuple) error {
					for range 100 {
						<-time.After(29 * time.Second)
						if c.reset {
							b.out.ResetTimeout(in)
						}
					}
					return nil
				})).From("numbers", core.Shuffle())
				run(t, b, core.Config{MessageTimeout: c.timeout})
				answers.expect(t, c.want)
			})
		})
	}
}

func TestAnchoringTwiceGivesOneAck(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var answers journal
		gate := make(chan struct{})
		numbers(b, spout{next: upTo(1), answers: &answers})
		b.Bolt("twice", executing(func(b *bolt, in core.Tuple) error {
			lo.Must0(b.out.Anchor(in, in).Emit(1))
			b.out.Ack(in)
			b.out.Ack(in)
			b.out.Fail(in)
			return nil
		})).From("numbers", core.Shuffle()).Output("n")
		b.BasicBolt("middle", executing(forward)).From("twice", core.Shuffle()).Output("n")
		b.BasicBolt("last", executing(behind(gate))).From("middle", core.Shuffle())
		job := start(t, b, core.Config{})
		answers.expect(t)
		close(gate)
		finish(t, job)
		answers.expect(t, "ack 1")
	})
}

func TestOneTupleHoldsManyTrees(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		const n = 30_000 // several times what an acker's queue holds
		gate := make(chan struct{})
		numbers(b, spout{next: upTo(n)})
		b.Bolt("gather", executing(func(b *bolt, in core.Tuple) error {
			b.held = append(b.held, in)
			if len(b.held) == n {
				lo.Must0(b.out.Anchor(b.held...).Emit(n))
				for _, held := range b.held {
					b.out.Ack(held)
				}
			}
			return nil
		})).From("numbers", core.Shuffle()).Output("n")
		b.BasicBolt("write", executing(behind(gate))).From("gather", core.Shuffle())
		job := start(t, b, core.Config{})
		equal(t, "acked before the write", job.Stats()["numbers"].Acked, 0)
		close(gate)
		equal(t, "acked after it", finish(t, job)["numbers"].Acked, n)
	})
}

func TestUnanchoredTupleIsNotTracked(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var answers journal
		numbers(b, spout{next: upTo(1), answers: &answers})
		b.Bolt("loose", executing(func(b *bolt, in core.Tuple) error {
			defer b.out.Ack(in)
			return forward(b, in)
		})).From("numbers", core.Shuffle()).Output("n")
		b.Bolt("refuse", executing(func(*bolt, core.Tuple) error { return errors.New("no") })).From("loose", core.Shuffle())
		equal(t, "errors", run(t, b, core.Config{})["refuse"].Errors, 1)
		answers.expect(t, "ack 1")
	})
}

func TestAnchoringAfterAckIsRefused(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: upTo(1)})
		b.Bolt("early", executing(func(b *bolt, in core.Tuple) error {
			b.out.Ack(in)
			return b.out.Anchor(in).Emit(1)
		})).From("numbers", core.Shuffle()).Output("n")
		mentions(t, run(t, b, core.Config{})["early"].LastError, "already been acked")
	})
}

func TestNoAckersAcksAfterTheCall(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var events journal
		numbers(b, spout{answers: &events, next: func(s *spout, out *core.SpoutCollector) error {
			defer events.add("next %d returns", s.calls)
			return upTo(2)(s, out)
		}})
		b.Bolt("never acks", bolt{}.factory).From("numbers", core.Shuffle())
		run(t, b, core.Config{Ackers: core.NoAckers, MaxSpoutPending: 1})
		events.expect(t, "next 1 returns", "ack 1", "next 2 returns", "ack 2", "next 3 returns")
	})
}

func TestMaxPendingIsForEachTask(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		gate := make(chan struct{})
		numbers(b, spout{next: forever}).Tasks(2)
		b.Spout("own limit", spout{next: forever}.factory).Output("n").MaxPending(5)
		b.BasicBolt("gate", executing(behind(gate))).From("numbers", core.Shuffle())
		b.Bolt("never acks", bolt{}.factory).From("own limit", core.Shuffle())
		job := start(t, b, core.Config{MaxSpoutPending: 3})
		advance(time.Second)
		equal(t, "emitted", job.Stats()["numbers"].Emitted, 6)
		equal(t, "emitted under its own limit", job.Stats()["own limit"].Emitted, 5)
		gate <- struct{}{}
		advance(ackDelay)
		equal(t, "emitted after one ack", job.Stats()["numbers"].Emitted, 7)
	})
}

func TestFinishedSpoutMayReplayFromNext(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var answers journal
		queue := []any{"a"}
		numbers(b, spout{
			answers: &answers,
			next: func(_ *spout, out *core.SpoutCollector) error {
				for _, id := range queue {
					lo.Must0(out.Track(id).Emit(len(answers.read())))
				}
				queue = nil
				return io.EOF
			},
			fail: func(id any, _ *core.SpoutCollector) error {
				queue = append(queue, id)
				return nil
			},
		})
		b.BasicBolt("second try", executing(func(_ *bolt, in core.Tuple) error {
			return lo.Validate(in.Value(0) == 1, "not yet")
		})).From("numbers", core.Shuffle())
		run(t, b, core.Config{})
		answers.expect(t, "fail a", "ack a")
	})
}

func TestATupleThatIsStuckDoesNotHoldUpEarlierAcks(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var answers journal
		queued, stuck := make(chan struct{}), make(chan struct{})
		numbers(b, spout{next: upTo(5), answers: &answers})
		b.BasicBolt("slow", executing(func(_ *bolt, in core.Tuple) error {
			<-queued
			if in.Value(0) == 4 {
				<-stuck
			}
			return nil
		})).From("numbers", core.Shuffle())
		job := start(t, b, core.Config{})
		advance(time.Second)
		close(queued)
		advance(ackDelay)
		answers.expectUnordered(t, "ack 1", "ack 2", "ack 3")
		close(stuck)
		equal(t, "acks", finish(t, job)["numbers"].Acked, 5)
	})
}
