package core_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

func TestDeactivateIsReversibleButStopIsNot(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var life journal
		numbers(b, spout{next: forever, life: &life}).MaxPending(2)
		b.BasicBolt("slow", executing(slow)).From("numbers", core.Shuffle())
		job := start(t, b, core.Config{})
		job.Deactivate()
		job.Deactivate()
		advance(2 * time.Minute)
		equal(t, "acked while paused", job.Stats()["numbers"].Acked, 2)
		job.Activate()
		job.Activate()
		advance(time.Second)
		equal(t, "acked a second later", job.Stats()["numbers"].Acked, 102)

		job.Deactivate()
		go func() { <-time.After(time.Millisecond); job.Activate() }()
		stop(t, job)
		life.expect(t, "open", "activate", "deactivate", "activate", "deactivate", "close")
	})
}

func TestRestartFailsWhatTheBoltHoldsAtOnce(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var tasks []*core.Task
		numbers(b, spout{next: upTo(300)})
		b.Bolt("hoard", bolt{
			prepare: func(b *bolt) error { tasks = append(tasks, b.task); return nil },
			execute: func(b *bolt, in core.Tuple) error {
				b.held = append(b.held, in)
				if len(b.held)%3 == 0 {
					b.out.Ack(b.held[len(b.held)-2])
				}
				return nil
			},
		}.factory).From("numbers", core.Shuffle())
		job := start(t, b, core.Config{})
		first, cause := tasks[0], errors.New("child died")
		first.Restart(cause)
		first.Restart(errors.New("again"))
		stats := finish(t, job)
		s := stats["numbers"]
		equal(t, "acked, failed, timed out", []int64{s.Acked, s.Failed, s.TimedOut}, []int64{100, 200, 0})
		equal(t, "instances", len(tasks), 2)
		mentions(t, stats["hoard"].LastError, "hoard (task 2): Restart: child died")
		mentions(t, context.Cause(first.Context()), "child died")
	})
}

func TestRestartReplacesASpout(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var life journal
		var task *core.Task
		numbers(b, spout{life: &life, open: func(s *spout) error { task = s.task; return nil }})
		job := start(t, b, core.Config{})
		task.Restart(nil)
		advance(time.Second)
		life.expect(t, "open", "activate", "deactivate", "close", "open", "activate")
		stop(t, job)
	})
}

func TestReportFailsNothing(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var events journal
		numbers(b, spout{next: upTo(1), answers: &events})
		b.BasicBolt("worried", executing(func(b *bolt, _ core.Tuple) error {
			b.task.Report(nil)
			b.task.Report(errors.New("hm"))
			return nil
		})).From("numbers", core.Shuffle())
		stats := run(t, b, core.Config{OnError: func(e *core.TaskError) { events.add("%v", e) }})
		events.expect(t, "worried (task 2): Report: hm", "ack 1")
		equal(t, "errors", stats["worried"].Errors, 1)
	})
}

func TestTaskSeesTheConfigWithItsDefaults(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var c core.Config
		numbers(b, spout{next: upTo(0), open: func(s *spout) error { c = s.task.Config(); return nil }})
		run(t, b, core.Config{Ackers: core.NoAckers})
		equal(t, "settings", []any{c.Ackers, c.MessageTimeout, c.QueueSize}, []any{core.NoAckers, 30 * time.Second, 1024})
	})
}

func TestMaxTaskParallelismCapsEachComponent(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		numbers(b, spout{next: upTo(1)})
		b.BasicBolt("wide", noting(&seen)).Executors(8).Tasks(16).From("numbers", core.All())
		job := start(t, b, core.Config{MaxTaskParallelism: 2})
		finish(t, job)
		seen.expectUnordered(t, "0 got 1", "1 got 1")
		equal(t, "tasks", job.Topology().Tasks("wide"), []core.TaskID{2, 3})
	})
}

func TestDebugLogsEveryEmit(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var logged strings.Builder
		numbers(b, spout{next: upTo(3)})
		b.BasicBolt("echo", executing(forward)).Output("n").From("numbers", core.Shuffle())
		run(t, b, core.Config{Debug: true, Logger: slog.New(slog.NewTextHandler(&logged, nil))})
		equal(t, "lines", strings.Count(logged.String(), "msg=emit"), 6)
		mentions(t, errors.New(logged.String()), "component=numbers task=1 stream=default values=[3] to=[2]", "component=echo task=2 stream=default values=[1] to=[]")
	})
}

func TestLatencyAndCapacity(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: upTo(200)}).MaxPending(1)
		b.Bolt("first", bolt{
			execute: func(b *bolt, in core.Tuple) error {
				lo.Must0(slow(b, in))
				time.AfterFunc(20*time.Millisecond, func() { b.task.Send(b.task.ID(), in) })
				return nil
			},
			receive: func(b *bolt, msg any) error {
				defer b.out.Ack(msg.(core.Tuple))
				return b.out.Anchor(msg.(core.Tuple)).Emit(0)
			},
		}.factory).Output("n").From("numbers", core.Shuffle())
		b.BasicBolt("second", executing(slow)).Executors(2).From("first", core.Shuffle())
		stats := run(t, b, core.Config{})
		equal(t, "execute", stats["first"].ExecuteLatency, 10*time.Millisecond)
		equal(t, "process", stats["first"].ProcessLatency, 30*time.Millisecond)
		equal(t, "complete", stats["numbers"].CompleteLatency, 40*time.Millisecond)
		equal(t, "capacities in thousandths", []int{int(stats["first"].Capacity*1000 + .5), int(stats["second"].Capacity*1000 + .5)}, []int{250, 125})
	})
}

func TestABoltThatIsHeldBackIsNotBusy(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: upTo(100)})
		b.BasicBolt("held", func() core.Bolt {
			return core.BoltFunc(func(in core.Tuple, out *core.Collector) error { return out.Emit(in.Value(0)) })
		}).Output("n").From("numbers", core.Shuffle())
		b.BasicBolt("slow", executing(slow)).Executors(2).QueueSize(1).From("held", core.Global())
		job := lo.Must(lo.Must(b.Build()).Start(t.Context(), core.Config{}))
		time.Sleep(255 * time.Millisecond)
		equal(t, "busy in the middle of a call", job.Stats()["slow"].Busy, 255*time.Millisecond)
		lo.Must0(job.Wait())
		stats, executors := job.Stats(), job.ExecutorStats()["slow"]
		equal(t, "capacities", []float64{stats["numbers"].Capacity, stats["held"].Capacity, stats["slow"].Capacity}, []float64{0, 0, 1})
		equal(t, "busy", []time.Duration{executors[0].Busy, executors[1].Busy}, []time.Duration{time.Second, 0})
		equal(t, "executed", []int64{executors[0].Executed, executors[1].Executed}, []int64{100, 0})
	})
}
