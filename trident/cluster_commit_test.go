package trident_test

import (
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/trident"
)

func TestCommitThatWaitsForTheBlobStoreEndsWithItsTasks(t *testing.T) {
	c := newCrew(t, trident.Config{}, counting(memlog.New("a", 1).Append(0, line("a", 1)).Follow()))
	c.Intercept(func(op, _ string, do func() error) error {
		if op == "put" {
			return io.ErrUnexpectedEOF
		}
		return do()
	})
	c.Resize(1)
	c.add("a")
	c.awaitState("a", trident.Stalled)
	c.jobs["a"].Abort()
	select {
	case <-c.jobs["a"].Done():
	case <-time.After(25 * time.Second):
		t.Error("the worker waits as for a function that never returns")
	}
}

func TestRunsOfOneBatchKeepTheLogBounded(t *testing.T) {
	snapshotEvery(t, 1)
	const overdue = 4
	c := newCrew(t, trident.Config{}, counting(memlog.New("a", 1).Follow()))
	c.Resize(1)
	var runs atomic.Int64
	c.Intercept(func(op, name string, do func() error) error {
		if _, entries := c.log(); op == "append" && len(entries) >= overdue {
			t.Errorf("entry %s follows %d that no snapshot covers", name, len(entries))
		}
		// The first runs end before their snapshots are written.
		if op == "put" && runs.Load() < overdue {
			return io.ErrUnexpectedEOF
		}
		return do()
	})
	for ; runs.Load() <= overdue; runs.Add(1) {
		c.add("a")
		c.sync("a")
		c.crash("a")
	}
}
