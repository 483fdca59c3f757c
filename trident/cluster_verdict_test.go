package trident_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// holdOnce returns a function whose first call waits for the test, which learns of that from held.
func holdOnce(t *testing.T) (hold func(), held <-chan struct{}, resume func()) {
	var once atomic.Bool
	reached, resumed := make(chan struct{}), make(chan struct{})
	return func() {
		if once.Swap(true) {
			return
		}
		close(reached)
		select {
		case <-resumed:
		case <-t.Context().Done():
		}
	}, reached, func() { close(resumed) }
}

// rejoins has a worker that is cut off meet an error, and then take part again.
func (c *crew) rejoins(slot, misled string) {
	c.t.Helper()
	s := c.await(slot, misled, func(s trident.Status) bool { return s.Err != nil && strings.Contains(s.Err.Error(), misled) })
	if s.State == trident.Failed {
		c.t.Fatalf("%s gave up: %v", slot, s.Err)
	}
	c.Heal(slot)
	c.resize(len(c.jobs), slot)
}

// dir returns the folder of a slot that has no worker.
func (c *crew) dir(slot string) string {
	worker := lo.Must(c.Slot(slot).Join(c.t.Context(), provider.Program{Name: "test"}))
	lo.Must0(worker.Close())
	return worker.Dir()
}

func TestWorkerWhoseSnapshotIsSweptWhileItIsCutOffRejoins(t *testing.T) {
	snapshotEvery(t, 2)
	lines, want := events(1000, 300)
	log := memlog.New("a", 1).Append(0, lines...)
	c := newCrew(t, trident.Config{BatchRows: 200}, counting(log.Follow()), "a", "b")
	c.sync("a")
	c.await("a", "a snapshot", func(trident.Status) bool { return lo.T2(c.log()).A.Number > 0 })
	hold, held, resume := holdOnce(t)
	c.Intercept(func(op, name string, do func() error) error {
		if op == "open" && strings.HasPrefix(name, "snapshots/") {
			hold()
		}
		return do()
	})
	c.crash("b")
	c.add("c")
	<-held
	old := c.objects("snapshots/")
	c.Cut("c")
	for c.add("d"); lo.Some(c.objects("snapshots/"), old); {
		c.sync("d")
	}
	resume()
	c.rejoins("c", "is missing")
	equal(t, totals(t, c.tables["c"]), want)
}

func TestLeaderWhoseSinkHasMovedOnWhileItIsCutOffRejoins(t *testing.T) {
	hold, held, resume := holdOnce(t)
	watchSteps(t, func(step string, _ int) error {
		if step == "sink/before-write" {
			hold()
		}
		return nil
	})
	lines, _ := events(200, 30)
	log, out := memlog.New("a", 1).Append(0, lines[:100]...), tridenttest.NewOutput[event]()
	c := newCrew(t, trident.Config{}, func() (*trident.Topology, *trident.Table) { return copying(log.Follow(), out.Sink()) }, "a", "b")
	<-held
	c.Cut("a")
	c.add("c")
	log.Append(0, lines[100:]...)
	c.sync("b")
	resume()
	c.rejoins("a", "the state is an older copy")
	c.sync("a")
	equal(t, numbers(out), lo.RangeFrom[int64](0, len(lines)))
}

func TestWorkerThatCannotUseItsFolderLeavesAlone(t *testing.T) {
	lines, want := events(100, 30)
	c := newCrew(t, trident.Config{}, counting(memlog.New("a", 1).Append(0, lines...).Follow()), "a", "b")
	c.sync("a")
	c.crash("b")
	broken := &os.PathError{Op: "write", Path: "disk", Err: errInjected}
	var once atomic.Bool
	watchSteps(t, func(step string, _ int) error {
		return lo.Ternary[error](step == "state/create-head" && !once.Swap(true), broken, nil)
	})
	c.add("c")
	equal(t, errors.Is(c.jobs["c"].Wait(), broken), true)
	c.add("d")
	c.sync("a")
	equal(t, totals(t, c.tables["a"]), want)
}

func TestEmptyStoreThatAnotherJobLeftIsNotBuiltOn(t *testing.T) {
	lines, want := events(100, 30)
	c := newCrew(t, trident.Config{}, counting(memlog.New("a", 1).Append(0, lines...).Follow()), "a")
	c.sync("a")
	c.crash("a")
	left := lo.Must(state.Open(filepath.Join(c.dir("b"), "shards-1-of-1"), state.Options{}))
	lo.Must0(errors.Join(left.EnterEpoch(2), left.Close()))
	c.add("b")
	c.sync("b")
	equal(t, totals(t, c.tables["b"]), want)
}

func TestWorkerWithAnotherParallelismStandsBy(t *testing.T) {
	lines, want := events(100, 30)
	c := newCrew(t, trident.Config{Parallelism: 2}, counting(memlog.New("a", 1).Append(0, lines...).Follow()))
	c.Resize(2)
	c.add("a")
	c.config.Parallelism = 4
	c.add("b", "c")
	c.sync("b")
	equal(t, []any{totals(t, c.tables["c"]), c.jobs["a"].Status().State}, []any{want, trident.Waiting})
}
