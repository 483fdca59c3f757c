package trident_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

var clusterBatches = flag.Int("batches", 600, "how many batches the test of a cluster's bounds commits")

func TestWorkerLostAtEveryStepLeavesExactTotals(t *testing.T) {
	snapshotEvery(t, 4)
	steps := []string{
		"table/prepared", "replica/uploaded", "replica/appended", "replica/apply", "commit/after", "sink/after-write",
		"replica/exported", "replica/checkpointed", "replica/restored", "state/restore-move",
	}
	var crashAt atomic.Value
	reached := make(chan chan struct{})
	watchSteps(t, func(step string, _ int) error {
		if !crashAt.CompareAndSwap(step, "") {
			return nil
		}
		crashed := make(chan struct{})
		reached <- crashed
		<-crashed
		return fmt.Errorf("%w: %w", provider.ErrEpochEnded, errInjected)
	})
	lines, want := events(2*len(steps)*300, 900)
	log, out, slots := memlog.New("a", 3), tridenttest.NewOutput[event](), []string{"a", "b", "c"}
	c := newCrew(t, trident.Config{BatchRows: 25}, func() (*trident.Topology, *trident.Table) { return copying(log.Follow(), out.Sink()) }, slots...)
	replace := func(i int, with string) {
		c.crash(slots[i])
		slots[i] = with
		c.add(with)
	}
	for round, part := range lo.Chunk(lines, 300) {
		step := steps[round%len(steps)]
		crashAt.Store(step)
		log.Spread(part...)
		if strings.Contains(step, "restore") {
			replace(2, fmt.Sprint("fresh", round))
		}
		// The leader and the others take turns, with their disks and without.
		crashed, victim := <-reached, round%3
		c.jobs[slots[victim]].Abort()
		close(crashed)
		replace(victim, lo.Ternary(round < len(steps), slots[victim], fmt.Sprint("new", round)))
		c.sync(slots[0])
	}
	equal(t, totals(t, c.tables[slots[1]]), want)
	equal(t, slices.Sorted(slices.Values(numbers(out))), lo.RangeFrom[int64](0, len(lines)))
}

func TestLeaderThatIsCutOffCannotCommit(t *testing.T) {
	lines, want := events(2000, 300)
	log, out := memlog.New("a", 1).Append(0, lines[:500]...), tridenttest.NewOutput[event]()
	c := newCrew(t, trident.Config{}, func() (*trident.Topology, *trident.Table) { return copying(log.Follow(), out.Sink()) }, "a", "b")
	c.sync("a")
	var once atomic.Bool
	held, resume, late := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	c.Intercept(func(op, _ string, do func() error) error {
		if op != "append" || once.Swap(true) {
			return do()
		}
		close(held)
		<-resume
		err := do()
		late <- err
		return err
	})
	log.Append(0, lines[500:1000]...)
	<-held
	c.Cut("a")
	log.Append(0, lines[1000:1500]...)
	c.add("c")
	c.sync("c")
	close(resume)
	equal(t, errors.Is(<-late, provider.ErrEpochEnded), true)

	c.Heal("a")
	c.resize(3, "a")
	log.Append(0, lines[1500:]...)
	c.sync("a")
	equal(t, []any{totals(t, c.tables["a"]), numbers(out)}, []any{want, lo.RangeFrom[int64](0, len(lines))})
}

func TestCommitThatLandsAfterItsLeaderGaveUpCountsOnce(t *testing.T) {
	lines, want := events(1000, 100)
	log := memlog.New("a", 1).Append(0, lines[:500]...)
	c := newCrew(t, trident.Config{}, counting(log.Follow()), "a", "b")
	c.sync("a")
	var once atomic.Bool
	c.Intercept(func(op, _ string, do func() error) error {
		err := do()
		if op != "append" || once.Swap(true) {
			return err
		}
		return fmt.Errorf("%w: timed out", provider.ErrEpochEnded)
	})
	log.Append(0, lines[500:]...)
	c.sync("b")
	equal(t, []any{once.Load(), totals(t, c.tables["b"]), c.jobs["a"].Stats().Records}, []any{true, want, int64(1000)})
}

