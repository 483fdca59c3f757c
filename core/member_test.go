package core_test

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/test/clustertest"
)

// join starts a worker in each slot, and lets them do all they can without time passing.
func join(t *testing.T, c *clustertest.Cluster, b *core.Builder, config core.Config, slots ...string) []*core.Job {
	t.Helper()
	topology := build(t, b)
	jobs := lo.Map(slots, func(slot string, _ int) *core.Job { return c.Start(slot, topology, config) })
	synctest.Wait()
	return jobs
}

func expectState(t *testing.T, c *clustertest.Cluster, slot, want string) {
	t.Helper()
	equal(t, "state of "+slot, c.Conditions()[slot].State, want)
}

// A backlog is a source that outlives its spouts, and gives a number again until it is acked.
type backlog struct {
	sync.Mutex
	waiting []int
	acked   int
	failed  int
}

type backlogSpout struct{ *backlog }

func (s backlogSpout) Next(out *core.SpoutCollector) error {
	s.Lock()
	if len(s.waiting) == 0 {
		s.Unlock()
		return io.EOF
	}
	n := s.waiting[0]
	s.waiting = s.waiting[1:]
	s.Unlock()
	return out.Track(n).Emit(n)
}

func (s backlogSpout) Ack(any, *core.SpoutCollector) error {
	s.Lock()
	defer s.Unlock()
	s.acked++
	return nil
}

func (s backlogSpout) Fail(id any, _ *core.SpoutCollector) error {
	s.Lock()
	defer s.Unlock()
	s.failed++
	s.waiting = append(s.waiting, id.(int))
	return nil
}

// working declares a topology that takes about 3 s for a backlog of 900.
func working(b *core.Builder) (source *backlog, seen *journal) {
	source, seen = &backlog{waiting: lo.Range(900)}, new(journal)
	b.Spout("numbers", func() core.Spout { return backlogSpout{source} }).Output("n").MaxPending(20)
	b.BasicBolt("slow", executing(func(b *bolt, in core.Tuple) error {
		seen.add("%v", in.Value(0))
		return slow(b, in)
	})).From("numbers", core.Shuffle()).Executors(3).Tasks(6)
	return source, seen
}

func TestLostWorkerHasItsTuplesReplayed(t *testing.T) {
	for name, lose := range map[string]func(*clustertest.Cluster, *core.Job){
		"cut":     func(c *clustertest.Cluster, _ *core.Job) { c.Cut("b") },
		"aborted": func(_ *clustertest.Cluster, job *core.Job) { job.Abort(nil) },
	} {
		alone(t, func(t *testing.T, b *core.Builder) {
			c := clustertest.New(t, 3)
			source, seen := working(b)
			jobs := join(t, c, b, core.Config{MessageTimeout: core.NoTimeout}, "a", "b", "c")
			advance(time.Second)
			lose(c, jobs[1])
			advance(time.Second)
			expectState(t, c, "a", "retrying")
			mentions(t, errors.New(c.Conditions()["a"].Detail), "the epoch has ended")
			equal(t, name+": failed", source.failed, 20)
			equal(t, "uptime between epochs", jobs[0].Uptime().Round(time.Second), time.Second)

			join(t, c, b, core.Config{MessageTimeout: core.NoTimeout}, "d")
			expectState(t, c, "a", "running")
			c.Heal("b")
			equal(t, "finished", jobs[0].WaitFinished(), true)
			finish(t, jobs[0])
			expectState(t, c, "a", "finished")
			equal(t, "acked and seen", []int{source.acked, len(lo.Uniq(seen.read()))}, []int{900, 900})
			equal(t, name+": aborted", errors.Is(jobs[1].Wait(), core.ErrAborted), name == "aborted")
		})
	}
}

func TestRebalanceLosesAndRepeatsNothing(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		c := clustertest.New(t, 2)
		source, seen := working(b)
		jobs := join(t, c, b, core.Config{}, "a", "b", "c")
		advance(time.Second)
		c.SetSettings(provider.Settings{Executors: map[string]int{"slow": 50, "none": 1}})
		c.Resize(3)
		advance(300 * time.Millisecond)
		expectState(t, c, "a", "running")
		equal(t, "workers and executors", []int{len(jobs[0].Workers()), len(jobs[2].ExecutorStats()["slow"])}, []int{3, 6})
		finishAll(t, jobs)
		equal(t, "acked, failed, seen", []int{source.acked, source.failed, len(seen.read())}, []int{900, 0, 900})
	})
}

func TestStoppedWorkerLeavesAndTheOthersGoOn(t *testing.T) {
	for leaver := range 3 {
		alone(t, func(t *testing.T, b *core.Builder) {
			c := clustertest.New(t, 3)
			source, seen := working(b)
			jobs := join(t, c, b, core.Config{}, "a", "b", "c")
			advance(time.Second)
			stop(t, jobs[leaver])
			equal(t, "the leaver finished", jobs[leaver].WaitFinished(), false)
			advance(2 * clustertest.DrainLimit)
			expectState(t, c, "a", "running")
			c.Resize(2)
			finishAll(t, lo.DropByIndex(jobs, leaver))
			equal(t, "acked, failed, seen", []int{source.acked, source.failed, len(seen.read())}, []int{900, 0, 900})
		})
	}
}

