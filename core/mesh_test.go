package core_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
)

func finishAll(t *testing.T, jobs []*core.Job) map[string]core.Stats {
	t.Helper()
	stats := finish(t, jobs[0])
	for _, job := range jobs[1:] {
		for id, s := range finish(t, job) {
			equal(t, "counts of "+id, []int64{s.Emitted, s.Executed, s.Acked}, []int64{stats[id].Emitted, stats[id].Executed, stats[id].Acked})
		}
	}
	return stats
}

func once(values ...any) func(*spout, *core.SpoutCollector) error {
	return func(s *spout, out *core.SpoutCollector) error {
		_ = out.Track(s.calls).Emit(values...) // the task reports its error
		return io.EOF
	}
}

func TestExecutorsAreDealtOut(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		var task *core.Task
		numbers(b, spout{}).Executors(2)
		b.Bolt("split", executing(nil)).Executors(2)
		b.Bolt("count", executing(nil)).Executors(4)
		b.Bolt("pinned", executing(nil)).Executors(3).OnWorkers(3, 1, 0)
		b.Bolt("last", bolt{prepare: func(b *bolt) error { task = b.task; return nil }}.factory)
		jobs := startAll(t, b, 2, core.Config{})
		equal(t, "workers", lo.Times(14, func(id int) int { return task.Worker(core.TaskID(id)) }), []int{-1, 0, 1, 0, 1, 0, 1, 0, 1, 1, 1, 0, 1, -1})
		equal(t, "ackers", task.Config().Ackers, 2)
		for _, job := range jobs {
			for i, w := range job.Workers() {
				equal(t, "executors", w.Executors, job.Topology().Describe().Assign(2)[i])
				equal(t, "has memory", w.Memory > 0, true)
			}
		}
	})
	b := core.NewBuilder("test")
	numbers(b, spout{}).OnWorkers().OnWorkers(0, -1)
	_, err := b.Build()
	mentions(t, err, "OnWorkers is []", "OnWorkers is [0 -1]")
}

func TestLocalOrShuffleStaysHomeAndNeedsNoCodec(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: func(s *spout, out *core.SpoutCollector) error {
			if s.calls > 10 {
				return io.EOF
			}
			return out.Emit(point{})
		}})
		b.Bolt("sink", executing(nil)).Executors(4).From("numbers", core.LocalOrShuffle())
		jobs := startAll(t, b, 2, core.Config{})
		finishAll(t, jobs)
		equal(t, "executed", lo.Map(jobs[1].ExecutorStats()["sink"], func(s core.Stats, _ int) int64 { return s.Executed }), []int64{0, 5, 0, 5})
	})
}

func TestValueIsEncodedOnceAndDecodedOnceOnEachWorker(t *testing.T) {
	type frame struct{ data []byte }
	for _, size := range []int{10, 3 << 20} {
		alone(t, func(t *testing.T, b *core.Builder) {
			var encoded, decoded, intact atomic.Int64
			data := bytes.Repeat([]byte("0123456789"), size/10)
			b.Codec(core.NewCodec("frame",
				func(f frame) ([]byte, error) { encoded.Add(1); return f.data, nil },
				func(data []byte) (frame, error) { decoded.Add(1); return frame{data}, nil }))
			b.Spout("frames", spout{next: once(frame{data}, "between", data[1:])}.factory).Output("a", "b", "c").Executors(2).OnWorkers(0)
			b.BasicBolt("sink", executing(func(_ *bolt, in core.Tuple) error {
				if bytes.Equal(in.Value(0).(frame).data, data) && in.Value(1) == "between" && bytes.Equal(in.Value(2).([]byte), data[1:]) {
					intact.Add(1)
				}
				return nil
			})).Executors(9).From("frames", core.All())
			equal(t, "acked", finishAll(t, startAll(t, b, 3, core.Config{}))["frames"].Acked, 2)
			equal(t, "encoded, decoded, intact", []int64{encoded.Load(), decoded.Load(), intact.Load()}, []int64{2, 4, 18})
		})
	}
}

func TestEmitThatCannotBeEncodedReachesNobody(t *testing.T) {
	for _, batches := range []bool{false, true} {
		alone(t, func(t *testing.T, b *core.Builder) {
			var answers journal
			numbers(b, spout{answers: &answers, next: func(s *spout, out *core.SpoutCollector) error {
				if s.calls == 1 {
					_ = out.Track("bad").Emit(point{})
					lo.Must0(out.Track("good").Emit(1))
				}
				return io.EOF
			}})
			if batches { // only a mark goes to the other worker
				b.BatchBolt("sink", func() core.BatchBolt { return idleBatch{} }).Executors(2).OnWorkers(0, 1).From("numbers", core.Global())
			} else {
				b.BasicBolt("sink", executing(nil)).Executors(2).OnWorkers(0, 1).From("numbers", core.All())
			}
			stats := finish(t, startAll(t, b, 2, core.Config{})[1])
			mentions(t, stats["numbers"].LastError, "Emit", "no codec for core_test.point")
			equal(t, "executed", stats["sink"].Executed, lo.Ternary[int64](batches, 1, 2))
			answers.expectUnordered(t, "fail bad", "ack good")
		})
	}
}

