// Package clustertest is a [provider.Cluster] in memory, for tests of what runs on a
// cluster. It does no I/O but to make folders, so it also works under [testing/synctest].
package clustertest

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
)

// A Cluster runs one topology. Its methods may be called from any goroutine.
type Cluster struct {
	t        testing.TB
	dir      string
	handlers sync.WaitGroup

	mu       sync.Mutex    // guards all the state of this package but that of pipes
	changed  chan struct{} // closed and replaced at each change that anyone may wait for
	size     int
	slots    []*slot // in the order of their first mention
	epoch    *epoch  // the newest, or nil
	settings provider.Settings
	inactive bool
	killed   bool
	store    store
}

// New returns a cluster in which an epoch begins when that many workers wait in
// Next. At first they are ordered as their slots were first named. Workers that
// are still there at the end of the test are closed.
func New(t testing.TB, workers int) *Cluster {
	c := &Cluster{t: t, dir: t.TempDir(), changed: make(chan struct{}), size: workers, store: store{blobs: make(map[string][]byte)}}
	t.Cleanup(func() {
		c.update(func() {
			for _, s := range c.slots {
				if s.worker != nil {
					s.worker.leave()
				}
			}
		})
		c.handlers.Wait()
	})
	return c
}

// Slot returns a place for one worker at a time. The same name keeps its Dir
// and, where it can, its index.
func (c *Cluster) Slot(name string) provider.Cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.slot(name)
}

// Start starts a core topology in a slot. The job is aborted at the end of the test.
func (c *Cluster) Start(slot string, topology *core.Topology, config core.Config) *core.Job {
	c.t.Helper()
	config.Cluster = c.Slot(slot)
	job, err := topology.Start(c.t.Context(), config)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { <-job.Done() })
	return job
}

// Resize drains the epoch. The next has n workers.
func (c *Cluster) Resize(n int) {
	c.update(func() {
		c.size = n
		c.epoch.drain()
	})
}

// SetSettings gives the settings of the epochs to come.
func (c *Cluster) SetSettings(settings provider.Settings) { c.update(func() { c.settings = settings }) }

// SetActive says whether spouts should emit, in this epoch and those to come.
func (c *Cluster) SetActive(active bool) { c.update(func() { c.inactive = !active }) }

// Kill drains the epoch, after which Next fails with [provider.ErrKilled].
func (c *Cluster) Kill() {
	c.update(func() {
		c.killed = true
		c.epoch.drain()
	})
}

// Cut parts a slot from the cluster. The epoch ends for the other workers, but its
// own is a zombie: its context lasts, its links fall silent, and it still reaches
// the storage, where only the fence stops it. It has no place in any new epoch.
func (c *Cluster) Cut(slot string) {
	c.update(func() {
		s := c.slot(slot)
		s.cut = true
		if s.worker != nil && s.worker.part != nil {
			s.worker.part.epoch.end(errors.New("worker " + slot + " was cut off"))
		}
	})
}

// Heal undoes Cut, and the slot's worker learns what has happened.
func (c *Cluster) Heal(slot string) { c.update(func() { c.slot(slot).cut = false }) }

// Storage returns the topology's log and blobs, with no fence and no interception.
func (c *Cluster) Storage() provider.Storage { return (&access{cluster: c}).storage() }

// Intercept has f wrap each call of an epoch's log and blobs, or none if it is nil.
// The op is read, append, checkpoint, put, open, list or delete, and the name is a
// blob's, a prefix, or an entry's number. The call returns what f returns. It takes
// effect when f calls do, which it may leave until it has returned.
func (c *Cluster) Intercept(f func(op, name string, do func() error) error) {
	c.update(func() { c.store.intercept = f })
}

// Conditions returns the last that was reported from each slot.
func (c *Cluster) Conditions() map[string]provider.Condition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return lo.FilterSliceToMap(c.slots, func(s *slot) (string, provider.Condition, bool) {
		return s.name, s.condition, s.condition != provider.Condition{}
	})
}

// Routes returns what a slot's worker serves at the time of each request. With
// none, the answer is 503.
func (c *Cluster) Routes(slot string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var routes http.Handler
		c.mu.Lock()
		if worker := c.slot(slot).worker; worker != nil {
			routes = worker.routes
		}
		c.mu.Unlock()
		if routes == nil {
			http.Error(w, "no worker serves in slot "+slot, http.StatusServiceUnavailable)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

func (c *Cluster) slot(name string) *slot {
	s, ok := lo.Find(c.slots, func(s *slot) bool { return s.name == name })
	if !ok {
		s = &slot{cluster: c, name: name, number: len(c.slots), index: len(c.slots)}
		c.slots = append(c.slots, s)
	}
	return s
}

// update makes a change and all that follows from it.
func (c *Cluster) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.settle()
}

func (c *Cluster) settle() {
	for _, s := range c.slots {
		if s.worker != nil && s.worker.part != nil && !s.cut {
			s.worker.part.learn()
		}
	}
	if workers := c.choose(); workers != nil {
		c.begin(workers)
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

// await blocks, with mu released, until ready is true or done is closed.
func (c *Cluster) await(done <-chan struct{}, ready func() bool) bool {
	for !ready() {
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
			c.mu.Lock()
		case <-done:
			c.mu.Lock()
			return ready()
		}
	}
	return true
}

// choose returns the workers of the next epoch in their order, if one can begin.
func (c *Cluster) choose() []*worker {
	if c.size < 1 || c.epoch != nil && c.epoch.cause == nil {
		return nil
	}
	waiting := lo.FilterMap(c.slots, func(s *slot, _ int) (*worker, bool) {
		return s.worker, s.worker != nil && s.worker.waiting && !s.cut && s.worker.refusal() == nil
	})
	slices.SortStableFunc(waiting, func(a, b *worker) int {
		return cmp.Or(cmp.Compare(b.slot.epoch, a.slot.epoch), cmp.Compare(a.slot.index, b.slot.index))
	})
	alike, ok := lo.Find(lo.PartitionBy(waiting, func(w *worker) string { return w.program.Shape }),
		func(alike []*worker) bool { return len(alike) >= c.size })
	if !ok {
		return nil
	}
	placed := make([]*worker, c.size)
	var moved []*worker
	for _, w := range alike[:c.size] {
		if i := w.slot.index; i < c.size && placed[i] == nil {
			placed[i] = w
		} else {
			moved = append(moved, w)
		}
	}
	for _, w := range moved {
		placed[slices.Index(placed, nil)] = w
	}
	return placed
}