func TestKillIsACleanEnd(t *testing.T) {
	for _, drains := range []bool{true, false} {
		alone(t, func(t *testing.T, b *core.Builder) {
			var answers journal
			c := clustertest.New(t, 2)
			numbers(b, spout{next: forever, answers: &answers, life: &answers}).MaxPending(1)
			b.Bolt("sink", executing(func(b *bolt, in core.Tuple) error {
				<-time.After(time.Second)
				if drains {
					b.out.Ack(in)
				}
				return nil
			})).From("numbers", core.Shuffle())
			jobs := join(t, c, b, core.Config{MessageTimeout: core.NoTimeout}, "a", "b", "spare")
			c.Kill()
			for _, job := range jobs {
				finish(t, job)
				equal(t, "finished", job.WaitFinished(), false)
			}
			answers.expect(t, "open", "activate", "deactivate", lo.Ternary(drains, "ack 1", "fail 1"), "close")
		})
	}
}

func TestFatalErrorEndsEveryWorker(t *testing.T) {
	fatal := errors.New("no disk")
	for _, broken := range []bolt{
		{prepare: func(*bolt) error { return fatal }},
		{execute: func(b *bolt, _ core.Tuple) error { b.task.Abort(fatal); return nil }},
	} {
		alone(t, func(t *testing.T, b *core.Builder) {
			numbers(b, spout{next: forever})
			b.Bolt("broken", broken.factory).From("numbers", core.Shuffle())
			jobs := join(t, clustertest.New(t, 3), b, core.Config{}, "a", "b", "c")
			for _, job := range jobs {
				mentions(t, job.Wait(), "no disk")
			}
			equal(t, "the cause is kept", errors.Is(jobs[1].Wait(), fatal), true)
		})
	}
}

func TestSpoutsEmitWhileClusterAndJobAreActive(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		var calls journal
		c := clustertest.New(t, 2)
		numbers(b, spout{next: func(s *spout, _ *core.SpoutCollector) error { calls.add("%d", s.task.Index()); return nil }}).Executors(2)
		expectCalled := func(want ...string) {
			t.Helper()
			advance(time.Second)
			before := len(calls.read())
			advance(time.Second)
			(&journal{lines: lo.Uniq(calls.read()[before:])}).expectUnordered(t, want...)
		}
		c.SetActive(false)
		jobs := join(t, c, b, core.Config{}, "a", "b")
		jobs[0].Activate()
		advance(time.Second)
		calls.expect(t)

		jobs[1].Deactivate()
		c.SetActive(true)
		expectCalled("0")
		c.Resize(2)
		expectCalled("0")
		jobs[1].Activate()
		expectCalled("0", "1")
		c.SetActive(false)
		expectCalled()
	})
}

func TestSettingsFillWhatTheProgramLeaves(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		var seen journal
		c := clustertest.New(t, 1)
		c.SetSettings(provider.Settings{Ackers: 3, QueueSize: 5, MessageTimeout: time.Minute, MaxTaskParallelism: 1})
		numbers(b, spout{open: func(s *spout) error {
			seen.add("%v %v %v", s.task.Config().Ackers, s.task.Config().QueueSize, s.task.Config().MessageTimeout)
			return nil
		}}).Executors(4)
		job := join(t, c, b, core.Config{QueueSize: 7}, "a")[0]
		seen.expect(t, "3 7 1m0s")

		c.SetSettings(provider.Settings{SampleEvery: -1})
		c.Resize(1)
		mentions(t, job.Wait(), "SampleEvery is -1")
	})
}

func TestJobBeforeItsFirstEpoch(t *testing.T) {
	alone(t, func(t *testing.T, b *core.Builder) {
		numbers(b, spout{}).Executors(2)
		c := clustertest.New(t, 2)
		job := join(t, c, b, core.Config{}, "a")[0]
		advance(time.Minute)
		equal(t, "figures", fmt.Sprint(job.Uptime(), job.Workers(), len(job.ExecutorStats()["numbers"]), job.Stats()["numbers"].Emitted, job.Topology().Tasks("numbers")), "0s [] 2 0 [1 2]")
		_, err := build(t, b).Start(t.Context(), core.Config{Cluster: c.Slot("a")})
		mentions(t, err, "start topology", "already has a worker")
		stop(t, job)
	})
}

func TestAWorkerIsPausedOnlyOnceNextHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, input := clustertest.New(t, 1), make(chan struct{})
		b := core.NewBuilder("slow")
		b.Spout("reader", func() core.Spout {
			return core.SpoutFunc(func(*core.SpoutCollector) error {
				<-input
				return nil
			})
		})
		job := join(t, c, b, core.Config{}, "a")[0]
		expect := func(when string, paused bool) {
			t.Helper()
			time.Sleep(time.Second)
			want := provider.Condition{State: "running", Paused: paused}
			equal(t, "the conditions "+when, []provider.Condition{c.Conditions()["a"], job.Condition()}, []provider.Condition{want, want})
		}
		c.SetActive(false)
		expect("during Next", false)
		close(input)
		expect("after Next", true)
		c.SetActive(true)
		expect("once active", false)
	})
}
