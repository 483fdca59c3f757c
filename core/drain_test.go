package core_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/galestream/gale/core"
)

// A hoarder holds its inputs until it is drained, and then passes them on.
type hoarder struct {
	seen *journal
	task *core.Task
	held []core.Tuple
}

func (h hoarder) factory() core.Bolt { return &h }

func (h *hoarder) Prepare(task *core.Task) error {
	h.task = task
	return nil
}

func (h *hoarder) Execute(in core.Tuple, _ *core.Collector) error {
	h.held = append(h.held, in)
	return nil
}

func (h *hoarder) Drain(out *core.Collector) error {
	h.seen.add("%s %d", h.task.Component(), len(h.held))
	for _, in := range h.held {
		if err := out.Anchor(in).Emit(in.Value(0)); err != nil {
			return err
		}
		out.Ack(in)
	}
	h.held = nil
	return nil
}

func hoard(b *core.Builder, id, source string, seen *journal) *core.Declaration {
	return b.Bolt(id, hoarder{seen: seen}.factory).From(source, core.Shuffle()).Output("n")
}

func TestDrainFollowsEveryTupleOnEveryPath(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		numbers(b, spout{next: upTo(1000)}).Executors(2).Tasks(3)
		b.BasicBolt("relay", executing(forward)).From("numbers", core.Shuffle()).Output("n").Executors(3)
		hoard(b, "first", "numbers", &seen)
		hoard(b, "second", "first", &seen).From("relay", core.Global())
		began := time.Now()
		equal(t, "acked", run(t, b, core.Config{QueueSize: 4})["numbers"].Acked, 3000)
		equal(t, "seconds taken", time.Since(began).Truncate(time.Second), 0)
		seen.expect(t, "first 3000", "second 6000")
	})
}

func TestDrainComesAtAStopButNotAtAPause(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		numbers(b, spout{next: forever})
		hoard(b, "endless", "numbers", &seen)
		b.Spout("one", spout{next: upTo(1)}.factory).Output("n")
		hoard(b, "finite", "one", &seen)
		job := start(t, b, core.Config{MaxSpoutPending: 2})
		job.Deactivate()
		advance(time.Second)
		seen.expect(t, "finite 1")
		stop(t, job)
		seen.expect(t, "finite 1", "endless 2")
	})
}

func TestDrainComesAgainAfterAReplay(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var seen, answers journal
		numbers(b, spout{next: upTo(1), answers: &answers, fail: func(id any, out *core.SpoutCollector) error { return out.Track(id).Emit(0) }})
		b.BasicBolt("relay", executing(forward)).From("numbers", core.Shuffle()).Output("n")
		hoard(b, "hoard", "relay", &seen)
		b.BasicBolt("picky", executing(func(_ *bolt, in core.Tuple) error {
			if in.Value(0) == 1 {
				return io.ErrShortWrite
			}
			return nil
		})).From("hoard", core.Global())
		run(t, b, core.Config{})
		seen.expect(t, "hoard 1", "hoard 1")
		answers.expect(t, "fail 1", "ack 1")
	})
}

// The bolt in between passes n on after n seconds, and drops 3 without a word.
func TestDrainWaitsForWhatIsHeldUpstream(t *testing.T) {
	for n, want := range map[int]time.Duration{2: 2 * time.Second, 3: 30 * time.Second} {
		simulated(t, func(t *testing.T, b *core.Builder) {
			var seen journal
			numbers(b, spout{next: upTo(n)})
			b.Bolt("later", bolt{
				execute: func(b *bolt, in core.Tuple) error {
					if n := in.Value(0).(int); n < 3 {
						time.AfterFunc(time.Duration(n)*time.Second, func() { b.task.Send(b.task.ID(), in) })
					}
					return nil
				},
				receive: func(b *bolt, in any) error {
					defer b.out.Ack(in.(core.Tuple))
					return b.out.Anchor(in.(core.Tuple)).Emit(0)
				},
			}.factory).From("numbers", core.Global()).Output("n")
			hoard(b, "hoard", "later", &seen)
			job := start(t, b, core.Config{})
			advance(want - time.Millisecond)
			seen.expect(t)
			advance(time.Millisecond)
			seen.expect(t, "hoard 2")
			equal(t, "acked", finish(t, job)["numbers"].Acked, 2)
		})
	}
}

func TestStalled(t *testing.T) {
	for name, c := range map[string]struct {
		maxPending int
		result     error
		want       time.Duration
	}{"max pending": {1, nil, time.Second}, "full": {0, core.ErrFull, time.Second}, "idle": {2, core.ErrIdle, 0}} {
		simulated(t, func(t *testing.T, b *core.Builder) {
			tasks := make(chan *core.Task, 1)
			watcher := bolt{prepare: func(b *bolt) error { tasks <- b.task; return nil }}
			numbers(b, spout{next: func(s *spout, out *core.SpoutCollector) error {
				if s.calls > 1 {
					return c.result
				}
				return forever(s, out)
			}})
			b.BasicBolt("relay", executing(forward)).From("numbers", core.Global()).Output("n")
			b.Bolt("watcher", watcher.factory).From("relay", core.Global())
			b.Spout("apart", spout{next: forever}.factory).Output("n").MaxPending(1)
			b.Bolt("hold", bolt{}.factory).From("apart", core.Global())
			start(t, b, core.Config{MaxSpoutPending: c.maxPending})
			advance(time.Second)
			equal(t, name, (<-tasks).Stalled(), c.want)
		})
	}
}

func TestCleanupSeesALateAbort(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{})
		b.Bolt("flush", bolt{cleanup: func(b *bolt) error {
			<-b.task.JobContext().Done()
			return nil
		}}.factory).From("numbers", core.Global())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		mentions(t, start(t, b, core.Config{}).Stop(ctx), "aborted before it had drained")
	})
}
