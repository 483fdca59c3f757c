package simulation

import (
	"context"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/test/clustertest"
)

// A world is one schedule. One goroutine runs at a time, so nothing in it is locked.
type world struct {
	*rand.Rand
	t     *testing.T
	seed  uint64
	dir   string
	began time.Time

	input    *input
	machines []*machine
	// cluster and etcd are nil if the job runs alone. workers is how many it is to have, and size has.
	cluster       *clustertest.Cluster
	etcd          *etcd
	workers, size int

	sinks     map[string]*sink
	delivered map[string]passed // by id
	reads     []read
	// newestRead is the highest txid among them.
	newestRead uint64

	// odds has, for the mishaps that this world has at all, one in how many chances they take.
	odds map[string]int
	// calm is set once nothing more is to go wrong.
	calm bool
	// finishing is set once each process that starts is to finish the job.
	finishing bool
	// behind is set once a task has left timers for a later batch, and betweenSteps while the last commit is of such a batch.
	behind, betweenSteps bool
	commits              int
	// trap is given the process that takes the step after so many more.
	trap     func(*process)
	trapStep int

	life   context.Context
	end    context.CancelFunc
	busy   sync.WaitGroup
	steps  hash.Hash64
	counts map[string]int
}

// mishaps are what may befall any message or call, with their odds in the worst of worlds.
var mishaps = []lo.Entry[string, int]{
	{Key: "long delay", Value: 60},
	{Key: "request lost", Value: 25}, {Key: "answer lost", Value: 12}, {Key: "request late", Value: 12}, {Key: "request repeated", Value: 10},
	{Key: "link broken", Value: 120}, {Key: "task/lose tuple", Value: 150}, {Key: "task/repeat event", Value: 8},
	{Key: "disk failed", Value: 300}, {Key: "source failed", Value: 30}, {Key: "function failed", Value: 100},
	{Key: "commit/before", Value: 15}, {Key: "commit/after", Value: 15}, {Key: "table/prepared", Value: 200}, {Key: "table/publish", Value: 200},
}

func newWorld(t *testing.T, seed uint64, dir string) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), t: t, seed: seed, dir: dir, began: time.Now(), steps: fnv.New64a(),
		sinks: map[string]*sink{}, delivered: map[string]passed{}, odds: map[string]int{}, counts: map[string]int{},
	}
	w.life, w.end = context.WithCancel(context.Background())
	// A world with few kinds of trouble gets further into each than one with all.
	for _, m := range mishaps {
		if w.IntN(2) == 0 {
			w.odds[m.Key] = m.Value << w.IntN(3)
		}
	}
	machines := 1
	if w.IntN(5) < 3 {
		machines = []int{2, 2, 3}[w.IntN(3)]
		w.workers = 1 + max(w.IntN(machines), w.IntN(machines))
		w.cluster, w.etcd, w.size = clustertest.New(t, w.workers), newEtcd(), w.workers
		w.count("schedules on a cluster")
	} else {
		w.count("schedules in one process")
	}
	w.input = newInput(w.Rand, w.cluster == nil && w.IntN(3) == 0)
	w.drawLimits()
	for i := range machines {
		w.machines = append(w.machines, newMachine(w, string(rune('a'+i))))
	}
	return w
}

// drawLimits lowers Gale's limits, each in some worlds, so that a few rows reach them.
func (w *world) drawLimits() {
	limits.MinCheckpointCost = int64(2+w.IntN(8)) << 18 // a snapshot after so many batches
	limits.Retention.Bytes = lo.SampleBy([]int64{0, 2 << 10, 1 << 20}, w.IntN)
	limits.StepRows = lo.SampleBy([]int{1, 2, 2, 3, 4, 6, 10, 0}, w.IntN)
	limits.InboxBytes = w.sometimes(8, 512<<w.IntN(5))
	limits.FrameBytes = int(w.sometimes(3, 1+w.Int64N(100)))
	limits.SliceBytes = w.sometimes(3, 1+w.Int64N(200))
	limits.StagedBytes = w.sometimes(4, 1+w.Int64N(500))
}

