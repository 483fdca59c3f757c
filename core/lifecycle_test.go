package core_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

// cleaning is a bolt that writes down its cleanup and why its context ended.
func cleaning(j *journal, execute func(*bolt, core.Tuple) error) bolt {
	return bolt{execute: execute, cleanup: func(b *bolt) error {
		j.add("cleanup %s: %v", b.task.Component(), context.Cause(b.task.Context()))
		return nil
	}}
}

func TestLifecycleOrder(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var life journal
		last := cleaning(&life, nil)
		last.prepare = func(*bolt) error {
			<-time.After(time.Second)
			life.add("prepare last")
			return nil
		}
		b.BasicBolt("last", last.factory).From("first", core.Shuffle())
		b.BasicBolt("first", cleaning(&life, forward).factory).From("numbers", core.Shuffle()).Output("n")
		numbers(b, spout{next: upTo(1), life: &life, answers: &life})
		run(t, b, core.Config{})
		life.expect(t, "open", "prepare last", "activate", "ack 1", "deactivate", "close",
			"cleanup first: task has stopped", "cleanup last: task has stopped")
	})
}

func TestStopDrains(t *testing.T) {
	for _, ackers := range []int{core.NoAckers, 2} {
		simulated(t, func(t *testing.T, b *core.Builder) {
			numbers(b, spout{next: forever}).Executors(2)
			b.BasicBolt("middle", executing(forward)).Executors(2).From("numbers", core.Shuffle()).Output("n")
			b.BasicBolt("last", executing(func(b *bolt, in core.Tuple) error {
				return errors.Join(slow(b, in), b.task.Context().Err())
			})).From("middle", core.Shuffle())
			job := start(t, b, core.Config{Ackers: ackers, QueueSize: 16})
			advance(time.Second)
			stop(t, job)
			stop(t, job)
			stats := job.Stats()
			n := stats["numbers"].Emitted
			equal(t, "acked, executed, errors", []int64{stats["numbers"].Acked, stats["last"].Executed, stats["last"].Errors}, []int64{n, n, 0})
			if n <= 100 {
				t.Errorf("only %d tuples were emitted, so none was left to drain", n)
			}
		})
	}
}

func TestStopWaitsForPendingTrees(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		var life journal
		numbers(b, spout{next: forever, life: &life, answers: &life}).MaxPending(1)
		b.Bolt("later", bolt{
			execute: func(b *bolt, in core.Tuple) error {
				time.AfterFunc(time.Second, func() { b.task.Send(b.task.ID(), in) })
				return nil
			},
			receive: func(b *bolt, msg any) error { b.out.Ack(msg.(core.Tuple)); return nil },
		}.factory).From("numbers", core.Shuffle())
		stop(t, start(t, b, core.Config{}))
		life.expect(t, "open", "activate", "deactivate", "ack 1", "close")
	})
}

func TestEndWaitsForAnExchangeOfMessages(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{
			next:    func(_ *spout, out *core.SpoutCollector) error { lo.Must0(out.Emit(1)); return io.EOF },
			receive: func(msg any, out *core.SpoutCollector) error { return out.Emit(msg) },
		})
		b.Bolt("back", executing(func(b *bolt, in core.Tuple) error {
			if n := in.Value(0).(int); n < 1000 {
				b.task.Send(in.SourceTask(), n+1)
			}
			return nil
		})).From("numbers", core.Shuffle())
		equal(t, "executed", run(t, b, core.Config{})["back"].Executed, 1000)
	})
}

func TestWhatCleanupEmitsIsProcessed(t *testing.T) {
	simulated(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: upTo(50)})
		b.BasicBolt("hoard", bolt{
			execute: func(b *bolt, in core.Tuple) error { b.held = append(b.held, in); return nil },
			cleanup: func(b *bolt) error {
				return errors.Join(lo.Map(b.held, func(in core.Tuple, _ int) error { return forward(b, in) })...)
			},
		}.factory).Executors(2).From("numbers", core.Shuffle()).Output("n")
		b.Bolt("last", executing(slow)).QueueSize(2).From("hoard", core.Shuffle())
		equal(t, "executed", run(t, b, core.Config{})["last"].Executed, 50)
	})
}

