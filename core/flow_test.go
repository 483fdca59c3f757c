package core_test

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

func TestSmallQueueHoldsAndAbortUnblocks(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var returned atomic.Int64
		var last error
		gate := make(chan struct{})
		numbers(b, spout{next: upTo(1)})
		b.Bolt("flood", executing(func(b *bolt, _ core.Tuple) error {
			for last = b.out.Emit(0); last == nil; last = b.out.Emit(0) {
				returned.Add(1)
			}
			return last
		})).From("numbers", core.Shuffle()).Output("n")
		b.Bolt("gate", executing(behind(gate))).QueueSize(4).From("flood", core.Shuffle())
		job := start(t, b, core.Config{})
		for executed := range int64(10) {
			equal(t, "emits that have returned", returned.Load(), executed+4)
			gate <- struct{}{}
			advance(0)
		}
		job.Abort(nil)
		advance(0)
		if err := job.Wait(); !errors.Is(err, core.ErrAborted) || !errors.Is(last, core.ErrStopped) {
			t.Errorf("Wait returned %v and Emit %v", err, last)
		}
		equal(t, "errors", job.Stats()["flood"].Errors, 0)
	})
}

func TestLoneTupleDoesNotWaitForItsSender(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		gate := make(chan struct{})
		numbers(b, spout{next: func(_ *spout, out *core.SpoutCollector) error {
			lo.Must0(out.Emit(1))
			<-gate
			return io.EOF
		}})
		b.Bolt("middle", executing(func(b *bolt, in core.Tuple) error {
			lo.Must0(forward(b, in))
			<-gate
			return nil
		})).From("numbers", core.Shuffle()).Output("n")
		b.Bolt("last", noting(&seen)).From("middle", core.Shuffle())
		job := start(t, b, core.Config{})
		seen.expect(t, "0 got 1")
		close(gate)
		finish(t, job)
	})
}

func TestSpoutThatEmitsInALoopIsHeldBack(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		gate := make(chan struct{})
		numbers(b, spout{next: func(_ *spout, out *core.SpoutCollector) error {
			for i := range 1000 {
				lo.Must0(out.Emit(i))
			}
			return io.EOF
		}})
		b.Bolt("gate", executing(behind(gate))).From("numbers", core.Shuffle())
		job := start(t, b, core.Config{QueueSize: 8})
		equal(t, "emitted: the queue, one accepted and one blocked", job.Stats()["numbers"].Emitted, 10)
		close(gate)
		equal(t, "executed", finish(t, job)["gate"].Executed, 1000)
	})
}

func TestAcksAndMessagesPassAFullQueue(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var events journal
		var task *core.Task
		gate := make(chan struct{})
		numbers(b, spout{next: forever, answers: &events, receive: func(msg any, out *core.SpoutCollector) error {
			defer events.add("spout got %v", msg)
			return out.Emit(0)
		}})
		b.BasicBolt("gate", bolt{
			prepare: func(b *bolt) error { task = b.task; return nil },
			execute: behind(gate),
			receive: func(_ *bolt, msg any) error { events.add("bolt got %v", msg); return nil },
		}.factory).From("numbers", core.Shuffle())
		job := start(t, b, core.Config{QueueSize: 100})
		task.Send(1, "a")
		task.Send(1, "b")
		task.Send(2, "c")
		advance(0)
		events.expect(t, "spout got a", "spout got b")
		gate <- struct{}{}
		advance(ackDelay)
		events.expectUnordered(t, "spout got a", "spout got b", "ack 1", "bolt got c")
		equal(t, "emitted", job.Stats()["numbers"].Emitted, 100+1+2)
	})
}

func TestEmittingFromFailIntoFullQueues(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		const n = 500
		inCall := false
		alone := func(emit func() error) error {
			if inCall {
				t.Error("the spout was called from inside its own emit")
			}
			inCall = true
			defer func() { inCall = false }()
			return emit()
		}
		numbers(b, spout{
			next: func(s *spout, out *core.SpoutCollector) error { return alone(func() error { return upTo(n)(s, out) }) },
			fail: func(id any, out *core.SpoutCollector) error {
				return alone(func() error { return out.Track(id).Emit(id) })
			},
		})
		tries := map[any]int{}
		b.BasicBolt("third try", executing(func(_ *bolt, in core.Tuple) error {
			tries[in.Value(0)]++
			return lo.Validate(tries[in.Value(0)] == 3, "not yet")
		})).From("numbers", core.Shuffle())
		b.BasicBolt("slow", executing(slow)).From("numbers", core.Shuffle())
		s := run(t, b, core.Config{QueueSize: 8})["numbers"]
		equal(t, "emitted, transferred, acked, failed", []int64{s.Emitted, s.Transferred, s.Acked, s.Failed}, []int64{3 * n, 6 * n, n, 2 * n})
	})
}