type idleBatch struct{}

func (idleBatch) Execute(core.Tuple, *core.Collector) error { return nil }
func (idleBatch) Finish(any, *core.Collector) error         { return nil }

func TestAbortOnOneWorkerEndsTheOthers(t *testing.T) {
	type unreadable struct{}
	for want, act := range map[string]func(*spout, *core.SpoutCollector){
		"no disk": func(s *spout, _ *core.SpoutCollector) { s.task.Abort(errors.New("no disk")) },
		"Send: the message for task 2, on another worker: there is no codec": func(s *spout, _ *core.SpoutCollector) { s.task.Send(2, point{}) },
		`sent: panic: torn`: func(_ *spout, out *core.SpoutCollector) { _ = out.Emit(unreadable{}) },
	} {
		alone(t, func(t *testing.T, b *core.Builder) {
			b.Codec(core.NewCodec("unreadable", func(unreadable) ([]byte, error) { return nil, nil }, func([]byte) (unreadable, error) { panic("torn") }))
			numbers(b, spout{next: func(s *spout, out *core.SpoutCollector) error {
				<-time.After(time.Second)
				act(s, out)
				return core.ErrIdle
			}})
			b.Bolt("sink", executing(nil)).From("numbers", core.Shuffle())
			own := lo.Reject(startAll(t, b, 3, core.Config{}), func(job *core.Job, _ int) bool { return errors.Is(job.Wait(), provider.ErrEpochEnded) })
			equal(t, "workers with a cause of their own", len(own), 1)
			if len(own) == 1 {
				mentions(t, own[0].Wait(), want)
			}
		})
	}
}

func TestWorkersThatDisagreeDoNotStart(t *testing.T) {
	for want, other := range map[string]core.Config{"run the same program": {Ackers: 5}, "Config.QueueSize is -1": {QueueSize: -1}} {
		alone(t, func(t *testing.T, b *core.Builder) {
			numbers(b, spout{})
			_, errs := startShares(t, build(t, b), core.Config{}, other)
			equal(t, "refused", lo.Count(errs, nil), 0)
			mentions(t, errors.Join(errs...), want)
		})
	}
}

func TestStuckBoltBoundsItsInputAndHoldsBackNothingElse(t *testing.T) {
	for _, c := range []struct{ queue, size, want int }{{8, 1, 9}, {1024, 1 << 20, 9}, {1024, 20 << 20, 2}} {
		alone(t, func(t *testing.T, b *core.Builder) {
			var heard journal
			gate, value := make(chan struct{}), make([]byte, c.size)
			numbers(b, spout{answers: &heard,
				next:    func(s *spout, out *core.SpoutCollector) error { return out.Track(s.calls).Emit(value) },
				receive: func(msg any, _ *core.SpoutCollector) error { heard.add("%v", msg); return nil },
			}).OnWorkers(0)
			b.BasicBolt("stuck", executing(behind(gate))).From("numbers", core.Shuffle()).QueueSize(c.queue).OnWorkers(1)
			b.Spout("others", spout{next: upTo(5000)}.factory).Output("n").OnWorkers(0)
			b.BasicBolt("free", executing(func(b *bolt, in core.Tuple) error {
				if in.Value(0) == 5000 {
					b.task.Send(1, "hello")
				}
				return nil
			})).From("others", core.Shuffle()).OnWorkers(1)

			jobs := startAll(t, b, 2, core.Config{})
			equal(t, "emitted to the stuck bolt", jobs[0].Stats()["numbers"].Emitted, int64(c.want))
			equal(t, "acked beside it", jobs[0].Stats()["others"].Acked, 5000)
			gate <- struct{}{}
			advance(ackDelay)
			heard.expect(t, "hello", "ack 1")

			jobs[0].Deactivate()
			close(gate)
			stop(t, jobs[1])
			stats := finishAll(t, jobs)["numbers"]
			equal(t, "acked", stats.Acked, stats.Emitted)
		})
	}
}