// sometimes returns a limit in one of so many worlds, and otherwise zero, which stands for the usual one.
func (w *world) sometimes(odds int, limit int64) int64 {
	if w.IntN(odds) > 0 {
		return 0
	}
	return limit
}

func (w *world) run() {
	defer failpoint.Set(w.hit)()
	for _, m := range w.machines {
		w.busy.Go(m.run)
	}
	for _, records := range w.input.chunks {
		w.input.feed(records)
		w.strike()
		time.Sleep(w.upTo(40 * time.Millisecond))
	}
	if w.input.ending.finished {
		w.step("", "finish")
		w.count("jobs that are finished")
		w.finishing = true
		if p := w.machines[0].process; !p.dead {
			p.stop()
		}
		w.strike()
	}
	for i := 0; i < 2 && w.betweenSteps; i++ {
		w.strike()
	}
	w.step("", "calm")
	w.calm = true
	w.check(w.settle())
	w.end()
	w.busy.Wait()
	time.Sleep(time.Minute) // a goroutine that outlasts this fails the bubble
	for _, m := range w.machines {
		m.drive.Detach()
		lo.Must0(os.RemoveAll(m.dir))
	}
}

// fail ends the whole program, since a job that has gone wrong may never end.
func (w *world) fail(format string, args ...any) {
	fmt.Printf("seed %d fails: %s\n", w.seed, fmt.Sprintf(format, args...))
	_ = os.RemoveAll(w.dir) // the failure is what counts
	os.Exit(1)
}

func (w *world) step(who, what string) {
	_, _ = io.WriteString(w.steps, who+what+time.Since(w.began).String()) // a hash takes all
	w.note(who, what)
}

// note is for the trace alone.
func (w *world) note(who string, what ...any) {
	if *tracing {
		fmt.Printf("%12.6f %-4s %s", time.Since(w.began).Seconds(), who, fmt.Sprintln(what...))
	}
}

func (w *world) count(what string) { w.counts[what]++ }

func (w *world) befalls(mishap string) bool {
	if odds := w.odds[mishap]; odds == 0 || w.calm || w.IntN(odds) > 0 {
		return false
	}
	w.step("", mishap)
	w.count("mishap: " + mishap)
	return true
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }

// delay returns how long something takes.
func (w *world) delay() time.Duration {
	if w.befalls("long delay") {
		return w.upTo(time.Second >> w.IntN(6))
	}
	return w.upTo(2*time.Millisecond) * time.Duration(w.IntN(2))
}

// later calls f after a while, or at the world's end.
func (w *world) later(d time.Duration, f func()) {
	w.busy.Go(func() {
		backoff.Sleep(w.life, d)
		f()
	})
}

// hit is called at Gale's failpoints.
func (w *world) hit(step string) error {
	// Reads come where they are most likely to go wrong: around commits, folds and restores.
	if strings.HasPrefix(step, "replica/") && w.IntN(3) == 0 || strings.HasPrefix(step, "state/") && w.IntN(20) == 0 {
		w.readSoon()
	}
	if w.IntN(4) == 0 && step != "task/repeat event" {
		time.Sleep(w.delay())
	}
	if step == "replica/checkpointed" || step == "state/truncated" {
		w.count("reached " + step)
	}
	w.followSteps(step)
	if w.befalls(step) {
		return errMishap
	}
	return nil
}

// mostCommits is far more than a schedule has records and timers. It ends a job that goes round in circles before that costs much.
const mostCommits = 2000

// followSteps notes where work is split over batches, and often brings the next fault forward to there.
func (w *world) followSteps(failpoint string) {
	switch failpoint {
	case "step/behind":
		w.behind = true
	case "step/overflow":
		w.count("inboxes that overflowed")
	case "sink/spill":
		w.count("sorts that spilled")
	case "commit/after":
		w.commits++
		if w.commits > mostCommits {
			w.fail("progress: the job has not caught up after %d commits", mostCommits)
		}
		w.betweenSteps = w.behind
		w.behind = false
		if !w.betweenSteps {
			return
		}
		w.count("steps that left more to do")
		if w.IntN(3) == 0 {
			w.trapStep = min(w.trapStep, w.IntN(12))
		}
	}
}
