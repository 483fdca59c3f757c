package state

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/failpoint"
)

var modelTables = []string{"a", "b\x00\xff/"}

const modelKeys = 1500

// version is what the store must show as of one txid.
type version struct {
	tables  map[string]pairs
	journal []string
}

// model runs random batches and faults against a store, beside plain maps.
type model struct {
	t     *testing.T
	rng   *rand.Rand
	dir   string
	store *Store
	parts map[string][]*Part
	pins  []*Pin
	tries uint64

	stopReader func() error

	mu       sync.Mutex
	versions []version // by txid; the last may be about to commit
}

func TestRandomHistoriesMatchAMap(t *testing.T) {
	seeds := uint64(3)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runModel(t, seed) })
	}
}

// FuzzHistories runs the same test on as many seeds as there is time for.
func FuzzHistories(f *testing.F) { f.Fuzz(runModel) }

func runModel(t *testing.T, seed uint64) {
	m := &model{t: t, rng: rand.New(rand.NewPCG(seed, 0)), dir: t.TempDir(), versions: []version{{}}}
	m.open()
	defer m.close()
	for range 60 {
		stop := func() {}
		if m.rng.IntN(4) == 0 {
			stop = m.injectFault()
		}
		err := m.attempt()
		stop()
		if !errors.Is(err, errInjected) {
			must(t, err)
		}
		switch n := m.rng.IntN(20); {
		case n == 0 || err != nil && n < 8:
			m.close()
			m.open()
		case n < 3:
			pin, err := m.store.Pin()
			must(t, err)
			m.pins = append(m.pins, pin)
		case n < 5 && len(m.pins) > 0:
			m.releasePin()
		}
	}
	m.checkNothingIsStranded()
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func (m *model) open() {
	s, err := Open(m.dir, Options{Memory: pick[int64](m.rng, 1, 20<<10, 100<<10, 300<<10, 0)})
	must(m.t, err)
	l := &s.tuning
	l.sizes.Page, l.scanChunk = pick(m.rng, 16, 64, 4096), pick(m.rng, 100, 1<<20)
	l.sliceBytes = pick[int64](m.rng, 1, 20<<10, 1<<30)
	l.stagedBytes = pick[int64](m.rng, 0, 20<<10, 1<<30)
	l.blockBytes = pick(m.rng, 1000, 1<<20)
	l.sizes.MinImage = pick(m.rng, 200, 1000, 256<<10)
	l.logEntries, l.minWaste = pick[uint64](m.rng, 3, 1000), pick[int64](m.rng, 1, 8<<20)
	l.minStep, l.slackAtClose = pick[int64](m.rng, 20<<10, 1<<20), pick[int64](m.rng, 0, 8<<20)
	_, err = s.RaiseEpoch()
	must(m.t, err)
	if got, want := s.Head().Batch.Txid, uint64(len(m.versions)-1); got != want {
		m.t.Fatalf("the head is batch %d, want %d", got, want)
	}
	m.store, m.parts = s, map[string][]*Part{}
	for _, name := range modelTables {
		tasks := pick(m.rng, 0, 1, 1, 2, 3, 3, 7) // none leaves the table out of this run
		for task := range tasks {
			m.parts[name] = append(m.parts[name], s.Table(name).Part(task, tasks))
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var reader errgroup.Group
	rng := rand.New(rand.NewPCG(m.rng.Uint64(), 0))
	reader.Go(func() error { return m.read(ctx, s, rng) })
	m.stopReader = func() error { cancel(); return reader.Wait() }
}

func (m *model) close() {
	if m.store == nil {
		return
	}
	s := m.store
	defer func() { must(m.t, s.Close()) }()
	m.store = nil
	must(m.t, m.stopReader())
	pin, err := s.Pin()
	must(m.t, err)
	for m.pins = append(m.pins, pin); len(m.pins) > 0; {
		m.releasePin()
	}
}

func (m *model) releasePin() {
	pin := m.pins[0]
	m.pins = m.pins[1:]
	must(m.t, m.checkPin(pin))
}

func (m *model) injectFault() (stop func()) {
	step := "state/" + pick(m.rng, "before-delta", "delta-written", "before-commit", "after-commit",
		"flush-page", "flush-image", "flush-manifest", "flush-drop", "truncate", "truncated", "recover")
	left := 1
	if strings.Contains(step, "flush") {
		left += m.rng.IntN(100)
	}
	var mu sync.Mutex
	return failpoint.Set(func(hit string) error {
		mu.Lock()
		defer mu.Unlock()
		if hit == step {
			left--
			if left == 0 {
				return errInjected
			}
		}
		return nil
	})
}

func modelKey(i int) string { return strings.Repeat(fmt.Sprint(i), i%4) }

func (m *model) randomChanges(old pairs) pairs {
	changes, deletes := pairs{}, pick(m.rng, 0, 0.2, 0.2, 1)
	for range pick(m.rng, 0, 1, 30, 300, 2000) {
		key := modelKey(m.rng.IntN(modelKeys))
		switch value, had := old[key]; {
		case m.rng.Float64() < deletes:
			changes[key] = deleted
		case had && m.rng.IntN(10) == 0:
			changes[key] = value
		case m.rng.IntN(200) == 0:
			changes[key] = strings.Repeat(fmt.Sprint(m.tries), 20_000)
		default:
			changes[key] = strings.Repeat(fmt.Sprint(m.tries), m.rng.IntN(8))
		}
	}
	return changes
}

// attempt tries the next batch, and gives up at a random step now and then.
func (m *model) attempt() error {
	head, old := m.store.Head(), m.versions[len(m.versions)-1]
	m.tries++
	id := BatchID{Txid: head.Batch.Txid + 1, Attempt: Attempt{Epoch: head.Epoch, Counter: m.tries}}
	next := version{tables: map[string]pairs{}, journal: old.journal}
	giveUp := m.rng.IntN(10)
	var tasks errgroup.Group
	for _, name := range modelTables {
		next.tables[name] = old.tables[name]
		if len(m.parts[name]) == 0 {
			continue
		}
		changes := m.randomChanges(old.tables[name])
		next.tables[name] = old.tables[name].with(changes)
		after := next.tables[name]
		scans := m.rng.IntN(10) == 0
		for _, part := range m.parts[name] {
			tasks.Go(func() error {
				if giveUp == 0 {
					_, err := loadAndCheck(part, id, head.Batch, changes.within(part.Shards()), old.tables[name])
					return err
				}
				if err := stageAndCheck(part, id, head.Batch, changes, old.tables[name]); err != nil || !scans {
					return err
				}
				return checkStaged(part, id, after)
			})
		}
	}
	if err := tasks.Wait(); err != nil {
		return err
	}
	for i := range m.rng.IntN(3) {
		data := fmt.Sprint(m.tries, ".", i)
		if err := m.store.Append("a", id, []byte(data)); err != nil {
			return err
		}
		next.journal = append(slices.Clip(next.journal), fmt.Sprintf("%d:%s", id.Txid, data))
	}
	if giveUp <= 1 {
		return m.publish(id, 1) // it is stale, and must do nothing
	}
	m.setVersions(append(m.versions, next))
	err := m.store.Commit(id, []byte(id.String()))
	if m.store.Head().Batch != id {
		m.setVersions(m.versions[:len(m.versions)-1])
	}
	if err != nil {
		return err
	}
	return m.publish(id, pick(m.rng, 0, 0.5, 1, 1))
}

func (m *model) setVersions(versions []version) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.versions = versions
}

func (m *model) version(txid uint64) version {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.versions[txid]
}

func (m *model) publish(id BatchID, share float64) error {
	var tasks errgroup.Group
	for _, name := range modelTables {
		for _, part := range m.parts[name] {
			if m.rng.Float64() < share {
				tasks.Go(func() error { return part.Publish(id) })
			}
		}
	}
	return tasks.Wait()
}