func TestOutageOfTheBlobStoreStallsAndHeals(t *testing.T) {
	snapshotEvery(t, 2)
	lines, want := events(2000, 300)
	log := memlog.New("a", 2).Spread(lines[:1000]...)
	c := newCrew(t, trident.Config{BatchRows: 100, Retries: -1}, counting(log.Follow()), "a", "b")
	c.sync("a")
	before := totals(t, c.tables["a"])
	c.Intercept(func(op, _ string, do func() error) error {
		if op == "read" || op == "append" || op == "checkpoint" {
			return do()
		}
		return io.ErrUnexpectedEOF
	})
	log.Spread(lines[1000:]...)
	contains(t, c.awaitState("b", trident.Stalled).Err, "the blob store is failing")
	equal(t, totals(t, c.tables["a"]), before)

	c.crash("b")
	c.add("c")
	c.await("c", "the outage", func(s trident.Status) bool { return s.State == trident.Restoring && s.Err != nil })
	c.Intercept(nil)
	c.sync("c")
	equal(t, totals(t, c.tables["c"]), want)
}

func TestStalledSinkOutlastsSnapshotsAndRescales(t *testing.T) {
	snapshotEvery(t, 3)
	var down atomic.Bool
	var c *crew
	var rescale sync.Once
	rescaled := make(chan struct{})
	down.Store(true)
	watchSteps(t, func(step string, _ int) error {
		if step == "sink/after-write" {
			rescale.Do(func() { c.Resize(2); close(rescaled) })
		}
		return lo.Ternary(step == "sink/before-write" && down.Load(), errInjected, nil)
	})
	lines, want := events(3000, 2000)
	log, out := memlog.New("a", 1).Append(0, lines[:1500]...), tridenttest.NewOutput[event]()
	c = newCrew(t, trident.Config{BatchRows: 50, Memory: 50 << 10}, func() (*trident.Topology, *trident.Table) { return copying(log.Follow(), out.Sink()) }, "a", "b")
	c.await("b", "the backlog", func(s trident.Status) bool {
		return s.Records == 1500 && s.Sinks[0].Batches == 30 && s.Sinks[0].Err != nil
	})
	checkpoint, _ := c.log()
	equal(t, checkpoint.Number > 10, true)

	c.crash("a", "b")
	c.Resize(3)
	c.add("c", "d", "e")
	log.Append(0, lines[1500:]...)
	c.await("c", "all records", func(s trident.Status) bool { return s.Records == 3000 })
	down.Store(false)
	<-rescaled
	c.crash("d")
	c.sync("c")
	equal(t, []any{totals(t, c.tables["c"]), numbers(out)}, []any{want, lo.RangeFrom[int64](0, len(lines))})
}

func TestGracefulRescaleRepeatsNoDelivery(t *testing.T) {
	var calls atomic.Int64
	lines, _ := events(100, 10)
	log := memlog.New("a", 1).Append(0, lines...)
	c := newCrew(t, trident.Config{BatchRows: 10}, func() (*trident.Topology, *trident.Table) {
		return copying(log.Follow(), trident.Deliver(func(context.Context, string, event) error { calls.Add(1); return nil }))
	}, "a")
	c.await("a", "every row", func(trident.Status) bool { return calls.Load() == 100 })
	c.add("b")
	c.resize(2, "b")
	c.sync("b")
	equal(t, calls.Load(), 100)
}