func TestEndlessFailuresCannotGrowAQueue(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: upTo(1), fail: func(id any, out *core.SpoutCollector) error { return out.Track(id).Emit(id) }})
		b.Bolt("refuse", executing(func(*bolt, core.Tuple) error { return errors.New("no") })).From("numbers", core.Shuffle())
		b.Bolt("stuck", executing(behind(nil))).From("numbers", core.Shuffle())
		job := start(t, b, core.Config{QueueSize: 8})
		equal(t, "emitted: the queue, 64 accepted and one blocked", job.Stats()["numbers"].Emitted, 8+64+1)
	})
}

func TestTasksOfOneExecutorShareAFullQueue(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		counts := map[core.TaskID]int{}
		numbers(b, spout{next: forever}).Tasks(3)
		b.BasicBolt("slow", executing(func(b *bolt, in core.Tuple) error {
			counts[in.SourceTask()]++
			return slow(b, in)
		})).QueueSize(1).From("numbers", core.Shuffle())
		job := start(t, b, core.Config{})
		advance(time.Second)
		stop(t, job)
		for task := core.TaskID(1); task <= 3; task++ {
			if counts[task] < 33 {
				t.Errorf("task %d was starved: %v", task, counts)
			}
		}
	})
}

func TestMessagesKeepEachSendersOrder(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		b.Codec(jsonCodec[[2]int]("pair"))
		const senders, each = 4, 1000
		var wg sync.WaitGroup
		var next [senders]int
		numbers(b, spout{
			open: func(s *spout) error {
				for sender := range senders {
					wg.Go(func() {
						for i := range each {
							s.task.Send(s.task.Tasks("relay")[0], [2]int{sender, i})
						}
					})
				}
				return nil
			},
			receive: func(msg any, _ *core.SpoutCollector) error {
				m := msg.([2]int)
				equal(t, "message", m[1], next[m[0]])
				next[m[0]]++
				return lo.Ternary(lo.Sum(next[:]) == senders*each, io.EOF, nil)
			},
		})
		b.Bolt("relay", bolt{receive: func(b *bolt, msg any) error { return b.out.Emit(msg) }}.factory).Output("m")
		b.Bolt("back", executing(func(b *bolt, in core.Tuple) error {
			b.task.Send(b.task.Tasks("numbers")[0], in.Value(0))
			return nil
		})).QueueSize(2).From("relay", core.Shuffle())
		run(t, b, core.Config{Ackers: core.NoAckers})
		wg.Wait()
	})
}

func TestUndeliverableMessageAborts(t *testing.T) {
	for to, want := range map[core.TaskID]string{0: "there is no task 0", 3: "there is no task 3", 2: "core.BoltFunc has no Receive method"} {
		simulated(t, func(t *testing.T, b *core.Builder) {
			numbers(b, spout{open: func(s *spout) error { s.task.Send(to, "hello"); return nil }})
			b.Bolt("deaf", func() core.Bolt { return core.BoltFunc(split) })
			mentions(t, build(t, b).Run(t.Context(), core.Config{}), want)
		})
	}
}

func TestIdleSpoutIsNotPolledUntilWoken(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var s *spout
		numbers(b, spout{
			open:    func(opened *spout) error { s = opened; return nil },
			receive: func(any, *core.SpoutCollector) error { return nil },
		})
		start(t, b, core.Config{})
		for i, wake := range []func(){s.task.Wake, func() { s.task.Send(s.task.ID(), nil) }, s.task.Wake} {
			advance(2 * time.Minute)
			equal(t, "calls while idle", s.calls, i+1)
			wake()
			advance(0)
			equal(t, "calls once woken", s.calls, i+2)
		}
	})
}

func TestEmptySpoutIsPolledLessAndLess(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var calls atomic.Int64
		numbers(b, spout{next: func(*spout, *core.SpoutCollector) error { calls.Add(1); return nil }})
		start(t, b, core.Config{})
		advance(time.Millisecond)
		equal(t, "calls in the first millisecond", calls.Load(), 2)
		advance(time.Second)
		calls.Store(0)
		advance(time.Second)
		equal(t, "calls in a later second", calls.Load(), 20)
	})
}
