package trident_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/tridenttest"
)

// smallFrames makes a batch of a few hundred rows spill, and take several writes.
func smallFrames(t *testing.T) {
	limits.FrameBytes = 500
	t.Cleanup(func() { limits.FrameBytes = 0 })
}

// dealt writes each event to a sink by way of all tasks, so that the sink must restore their order.
func dealt(source coordinator.Source, to coordinator.Sink) *trident.Topology {
	t := trident.New("test")
	t.Stream("events", source, format.JSON[event]()).Shuffle().To("copy", to)
	return t
}

func numbersInFolder(dir string) (numbers []int64) {
	for _, path := range lo.Must(filepath.Glob(filepath.Join(dir, "*.jsonl"))) {
		for text := range strings.Lines(string(lo.Must(os.ReadFile(path)))) {
			var e event
			lo.Must0(json.Unmarshal([]byte(text), &e))
			numbers = append(numbers, e.Bytes)
		}
	}
	return numbers
}

func TestCrashesBetweenTheWritesOfOneBatch(t *testing.T) {
	smallFrames(t)
	lines, _ := events(800, 50)
	folder := t.TempDir()
	topology := dealt(memlog.New("a", 1).Append(0, lines...).Bounded(), file.Folder(folder, file.Every(0)))
	config := trident.Config{Dir: t.TempDir(), BatchRows: 400, Parallelism: 3}

	// Each run gets one write further, and dies at a step of it or of the next.
	steps := []string{"sink/after-write", "folder/rename", "sink/before-write"}
	var crashAt atomic.Value
	var writes atomic.Int64
	started := make(chan *trident.Job, 1)
	watchSteps(t, func(step string, _ int) error {
		if step == "sink/after-write" {
			writes.Add(1)
		}
		if writes.Load() > 0 && crashAt.CompareAndSwap(step, "") {
			(<-started).Abort()
			return errInjected
		}
		return nil
	})
	crashes := 0
	for ; ; crashes++ {
		writes.Store(0)
		crashAt.Store(steps[crashes%len(steps)])
		job := start(t, topology, config)
		started <- job
		if job.Wait() == nil {
			equal(t, crashes > int(job.Stats().Txid), true)
			break
		}
		closeJob(t, job)
	}
	equal(t, numbersInFolder(folder), lo.RangeFrom[int64](0, len(lines)))
}

func TestFolderWhoseMarkerWentBackWithinABatchIsRefused(t *testing.T) {
	smallFrames(t)
	lines, _ := events(400, 50)
	folder := t.TempDir()
	marker := filepath.Join(folder, ".gale-marker")
	var older []byte
	watchSteps(t, func(step string, n int) error {
		switch {
		case step == "sink/after-write" && n == 1:
			older = lo.Must(os.ReadFile(marker))
		case step == "sink/before-write" && n == 3:
			return coordinator.Permanent(errInjected)
		}
		return nil
	})
	topology := dealt(memlog.New("a", 1).Append(0, lines...).Bounded(), file.Folder(folder))
	config := trident.Config{Dir: t.TempDir()}
	_, err := topology.Run(t.Context(), config)
	equal(t, errors.Is(err, errInjected), true)

	lo.Must0(os.WriteFile(marker, older, 0o600))
	_, err = topology.Run(t.Context(), config)
	contains(t, err, "has gone back within txid 1")
	// A consumer may have taken the second file, so its rows must not be written again.
	lo.Must0(os.Remove(lo.Must(filepath.Glob(filepath.Join(folder, "*.jsonl")))[1]))
	_, err = topology.Run(t.Context(), config)
	contains(t, err, "one of the two is an older copy")
}

// calls records what Deliver is given. At the rows in stalls it waits until the job stops.
type calls struct {
	// failFrom, unless it is zero, is the first row for which it fails.
	failFrom atomic.Int64
	stalls   []int64
	stalled  chan struct{}
	mu       sync.Mutex
	numbers  []int64
	ids      []string
}

func (c *calls) sink() coordinator.Sink {
	return trident.Deliver(func(ctx context.Context, id string, e event) error {
		if from := c.failFrom.Load(); from > 0 && e.Bytes >= from {
			return errInjected
		}
		c.mu.Lock()
		c.numbers = append(c.numbers, e.Bytes)
		c.ids = append(c.ids, id)
		c.mu.Unlock()
		if lo.Contains(c.stalls, e.Bytes) {
			c.stalled <- struct{}{}
			<-ctx.Done()
		}
		return nil
	})
}

// check wants each row of one batch once, with its place in the batch in its id.
func (c *calls) check(t *testing.T, rows int) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	equal(t, c.numbers, lo.RangeFrom[int64](0, rows))
	stem := strings.TrimSuffix(c.ids[0], "0")
	equal(t, c.ids, lo.Times(rows, func(i int) string { return fmt.Sprint(stem, i) }))
}