func TestAborts(t *testing.T) {
	cause := errors.New("the cause")
	type handles struct {
		job    *core.Job
		task   *core.Task
		cancel context.CancelCauseFunc
	}
	for name, abort := range map[string]func(handles){
		"by the job":     func(h handles) { h.job.Abort(cause); h.job.Abort(errors.New("a later cause")) },
		"by a task":      func(h handles) { h.task.Abort(cause) },
		"by the context": func(h handles) { h.cancel(cause) },
		"by a stop that runs out of time": func(h handles) {
			ctx, cancel := context.WithTimeoutCause(context.Background(), time.Second, cause)
			defer cancel()
			mentions(t, h.job.Stop(ctx), "before it had drained")
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulated(t, func(t *testing.T, b *core.Builder) {
				var life, cleanups journal
				var h handles
				numbers(b, spout{next: forever, life: &life, open: func(s *spout) error { h.task = s.task; return nil }})
				b.BasicBolt("blocked", cleaning(&cleanups, forward).factory).From("numbers", core.Shuffle()).Output("n")
				b.BasicBolt("stuck", cleaning(&cleanups, behind(nil)).factory).Tasks(2).From("blocked", core.Shuffle())
				var ctx context.Context
				ctx, h.cancel = context.WithCancelCause(t.Context())
				h.job = lo.Must(build(t, b).Start(ctx, core.Config{QueueSize: 4}))
				advance(0)
				abort(h)
				err := h.job.Wait()
				if !errors.Is(err, cause) {
					t.Fatalf("Wait returned %v", err)
				}
				life.expect(t, "open", "activate", "deactivate", "close")
				cleanups.expectUnordered(t, "cleanup blocked: "+err.Error(), "cleanup stuck: "+err.Error(), "cleanup stuck: "+err.Error())
				equal(t, "executed", h.job.Stats()["stuck"].Executed, 1)
			})
		})
	}
}

func TestFailedStartCleansUpWhatWasPrepared(t *testing.T) {
	cause := errors.New("no database")
	for _, fail := range []func() error{func() error { return cause }, func() error { panic(cause) }} {
		simulated(t, func(t *testing.T, b *core.Builder) {
			var life, cleanups journal
			numbers(b, spout{next: forever, life: &life})
			b.Bolt("store", bolt{
				prepare: func(b *bolt) error {
					if b.task.Index() == 1 {
						return fail()
					}
					return nil
				},
				cleanup: func(b *bolt) error { cleanups.add("task %d", b.task.ID()); return nil },
			}.factory).Tasks(3)
			b.Bolt("waiting", bolt{prepare: func(b *bolt) error {
				<-b.task.Context().Done()
				return b.task.Context().Err()
			}}.factory)
			job, err := build(t, b).Start(t.Context(), core.Config{})
			if job != nil || !errors.Is(err, cause) {
				t.Fatalf("Start returned %v, %v", job, err)
			}
			mentions(t, err, "store (task 3): Prepare")
			life.expect(t, "open", "close")
			cleanups.expect(t, "task 2")
		})
	}
}

func TestCleanupErrorsReachWait(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{next: upTo(0)})
		b.Bolt("file", bolt{cleanup: func(b *bolt) error {
			if b.task.Index() == 0 {
				panic("broken")
			}
			return errors.New("disk full")
		}}.factory).Tasks(2)
		mentions(t, start(t, b, core.Config{}).Wait(), "file (task 2): Cleanup: panic: broken", "file (task 3): Cleanup: disk full")
	})
}

type wrongSignature struct{ core.Spout }

func (wrongSignature) Ack(any) {}

type pointerMethod struct{ core.Bolt }

func (*pointerMethod) Cleanup() error { return nil }

func TestMethodThatWouldNeverBeCalledIsRefused(t *testing.T) {
	b := core.NewBuilder("test")
	b.Spout("s", func() core.Spout { return wrongSignature{} })
	mentions(t, build(t, b).Run(t.Context(), core.Config{}), "core.AckHandler", "check its signature")

	for want, made := range map[string]core.Bolt{"return a pointer": pointerMethod{}, "the factory returned nil": nil} {
		b = core.NewBuilder("test")
		numbers(b, spout{})
		b.Bolt("b", func() core.Bolt { return made })
		mentions(t, build(t, b).Run(t.Context(), core.Config{}), want)
	}
}