func TestKeyStaysDeletedWhenItsShardComesBack(t *testing.T) {
	snapshotEvery(t, 3)
	lines, _ := events(600, 600)
	log := memlog.New("a", 1).Append(0, lines...)
	c := newCrew(t, trident.Config{BatchRows: 100, Memory: 20 << 10}, func() (*trident.Topology, *trident.Table) {
		topology := trident.New("test")
		return topology, topology.Stream("events", log.Follow(), format.JSON[event]()).Tombstones("user").
			GroupBy("user").PersistentAggregate("users", ops.Count(), ops.Sum("bytes"))
	}, "a", "b")
	c.sync("a")
	// The second worker's disk comes back once when the log still leads on from it, and once when it does not.
	for round, batches := range []int{0, 20} {
		c.crash("b")
		c.add("c")
		for i := range 100 {
			log.Add(memlog.Record{Key: fmt.Append(nil, "u", 100*round+i)})
		}
		for range 1 + batches {
			c.sync("c")
		}
		c.crash("c")
		c.add("b")
		c.sync("b")
		left := totals(t, c.tables["b"])
		equal(t, []any{len(left), lo.HasKey(left, fmt.Sprint("u", 100*round))}, []any{500 - 100*round, false})
	}
}

func TestRestoreFollowsTheKeysAndSurvivesChanges(t *testing.T) {
	snapshotEvery(t, 4)
	const keys = 20_000
	passes := lo.Ternary(testing.Short(), 15, 50)
	log := memlog.New("a", 1)
	c := newCrew(t, trident.Config{BatchRows: keys}, counting(log.Follow()), "a", "b")
	for range passes {
		rounds(log, keys)
		c.sync("a")
	}
	size := c.await("a", "the size", func(s trident.Status) bool { return s.StateBytes > keys*8 }).StateBytes

	opening, proceed := make(chan struct{}, 100), make(chan struct{})
	c.Intercept(func(op, _ string, do func() error) error {
		if op == "open" {
			opening <- struct{}{}
			<-proceed
		}
		return do()
	})
	c.crash("b")
	c.add("c")
	<-opening
	s := c.awaitState("c", trident.Restoring)
	if s.ToRestore > 5*size {
		t.Errorf("a restore of %d bytes of keys, after %d updates of each, reads %d bytes", size, passes, s.ToRestore)
	}
	contains(t, getText(t, c.jobs["c"], "/api/job"), fmt.Sprintf(`"restore":{"done":0,"total":%d}`, s.ToRestore))
	c.await("c", "its report", func(trident.Status) bool { return strings.HasPrefix(c.Conditions()["c"].Detail, "0 B of ") })

	c.Resize(3)
	c.add("d", "e")
	c.crash("a")
	close(proceed)
	c.Intercept(nil)
	c.sync("d")
	got := totals(t, c.tables["e"])
	equal(t, []any{len(got), lo.Uniq(lo.Values(got))}, []any{keys, []total{{int64(passes), int64(passes)}}})
}

func TestLogAndBlobsStayBounded(t *testing.T) {
	n := lo.Ternary(testing.Short(), 300, *clusterBatches)
	lines, want := events(4*n, 50)
	c := newCrew(t, trident.Config{BatchRows: 4}, counting(memlog.New("a", 1).Append(0, lines...).Bounded()), "a", "b")
	var entries, objects int
	c.await("a", "the end", func(s trident.Status) bool {
		_, now := c.log()
		entries, objects = max(entries, len(now)), max(objects, len(c.objects("")))
		return s.State == trident.Finished
	})
	equal(t, totals(t, c.tables["b"]), want)
	if entries > 256 || objects > 2*256 {
		t.Errorf("over %d batches the log reached %d entries, and the blobs %d objects", n, entries, objects)
	}
}

func TestDamagedObjectIsNamed(t *testing.T) {
	snapshotEvery(t, 8)
	lines, _ := events(1100, 300)
	damage := map[string]func([]byte) []byte{
		"flipped": func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
		"cut":     func(b []byte) []byte { return b[:len(b)-1] },
		"missing": nil,
	}
	for _, prefix := range []string{"deltas/", "snapshots/"} {
		for how, change := range damage {
			t.Run(prefix+how, func(t *testing.T) {
				c := newCrew(t, trident.Config{BatchRows: 100}, counting(memlog.New("a", 1).Append(0, lines...).Follow()), "a")
				c.await("a", "a snapshot", func(s trident.Status) bool { return s.Records == 1100 && lo.T2(c.log()).A.Number > 0 })
				c.crash("a")
				name, blobs := lo.LastOrEmpty(c.objects(prefix)), c.Storage().Blobs
				data := lo.Must(io.ReadAll(lo.Must(blobs.Open(t.Context(), name))))
				lo.Must0(blobs.Delete(t.Context(), name))
				if change != nil {
					lo.Must0(blobs.Put(t.Context(), name, func(w io.Writer) error { return lo.T2(w.Write(change(data))).B }))
				}
				c.add("b")
				equal(t, errors.Is(c.jobs["b"].Wait(), state.ErrLost), true)
				contains(t, c.jobs["b"].Wait(), name)
				contains(t, trident.Checkout(t.Context(), c.Storage(), t.TempDir()), name)
			})
		}
	}
}