func TestDeliverGoesOnFromTheRowAtWhichItWasStopped(t *testing.T) {
	smallFrames(t)
	lines, _ := events(100, 5)
	log := memlog.New("a", 1).Append(0, lines...)
	config := trident.Config{Dir: t.TempDir()}
	c := &calls{stalls: []int64{41, 43}, stalled: make(chan struct{}, 2)}
	for range c.stalls {
		ctx, stop := context.WithCancel(t.Context())
		job := lo.Must(dealt(log.Follow(), c.sink()).Start(ctx, config))
		<-c.stalled
		stop()
		equal(t, job.Wait(), nil)
		closeJob(t, job)
	}
	run(t, dealt(log.Bounded(), c.sink()), config)
	c.check(t, len(lines))
}

func TestDeliverGoesOnFromItsRowUnderAnotherLeader(t *testing.T) {
	smallFrames(t)
	lines, _ := events(100, 5)
	log := memlog.New("a", 1).Append(0, lines...)
	c := new(calls)
	c.failFrom.Store(41)
	crew := newCrew(t, trident.Config{}, func() (*trident.Topology, *trident.Table) { return copying(log.Follow(), c.sink()) }, "a")
	crew.await("a", "the failure", func(s trident.Status) bool { return len(s.Sinks) > 0 && s.Sinks[0].Err != nil })
	// The graceful end of the epoch puts the place into the log, which is all that the next leader has.
	crew.add("b")
	crew.resize(2, "b")
	crew.crash("a")
	c.failFrom.Store(0)
	crew.add("c")
	crew.sync("b")
	c.check(t, len(lines))
}

func TestAFanOutGoesToItsSinkWithoutSmallerBatches(t *testing.T) {
	smallFrames(t)
	limits.InboxBytes = 100 << 10
	t.Cleanup(func() { limits.InboxBytes = 0 })
	type visit struct {
		Time time.Time
		User string
	}
	type window struct {
		User  string
		End   time.Time `gale:"window_end"`
		Count int
	}
	const users, windows = 10, 240
	lines := lo.Times(2*users, func(i int) string { return fmt.Sprintf(`{"time":"2026-01-05T10:00:00Z","user":"u%d"}`, i%users) })
	fanOut := func(rows func(*trident.Table) *trident.Stream) (_ []window, spills int) {
		steps := watchSteps(t, nil)
		topology := trident.New("test")
		table := topology.Stream("visits", memlog.New("a", 1).Append(0, lines...).Bounded(), format.JSON[visit]()).EventTime("time", 0).
			GroupBy("user").Window(ops.Sliding(windows*time.Minute, time.Minute)).PersistentAggregate("visits", ops.Count())
		out := tridenttest.NewOutput[window]()
		rows(table).Project("user", "window_end", "count").To("out", out.Sink())
		job := run(t, topology, trident.Config{Parallelism: 6})
		closeJob(t, job)
		// Had the batch been read again smaller, a window would also have come with a count of one.
		equal(t, lo.CountValuesBy(out.Rows(), func(w window) int { return w.Count }), map[int]int{2: users * windows})
		return out.Rows(), steps.hits["sink/spill"]
	}
	_, spills := fanOut((*trident.Table).NewValues)
	equal(t, spills, 0)
	closed, spills := fanOut((*trident.Table).Closed)
	equal(t, spills > 0, true)
	equal(t, lo.IsSortedBy(closed, func(w window) int64 { return w.End.Unix() }), true)
}

func TestABatchThatFailsWhileItSpillsIsWrittenOnce(t *testing.T) {
	smallFrames(t)
	steps := watchSteps(t, func(step string, n int) error {
		if step == "sink/spill" && n == 2 {
			return errInjected
		}
		return nil
	})
	lines, _ := events(400, 50)
	out := tridenttest.NewOutput[event]()
	closeJob(t, run(t, dealt(memlog.New("a", 1).Append(0, lines...).Bounded(), out.Sink()), trident.Config{Parallelism: 3}))
	equal(t, numbers(out), lo.RangeFrom[int64](0, len(lines)))
	equal(t, steps.hits["sink/spill"] > 2, true)
}

func TestManyDeadLettersKeepTheirOrder(t *testing.T) {
	smallFrames(t)
	type letter struct{ Offset int64 }
	lines := lo.Times(600, func(i int) string { return lo.Ternary(i%2 == 0, line("a", i), "{"+strings.Repeat(" ", 2000)) })
	want := lo.RangeWithSteps[int64](1, 600, 2)
	topology, _ := byUser(memlog.New("a", 1).Append(0, lines...).Bounded())
	config := trident.Config{Parallelism: 3}
	stored := deadLetters(t, run(t, topology, config))
	equal(t, lo.Map(stored, func(l trident.DeadLetter, _ int) int64 { return l.Offset }), want)

	out := tridenttest.NewOutput[letter]()
	topology, _ = byUser(memlog.New("a", 1).Append(0, lines...).Bounded())
	topology.DeadLettersTo("rejects", out.Sink())
	run(t, topology, config)
	equal(t, lo.Map(out.Rows(), func(l letter, _ int) int64 { return l.Offset }), want)
}
