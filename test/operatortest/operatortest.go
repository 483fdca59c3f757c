// Package operatortest runs an operator's pipeline under tunings that split its work in different ways.
package operatortest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/trident"
)

// Tuning is one way to run a job. None may change its answer.
type Tuning struct {
	// Dir is a new folder unless it is set.
	Dir                    string
	Parallelism, BatchRows int
	// StepRows is as in package limits.
	StepRows int
	// Sliced has every batch taken a shard at a time, and spilled.
	Sliced bool
	// Crashes has, for each crash, how many commits its run makes first. Each run has one more task than the last.
	Crashes []int
	// Meanwhile, if set, is another pipeline, which runs to its end after each crash.
	Meanwhile *trident.Topology
}

// Tunings has one with no steps, and some with many.
var Tunings = []Tuning{
	{Parallelism: 1},
	{Parallelism: 3, StepRows: 60, Sliced: true},
	{Parallelism: 2, BatchRows: 100, StepRows: 40, Crashes: []int{5, 4, 6}},
}

// Each runs a subtest for each of Tunings.
func Each(t *testing.T, f func(t *testing.T, tuning Tuning)) {
	for _, tuning := range Tunings {
		t.Run(fmt.Sprintf("steps of %d with %d crashes", tuning.StepRows, len(tuning.Crashes)), func(t *testing.T) { f(t, tuning) })
	}
}

// Stream adds a bounded stream of one partition, which has some rows as JSON.
func Stream[T any](topology *trident.Topology, name string, rows []T) *trident.Stream {
	log := memlog.New(name, 1).Append(0, lo.Must(format.JSONRecords(rows))...)
	return topology.Stream(name, log.Bounded(), format.JSON[T]())
}

// Finish runs a job to its end, which closes all its windows. Its tables can be read until the test ends.
// Since it sets limits and a failpoint for the whole process, the test must not be parallel.
func Finish(t *testing.T, topology *trident.Topology, tuning Tuning) *trident.Job {
	t.Helper()
	limits.StepRows = tuning.StepRows
	if tuning.Sliced {
		limits.SliceBytes = 1
		limits.StagedBytes = 1
	}
	t.Cleanup(func() {
		limits.StepRows = 0
		limits.SliceBytes = 0
		limits.StagedBytes = 0
	})
	config := trident.Config{
		Dir: cmp.Or(tuning.Dir, t.TempDir()), Finish: true, Parallelism: tuning.Parallelism, BatchRows: tuning.BatchRows,
		Retries: -1, Logger: slog.New(slog.DiscardHandler),
	}
	for _, commits := range tuning.Crashes {
		crashAfter(t, topology, config, commits)
		config.Parallelism++
		if tuning.Meanwhile != nil {
			crashAfter(t, tuning.Meanwhile, config, math.MaxInt)
		}
	}
	job, err := topology.Run(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := job.Close(); err != nil {
			t.Error(err)
		}
		verify(t, config.Dir)
	})
	return job
}

// verify checks that all that a job has stored can be decoded.
func verify(t *testing.T, dir string) {
	stored, err := trident.Inspect(dir)
	if err != nil {
		t.Fatal(err)
	}
	damage, err := stored.Verify(context.Background())
	if err := errors.Join(errors.Join(damage...), err, stored.Close()); err != nil {
		t.Error(err)
	}
}

var errCrash = errors.New("crash")

func crashAfter(t *testing.T, topology *trident.Topology, config trident.Config, commits int) {
	t.Helper()
	var made atomic.Int64
	defer failpoint.Set(func(step string) error {
		if step == "commit/after" && made.Add(1) == int64(commits) {
			return coordinator.Permanent(errCrash)
		}
		return nil
	})()
	job, err := topology.Run(t.Context(), config)
	if err == nil { // it had less to do
		err = job.Close()
	}
	if err != nil && !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
}

// Rows reads a whole table.
func Rows[T any](t *testing.T, table *trident.Table) []T {
	t.Helper()
	rows, _, err := trident.Rows[T](t.Context(), table)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// Equal compares two lists, and shows the first difference.
func Equal[T comparable](t *testing.T, got, want []T) {
	t.Helper()
	if len(want) == 0 {
		t.Fatal("the test wants no rows, so it shows nothing")
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("row %d of %d is %+v; want %+v of %d", i, len(got), got[i], want[i], len(want))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows; want %d", len(got), len(want))
	}
}