func TestSendersOfAllWorkersShareASlowBolt(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: forever}).Executors(3)
		b.BasicBolt("slow", executing(slow)).From("numbers", core.Shuffle()).QueueSize(8)
		jobs := startAll(t, b, 3, core.Config{})
		advance(9 * time.Second)
		stop(t, jobs[0])
		for i, s := range jobs[0].ExecutorStats()["numbers"] {
			if s.Acked < 200 {
				t.Errorf("the spout of worker %d got %d of 900 tuples through", i, s.Acked)
			}
		}
	})
}

func TestMessageArrivesBeforeLaterTuples(t *testing.T) {
	type heavy struct{}
	alone(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		b.Codec(core.NewCodec("heavy", func(heavy) ([]byte, error) { return nil, nil }, func([]byte) (heavy, error) {
			<-time.After(time.Second)
			return heavy{}, nil
		}))
		numbers(b, spout{next: func(s *spout, out *core.SpoutCollector) error {
			s.task.Send(2, heavy{})
			return once(1)(s, out)
		}})
		b.BasicBolt("sink", bolt{
			receive: func(*bolt, any) error { seen.add("message"); return nil },
			execute: func(*bolt, core.Tuple) error { seen.add("tuple"); return nil },
		}.factory).From("numbers", core.Shuffle())
		finishAll(t, startAll(t, b, 2, core.Config{}))
		seen.expect(t, "message", "tuple")
	})
}

// While the ball is being decoded, no worker has anything to do.
func TestEndWaitsForWhatIsOnItsWay(t *testing.T) {
	type ball struct{ left byte }
	alone(t, func(t *testing.T, b *core.Builder) {
		var hits atomic.Int64
		b.Codec(core.NewCodec("ball", func(b ball) ([]byte, error) { return []byte{b.left}, nil }, func(data []byte) (ball, error) {
			<-time.After(time.Second)
			return ball{data[0]}, nil
		}))
		numbers(b, spout{next: func(s *spout, _ *core.SpoutCollector) error { s.task.Send(2, ball{20}); return io.EOF }})
		b.Bolt("players", bolt{receive: func(b *bolt, msg any) error {
			hits.Add(1)
			if msg.(ball).left > 1 {
				b.task.Send(5-b.task.ID(), ball{msg.(ball).left - 1})
			}
			return nil
		}}.factory).Executors(2)
		finishAll(t, startAll(t, b, 3, core.Config{}))
		equal(t, "hits", hits.Load(), 20)
	})
}

func TestCountsAndErrorsOfOtherWorkersAreFresh(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: func(s *spout, out *core.SpoutCollector) error { lo.Must0(out.Emit(1)); return core.ErrIdle }})
		b.Bolt("sink", executing(func(*bolt, core.Tuple) error { panic("oops") })).From("numbers", core.Shuffle())
		jobs := startAll(t, b, 3, core.Config{})
		advance(time.Second)
		for _, job := range jobs {
			s := job.Stats()["sink"]
			equal(t, "counts", []int64{s.Executed, s.Errors, s.Restarts}, []int64{1, 1, 1})
			mentions(t, s.LastError, "sink (task 2): Execute: panic: oops")
			equal(t, "has a stack", s.LastError.Stack != nil, true)
		}
		lo.Must0(jobs[2].Stop(context.Background()))
		equal(t, "finished", jobs[2].WaitFinished(), false)
	})
}

func TestATimerThatSendsAcrossWorkersDoesNotKeepTheJobFromEnding(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: func(*spout, *core.SpoutCollector) error { return io.EOF }}).OnWorkers(0)
		other := func(b *bolt) core.TaskID { return 5 - b.task.ID() }
		// The two bolts keep each other busy for many waves.
		receive := func(b *bolt, msg any) error {
			if n := msg.(int); n > 0 {
				time.Sleep(10 * time.Millisecond)
				b.task.Send(other(b), n-1)
			}
			return nil
		}
		b.Bolt("a", bolt{receive: receive, prepare: func(b *bolt) error {
			b.task.Send(b.task.ID(), 200)
			go func() {
				for beat := time.Tick(20 * time.Millisecond); ; {
					select {
					case <-beat:
						b.task.Send(other(b), 0)
					case <-b.task.Context().Done():
						return
					}
				}
			}()
			return nil
		}}.factory).OnWorkers(0).From("numbers", core.Global())
		b.Bolt("b", bolt{receive: receive}.factory).OnWorkers(1).From("numbers", core.Global())
		for _, j := range startAll(t, b, 2, core.Config{}) {
			defer time.AfterFunc(time.Minute, func() { j.Abort(nil) }).Stop()
			if err := j.Wait(); err != nil {
				t.Error(err)
			}
		}
	})
}
