package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/etcdtest"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

func TestEndBringsAnEpochWithTheSamePlacesAndFencesTheLast(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	workers, first := r.start(3)
	if workers[0].Dir() == workers[1].Dir() {
		t.Error("two replicas share the folder", workers[0].Dir())
	}
	if diff := cmp.Diff(first[0].Assignment(), first[2].Assignment()); diff != "" {
		t.Error(diff)
	}
	// Worker 0 hears of the end through a link, and is the first to report it.
	first[0].End(fmt.Errorf("%w: a link broke", provider.ErrEpochEnded))
	r.wait("the end", first[1].Context().Done())
	first[1].End(errors.New("the disk is full"))
	if cause := context.Cause(first[1].Context()); !errors.Is(cause, provider.ErrEpochEnded) {
		t.Error("the cause is", cause)
	}
	r.must(first[0].Storage().Log.Append(r.ctx, entry(1)))

	second := r.next(workers...)
	if diff := cmp.Diff(first[0].Assignment().Workers, second[0].Assignment().Workers); diff != "" || second[0].Assignment().Epoch <= first[0].Assignment().Epoch {
		t.Errorf("epoch %d: %s", second[0].Assignment().Epoch, diff)
	}
	stale := first[0].Storage().Log
	for _, err := range []error{stale.Append(r.ctx, entry(2)), stale.Checkpoint(r.ctx, entry(1))} {
		if !errors.Is(err, provider.ErrEpochEnded) {
			t.Error("a write of the last epoch gave", err)
		}
	}
	r.must(second[0].Storage().Log.Append(r.ctx, entry(2)))
	r.until("the real cause", func(t registry.Topology) bool { return t.Epoch.Value.LastFailure == "the disk is full" })
}

func TestWorkersLeaveAndComeBackToTheirFolders(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	workers, first := r.start(3)
	slots := r.until("the epoch", func(registry.Topology) bool { return true }).Epoch.Value.Slots
	r.must(workers[1].Close())
	r.wait("the end", first[0].Context().Done())
	if _, err := workers[1].Next(r.ctx); !errors.Is(err, errClosed) {
		t.Error("Next after Close gave", err)
	}

	fewer := r.next(workers[0], workers[2])
	back := r.join()
	arrival := r.goNext(back)
	r.wait("the drain for the newcomer", fewer[0].Draining())
	r.wait("the drain for the newcomer", fewer[1].Draining())
	for _, o := range []<-chan outcome{arrival, r.goNext(workers[0]), r.goNext(workers[2])} {
		r.must((<-o).err)
	}
	now := r.until("three workers", func(t registry.Topology) bool { return len(t.Epoch.Value.Slots) == 3 }).Epoch.Value
	if back.Dir() != workers[1].Dir() || !slices.Contains(now.Slots, slots[1]) || now.Slots[0] != slots[0] || now.LastFailure != "" {
		t.Errorf("the folder %s became %s, the slots %v became %+v", workers[1].Dir(), back.Dir(), slots, now)
	}
}

func TestACopiedFolderDoesNotKeepAWorkerOut(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	r.config.Topology.Workers = 2
	original := r.join()
	copied := r.config
	copied.Dir = t.TempDir()
	r.must(os.CopyFS(copied.Dir, os.DirFS(r.config.Dir)))
	twin := r.joinAs(New(copied), "shape")
	r.next(original, twin)
}

func TestFailReachesEveryWorkerAlsoAfterEnd(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	r.config.Worker.Wait = time.Minute
	workers, epochs := r.start(2)
	epochs[1].End(errors.New("stopping"))
	r.wait("the end", epochs[0].Context().Done())
	waiting := r.goNext(workers[0])
	epochs[1].Fail(errors.New("the schema is wrong"))
	for _, o := range []outcome{<-waiting, <-r.goNext(workers[1])} {
		if o.err == nil || o.err.Error() != "the schema is wrong" {
			t.Errorf("Next gave %+v", o)
		}
	}
	restarted, _ := r.start(2)
	epochs[1].Fail(errors.New("too late"))
	r.next(restarted...)
}

