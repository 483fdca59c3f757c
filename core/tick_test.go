package core_test

import (
	"io"
	"testing"
	"time"

	"github.com/galestream/gale/core"
)

// notingTicks notes when each tick comes, and passes the other tuples to rest.
func notingTicks(ticks *journal, rest func(*bolt, core.Tuple) error) func() core.Bolt {
	began := time.Now()
	return executing(func(b *bolt, in core.Tuple) error {
		if !in.IsTick() {
			return rest(b, in)
		}
		ticks.add("%d at %v", b.task.Index(), time.Since(began))
		return nil
	})
}

func TestEachTaskTicksOnThePeriod(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var ticks journal
		numbers(b, spout{})
		b.Bolt("clock", notingTicks(&ticks, nil)).Tasks(2).Tick(time.Second)
		job := start(t, b, core.Config{})
		advance(2500 * time.Millisecond)
		stop(t, job)
		ticks.expect(t, "0 at 1s", "1 at 1s", "0 at 2s", "1 at 2s")
	})
}

func TestTicksPassAFullQueueAndDoNotPileUp(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var ticks journal
		numbers(b, spout{next: forever})
		b.BasicBolt("slow", notingTicks(&ticks, func(*bolt, core.Tuple) error {
			<-time.After(3500 * time.Millisecond)
			return nil
		})).From("numbers", core.Shuffle()).Tick(time.Second)
		start(t, b, core.Config{})
		advance(8 * time.Second)
		ticks.expect(t, "0 at 3.5s", "0 at 7s")
	})
}

func TestTicksGoOnWhileAStopWaitsForTrees(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var answers journal
		ticks := 0
		numbers(b, spout{next: upTo(1), answers: &answers})
		b.Bolt("flush", executing(func(b *bolt, in core.Tuple) error {
			if !in.IsTick() {
				b.held = append(b.held, in)
			} else {
				ticks++
				if ticks == 3 {
					b.out.Ack(b.held[0])
				}
			}
			return nil
		})).From("numbers", core.Shuffle()).Tick(time.Second)
		stop(t, start(t, b, core.Config{}))
		answers.expect(t, "ack 1")
	})
}

func TestWorkMadeByTicksDoesNotHoldOffTheEnd(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		began := time.Now()
		numbers(b, spout{next: func(*spout, *core.SpoutCollector) error {
			<-time.After(time.Second)
			return io.EOF
		}})
		b.Bolt("clock", executing(forward)).Output("every").Tick(5 * time.Millisecond)
		b.Bolt("slow", executing(slow)).From("clock", core.Shuffle())
		if n := run(t, b, core.Config{})["slow"].Executed; n < 199 || n > 200 || time.Since(began) > 3*time.Second {
			t.Errorf("%d ticks were forwarded in %v; want those of the first second", n, time.Since(began))
		}
	})
}