func TestDamagedLocalStoreIsMadeAgain(t *testing.T) {
	var damage atomic.Bool
	watchSteps(t, func(step string, _ int) error {
		return lo.Ternary(step == "table/loaded" && damage.Swap(false), state.ErrCorrupt, nil)
	})
	lines, want := events(3000, 300)
	log := memlog.New("a", 1).Append(0, lines[:1000]...)
	c := newCrew(t, trident.Config{}, counting(log.Follow()), "a", "b")
	c.sync("a")
	damage.Store(true)
	log.Append(0, lines[1000:2000]...)
	c.sync("a")

	// Damage that is found when the store is opened.
	c.crash("b")
	worker := lo.Must(c.Slot("b").Join(t.Context(), provider.Program{Name: "test"}))
	cut := 0
	lo.Must0(filepath.WalkDir(worker.Dir(), func(path string, file fs.DirEntry, err error) error {
		if err != nil || file.Name() != "MANIFEST" {
			return err
		}
		cut++
		return os.Truncate(path, 3)
	}))
	lo.Must0(worker.Close())
	c.add("b")
	log.Append(0, lines[2000:]...)
	c.sync("b")
	equal(t, []any{damage.Load(), cut, totals(t, c.tables["a"])}, []any{false, 1, want})
}

// gated counts by user, through a function that holds the user "slow" until its context ends or the gate opens.
func gated(source coordinator.Source, held chan<- context.Context, gate <-chan struct{}) func() (*trident.Topology, *trident.Table) {
	type visit struct{ User string }
	return func() (*trident.Topology, *trident.Table) {
		topology := trident.New("gated")
		hold := ops.Row(func(ctx context.Context, v visit, emit func(visit)) error {
			emit(v)
			if v.User == "slow" {
				held <- ctx
				select {
				case <-gate:
				case <-ctx.Done():
				}
			}
			return ctx.Err()
		})
		return topology, topology.Stream("visits", source, format.JSON[visit]()).Map(hold).GroupBy("user").PersistentAggregate("users", ops.Count())
	}
}

func TestAJobThatHasRegroupedIsNotFinishedWhileItReads(t *testing.T) {
	log, held, gate := memlog.New("a", 1).Append(0, line("quick", 1)), make(chan context.Context, 10), make(chan struct{})
	c := newCrew(t, trident.Config{}, gated(log.Bounded(), held, gate), "a", "b")
	equal(t, errors.Join(c.jobs["a"].Wait(), c.jobs["b"].Wait()), nil)
	log.Append(0, line("slow", 1))
	c.crash("b")
	c.Resize(1)
	<-held
	c.awaitState("a", trident.Running)
	close(gate)
	equal(t, c.awaitState("a", trident.Finished).Records, int64(2))
}

func TestAbortCutsADrainShort(t *testing.T) {
	log, held := memlog.New("a", 1).Append(0, line("slow", 1)), make(chan context.Context, 10)
	c := newCrew(t, trident.Config{}, gated(log.Follow(), held, nil), "a")
	ctx := <-held
	c.Resize(1)
	c.jobs["a"].Abort()
	// Were it left to the drain, the function would be stopped by that one's timeout.
	equal(t, []bool{errors.Is(context.Cause(ctx), core.ErrAborted), errors.Is(c.jobs["a"].Wait(), core.ErrAborted)}, []bool{true, true})
}