func TestSpecSteersSupervisedWorkers(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	r.config.Topology.QueueSize = 64
	r.setSpec(func(s *registry.Spec) { *s = registry.Spec{Submission: 1, Binary: "one", Workers: 3} })
	supervised := func(slot string, submission uint64) provider.Cluster {
		c := &cluster{config: r.config, slot: slot, submission: submission}
		c.config.Dir += "/" + slot
		return c
	}
	var workers []provider.Worker
	for _, slot := range []string{"a-10", "a-9", "a-1"} {
		workers = append(workers, r.joinAs(supervised(slot, 1), "shape"))
	}
	epochs := r.next(workers...)
	if dir := r.config.Dir + "/a-10"; workers[0].Dir() != dir {
		t.Errorf("the folder is %s, not %s", workers[0].Dir(), dir)
	}

	active, changed := epochs[0].Active()
	r.setSpec(func(s *registry.Spec) { s.Inactive = true })
	r.wait("the deactivation", changed)
	if still, _ := epochs[0].Active(); !active || still {
		t.Errorf("active was %v and is %v", active, still)
	}

	r.setSpec(func(s *registry.Spec) { s.Workers, s.Settings.Ackers = 2, 5 })
	for _, e := range epochs {
		r.wait("the drain", e.Draining())
	}
	leftOut := r.goNext(workers[0])
	r.until("a worker to have drained", func(t registry.Topology) bool { return t.Members[0].Value.Waiting })
	r.must(epochs[1].Context().Err())
	epochs = r.next(workers[1:]...)
	active, _ = epochs[0].Active()
	if got := epochs[0].Assignment().Settings; got.Ackers != 5 || got.QueueSize != 64 || active {
		t.Errorf("the settings are %+v, and active is %v", got, active)
	}

	r.setSpec(func(s *registry.Spec) { s.Submission, s.Workers = 2, 1 })
	r.wait("the drain", epochs[0].Draining())
	r.wait("the drain", epochs[1].Draining())
	for _, o := range []<-chan outcome{leftOut, r.goNext(workers[1]), r.goNext(workers[2])} {
		if err := (<-o).err; !errors.Is(err, provider.ErrKilled) {
			t.Error("a worker of the old submission got", err)
		}
	}
	upgraded := r.joinAs(supervised("a-1", 2), "other")
	last := r.next(upgraded)[0]

	r.setSpec(func(s *registry.Spec) { s.Killed = true })
	r.wait("the drain", last.Draining())
	upgraded.Linger(r.ctx)
	_, joinErr := New(r.config).Join(r.ctx, provider.Program{Name: topology})
	if _, err := upgraded.Next(r.ctx); !errors.Is(err, provider.ErrKilled) || !errors.Is(joinErr, provider.ErrKilled) {
		t.Errorf("Next gave %v, and Join %v", err, joinErr)
	}
}

func TestADrainHasALimit(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	r.config.Worker.DrainTimeout = 200 * time.Millisecond
	_, epochs := r.start(2)
	epochs[1].Drain()
	r.wait("the drain", epochs[0].Draining())
	r.wait("the end", epochs[0].Context().Done())
	if cause := context.Cause(epochs[0].Context()); !strings.Contains(cause.Error(), "had not drained after 200ms") {
		t.Error(cause)
	}
}

func TestAFinishedTopologyLingersAndDismissesItsStandby(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	workers, _ := r.start(2)
	standby := r.join()
	dismissed := r.goNext(standby)
	r.until("the standby", func(t registry.Topology) bool { return len(t.Members) == 3 && t.Members[2].Value.Waiting })
	workers[0].Report(provider.Condition{State: "finished"})
	r.until("the finish", func(t registry.Topology) bool { return t.Epoch.Value.Finished })
	if err := (<-dismissed).err; !errors.Is(err, provider.ErrKilled) {
		t.Error("the standby got", err)
	}

	done := make(chan struct{})
	go func() { workers[0].Linger(r.ctx); close(done) }()
	for _, detail := range []string{"1%", "2%", "99%"} {
		workers[1].Report(provider.Condition{State: "running", Detail: detail})
	}
	r.until("the last detail", func(t registry.Topology) bool {
		var lingers, reported bool
		for _, m := range t.Members {
			lingers, reported = lingers || m.Value.Lingering, reported || m.Value.Condition.Detail == "99%"
		}
		return lingers && reported
	})
	select {
	case <-done:
		t.Fatal("one worker stopped lingering while the other ran")
	default:
	}
	workers[1].Linger(r.ctx)
	r.wait("the lingering", done)
}

// A Trident job regroups while its Close waits, if another worker has gone meanwhile.
func TestAWorkerThatLingersStillDoesInTheNextEpoch(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	workers, _ := r.start(2)
	done := make(chan struct{})
	go func() { workers[0].Linger(r.ctx); close(done) }()
	lingers := func(m registry.Record[registry.Member]) bool { return m.Value.Lingering }
	r.until("the lingering", func(t registry.Topology) bool { return slices.ContainsFunc(t.Members, lingers) })
	r.next(workers...)
	workers[1].Linger(r.ctx)
	if r.ctx.Err() != nil {
		t.Fatal("the second worker waited for the first, which lingers")
	}
	r.wait("the lingering", done)
}

