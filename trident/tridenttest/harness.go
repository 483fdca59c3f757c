package tridenttest

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/galestream/gale/trident"
)

// patience is how long the job may take to settle before the test fails.
const patience = time.Minute

// Harness runs one job. Use it from the test's own goroutine.
type Harness struct {
	// Config is used at every start, and may be changed in between. Its Dir and Clock are set.
	Config trident.Config

	tb       testing.TB
	clock    clock
	inputs   int
	ended    bool
	topology *trident.Topology
	job      *trident.Job
}

// New returns a harness whose clock stands at the present, to the second. The job is closed when the test ends.
func New(tb testing.TB) *Harness {
	h := &Harness{tb: tb}
	h.SetTime(time.Now().Truncate(time.Second))
	h.Config = trident.Config{Dir: tb.TempDir(), Clock: &h.clock, Logger: slog.New(slog.NewTextHandler(tb.Output(), nil))}
	tb.Cleanup(h.Stop)
	return h
}

func (h *Harness) must(err error) {
	h.tb.Helper()
	if err != nil {
		h.tb.Fatal(err)
	}
}

// Start runs a topology on the harness's state, after stopping the one before.
func (h *Harness) Start(topology *trident.Topology) {
	h.tb.Helper()
	h.Stop()
	job, err := topology.Start(context.Background(), h.Config)
	h.must(err)
	h.topology, h.job = topology, job
	h.settle()
}

// Stop stops the job cleanly, if it is running. Input can be fed while it is stopped.
func (h *Harness) Stop() {
	if job := h.job; job != nil {
		h.job = nil
		if err := job.Close(); err != nil {
			h.tb.Error(err)
		}
	}
}

// Crash ends the job at once, and starts it again from what it had committed.
func (h *Harness) Crash() {
	h.tb.Helper()
	h.Job().Abort()
	h.Start(h.topology)
}

// Finish ends all inputs and closes all windows. The tables can still be read.
func (h *Harness) Finish() {
	h.tb.Helper()
	h.Job()
	h.Stop()
	h.ended, h.Config.Finish = true, true
	h.Start(h.topology)
	h.must(h.job.Wait())
}

// Job returns the running job.
func (h *Harness) Job() *trident.Job {
	h.tb.Helper()
	if h.job == nil {
		h.tb.Fatal("no job is running; call Start first")
	}
	return h.job
}

// Now returns the time on the job's clock.
func (h *Harness) Now() time.Time { return h.clock.Now() }

// SetTime sets the clock. A job's batches never go back in time, so set an earlier time before the first Start.
func (h *Harness) SetTime(t time.Time) {
	h.tb.Helper()
	h.clock.nanos.Store(t.UnixNano())
	h.settle()
}

// Advance moves the clock on, which expires keys, fires timers and makes silent
// partitions idle. Event time moves with the rows that are fed, but a row that is
// ahead of the clock raises the watermark only when the clock reaches it.
func (h *Harness) Advance(d time.Duration) {
	h.tb.Helper()
	h.SetTime(h.Now().Add(d))
}

func (h *Harness) settle() {
	h.tb.Helper()
	if h.job == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := h.job.Sync(ctx)
	for _, sink := range h.job.Sinks() {
		if err != nil {
			err = errors.Join(err, sink.Err)
		}
	}
	h.must(err)
}

// DeadLetters returns all of the job's dead letters, oldest first.
func (h *Harness) DeadLetters() (letters []trident.DeadLetter) {
	h.tb.Helper()
	h.must(h.Job().DeadLetters(context.Background(), func(l trident.DeadLetter) error {
		letters = append(letters, l)
		return nil
	}))
	return letters
}

// Rows is [trident.Rows].
func Rows[T any](h *Harness, table *trident.Table) []T {
	h.tb.Helper()
	rows, _, err := trident.Rows[T](context.Background(), table)
	h.must(err)
	return rows
}

// Get is [trident.Get]. It reports whether the table has the key.
func Get[T any](h *Harness, table *trident.Table, key ...any) (T, bool) {
	h.tb.Helper()
	row, _, err := trident.Get[T](context.Background(), table, key...)
	if !errors.Is(err, trident.ErrNotFound) {
		h.must(err)
	}
	return row, err == nil
}

// Call is [trident.Call].
func Call[T any](h *Harness, function, args string) []T {
	h.tb.Helper()
	rows, _, err := trident.Call[T](context.Background(), h.Job(), function, args)
	h.must(err)
	return rows
}
