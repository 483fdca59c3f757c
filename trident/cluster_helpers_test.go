package trident_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/test/clustertest"
	"github.com/galestream/gale/trident"
)

// crew is the workers of one job, each with a topology of its own, as separate processes would have.
type crew struct {
	*clustertest.Cluster
	t      *testing.T
	config trident.Config
	build  func() (*trident.Topology, *trident.Table)
	jobs   map[string]*trident.Job
	tables map[string]*trident.Table
}

func newCrew(t *testing.T, config trident.Config, build func() (*trident.Topology, *trident.Table), slots ...string) *crew {
	c := &crew{Cluster: clustertest.New(t, len(slots)), t: t, config: config, build: build, jobs: map[string]*trident.Job{}, tables: map[string]*trident.Table{}}
	t.Cleanup(func() { c.crash(slices.Collect(maps.Keys(c.jobs))...) })
	c.add(slots...)
	return c
}

// snapshotEvery has a small job write a snapshot after about so many batches.
func snapshotEvery(t *testing.T, batches int64) {
	usual := limits.MinCheckpointCost
	limits.MinCheckpointCost = batches * 256 << 10
	t.Cleanup(func() { limits.MinCheckpointCost = usual })
}

// add starts workers. A slot that is new has an empty disk.
func (c *crew) add(slots ...string) {
	c.t.Helper()
	for _, slot := range slots {
		topology, table := c.build()
		config := c.config
		config.Cluster = c.Slot(slot)
		job, err := topology.Start(context.Background(), config)
		if err != nil {
			c.t.Fatal(err)
		}
		c.jobs[slot], c.tables[slot] = job, table
	}
}

func (c *crew) crash(slots ...string) {
	for _, slot := range slots {
		c.jobs[slot].Abort()
	}
	for _, slot := range slots {
		if err := c.jobs[slot].Close(); err != nil && !errors.Is(err, core.ErrAborted) {
			c.t.Error(err)
		}
		delete(c.jobs, slot)
	}
}

func (c *crew) sync(slot string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Minute)
	defer cancel()
	if err := c.jobs[slot].Sync(ctx); err != nil {
		c.t.Fatalf("%v: %+v", err, c.jobs[slot].Status())
	}
}

// resize returns once a slot is in the epoch of n workers.
func (c *crew) resize(n int, slot string) {
	c.t.Helper()
	c.Resize(n)
	c.await(slot, "the new epoch", func(trident.Status) bool {
		_, body := ask(c.jobs[slot], "GET", "/api/topology")
		return strings.Count(body, `"pid"`) == n
	})
}

// await polls, since a status has no event to wait on.
func (c *crew) await(slot, what string, ok func(trident.Status) bool) trident.Status {
	c.t.Helper()
	ticker, timeout := time.NewTicker(2*time.Millisecond), time.After(2*time.Minute)
	defer ticker.Stop()
	for {
		s := c.jobs[slot].Status()
		if ok(s) {
			return s
		}
		select {
		case <-ticker.C:
		case <-timeout:
			c.t.Fatalf("%s never saw %s: %+v", slot, what, s)
		}
	}
}

func (c *crew) awaitState(slot string, state trident.State) trident.Status {
	c.t.Helper()
	return c.await(slot, string(state), func(s trident.Status) bool { return s.State == state })
}

func (c *crew) objects(prefix string) []string {
	c.t.Helper()
	names, err := c.Storage().Blobs.List(c.t.Context(), prefix)
	if err != nil {
		c.t.Fatal(err)
	}
	return names
}

func (c *crew) log() (checkpoint provider.Entry, entries []provider.Entry) {
	c.t.Helper()
	checkpoint, entries, err := c.Storage().Log.Read(c.t.Context())
	if err != nil {
		c.t.Fatal(err)
	}
	return checkpoint, entries
}
