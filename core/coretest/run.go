package coretest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/core"
)

// patience is how much simulated time a topology gets to end.
const patience = 24 * time.Hour

var errTestOver = errors.New("the test is over")

// A Run is a topology that is running in simulated time. Call its methods from
// the test's goroutine.
type Run struct {
	// Job is the running topology, for its statistics and controls.
	Job *core.Job

	t      testing.TB
	mu     sync.Mutex
	errors []*core.TaskError
}

// Start builds and starts a topology, settles it, and fails the test if it
// cannot. Call it inside [synctest.Test].
//
// The topology is aborted when the test ends. The test then fails for each task
// error that it has not taken with [Run.Errors], and if the topology had ended
// with an error other than [core.ErrAborted].
func Start(t testing.TB, b *core.Builder, config core.Config) *Run {
	t.Helper()
	r := &Run{t: t}
	r.Settle() // outside a bubble this panics, before anything has been started
	topology, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	onError := config.OnError
	config.OnError = func(e *core.TaskError) {
		r.mu.Lock()
		r.errors = append(r.errors, e)
		r.mu.Unlock()
		if onError != nil {
			onError(e)
		}
	}
	if r.Job, err = topology.Start(context.Background(), config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.end)
	r.Settle()
	return r
}

func (r *Run) end() {
	r.Settle()
	for _, e := range r.Errors() {
		r.t.Errorf("unexpected task error: %v\n%s", e, e.Stack)
	}
	r.Job.Abort(errTestOver)
	err := r.Job.Wait()
	if err != nil && !errors.Is(err, errTestOver) && !errors.Is(err, core.ErrAborted) && !r.t.Failed() {
		r.t.Errorf("the topology ended with an error: %v", err)
	}
}

// Settle returns when every task has done all it can without time passing.
func (r *Run) Settle() { synctest.Wait() }

// Advance moves the clock on by d, and runs all that falls due, in order, up to
// and including the last instant.
func (r *Run) Advance(d time.Duration) {
	time.Sleep(d)
	r.Settle()
}

// Stop settles the topology and ends it gracefully, letting time pass as needed.
// It fails the test on an error, or if a simulated day is not enough.
func (r *Run) Stop() {
	r.t.Helper()
	r.Settle()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := r.Job.Stop(ctx); err != nil {
		r.t.Fatal(err)
	}
}

// Wait is like [Run.Stop], but waits for the spouts to finish by themselves.
func (r *Run) Wait() {
	r.t.Helper()
	select {
	case <-r.Job.Done():
		if err := r.Job.Wait(); err != nil {
			r.t.Fatal(err)
		}
	case <-time.After(patience):
		r.t.Fatalf("the topology has not ended after %v of simulated time; call Finish on each feeder, and ack or fail every tuple", patience)
	}
}

// Errors returns the errors and panics that tasks have survived since the last
// call.
func (r *Run) Errors() []*core.TaskError {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.errors
	r.errors = nil
	return taken
}