func TestAWorkerThatWasCutOffDoesNotRunFinishedInputAgain(t *testing.T) {
	for _, stored := range []bool{false, true} {
		w, view := &worker{cluster: &cluster{}}, registry.Topology{Revision: 1}
		w.observe(view)
		w.view = registry.Topology{} // as when it registers again
		view.Epoch.Value = registry.Epoch{Finished: true, Stored: stored}
		w.observe(view)
		if errors.Is(w.refusal(), provider.ErrKilled) == stored {
			t.Errorf("with stored state %v, Next gives %v", stored, w.refusal())
		}
	}
}

func TestNextReturnsItsContextsError(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	r.config.Topology.Workers = 2
	w := r.join()
	ctx, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := w.Next(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	r.next(w, r.join())
}

func TestAnOutageLongerThanTheLeaseEndsTheEpochAndHeals(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	r.config.Etcd.SessionTimeout = 3 * time.Second
	workers, epochs := r.start(2)
	r.etcd.Stop(0)
	appended := make(chan error, 1)
	go func() { appended <- epochs[0].Storage().Log.Append(r.ctx, entry(1)) }()
	for _, e := range epochs {
		r.wait("the lease to run out", e.Context().Done())
		if cause := context.Cause(e.Context()); !errors.Is(cause, provider.ErrEpochEnded) || !errors.Is(cause, registry.ErrSessionLost) {
			t.Error(cause)
		}
	}
	r.etcd.Restart()
	r.must(<-appended)
	for i, e := range r.next(workers...) {
		if e.Self() != i {
			t.Errorf("worker %d is now %d", i, e.Self())
		}
	}
	r.until("the old records to go", func(t registry.Topology) bool { return len(t.Members) == 2 })
}

func TestTheLossOfEtcdsLeaderEndsNoEpoch(t *testing.T) {
	r := newRig(t, etcdtest.Options{Members: 3})
	r.config.Etcd.SessionTimeout = 8 * time.Second
	_, epochs := r.start(2)
	// A lease that is taken now and not renewed outlasts those that the workers have so far.
	clock, err := r.registry.Etcd.Grant(r.ctx, 8)
	r.must(err)
	r.must(registry.Put(r.ctx, r.registry, r.registry.SpecKey(topology), registry.Spec{}, clientv3.WithLease(clock.ID)))
	r.etcd.Stop(r.etcd.Leader())
	for number := range uint64(20) {
		r.must(epochs[0].Storage().Log.Append(r.ctx, entry(number+1)))
	}
	r.until("a lease's time to pass", func(t registry.Topology) bool { return !t.Spec.Exists() })
	epochs[0].Drain()
	r.wait("the drain", epochs[1].Draining())
	r.must(errors.Join(context.Cause(epochs[0].Context()), context.Cause(epochs[1].Context())))
}

func TestADeactivationIsObeyedOnceTheWorkerHasPaused(t *testing.T) {
	r := newRig(t, etcdtest.Options{})
	r.config.Topology.Workers = 1
	w, err := New(r.config).Join(r.ctx, provider.Program{Name: topology})
	r.must(err)
	defer w.Close()
	e := r.next(w)[0]
	_, changed := e.Active()
	r.must(registry.Put(r.ctx, r.registry, r.registry.SpecKey(topology), registry.Spec{Inactive: true}))
	r.wait("the order", changed)
	w.Report(provider.Condition{State: "stalled"})
	r.until("a record from after the order", func(now registry.Topology) bool {
		if now.Members[0].Value.Obeyed != 0 {
			t.Fatal("the worker has obeyed while it reads")
		}
		return now.Members[0].Value.Condition.State == "stalled"
	})
	want := provider.Condition{State: "running", Paused: true}
	w.Report(want)
	r.until("obedience", func(now registry.Topology) bool {
		m := now.Members[0].Value
		return m.Obeyed == now.Spec.Modified && m.After == e.Assignment().Epoch && m.Condition == want
	})
	select {
	case <-e.Draining():
		t.Error("an epoch drains although it reads nothing")
	default:
	}
	w.Report(provider.Condition{State: "stalled"})
	e.Drain()
	e = r.next(w)[0]
	r.until("no condition of an earlier epoch", func(now registry.Topology) bool {
		m := now.Members[0].Value
		return m.After == e.Assignment().Epoch && m.Condition == provider.Condition{}
	})
}
