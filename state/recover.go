package state

import (
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/failpoint"
)

// ready recovers the table at its first use. After a failure the next use goes on from where this one stopped.
func (t *Table) ready() error {
	if t.store.closed.Load() {
		return ErrClosed
	}
	if t.recovered.Load() {
		return nil
	}
	t.recovery.Lock()
	defer t.recovery.Unlock()
	if t.recovered.Load() {
		return nil
	}
	err := t.recover()
	t.recovered.Store(err == nil)
	return err
}

// recover replays the log into the hot tables. Values are absolute, so it reads no page unless it must fold.
func (t *Table) recover() error {
	s := t.store
	log := s.head.Load().logs[t.log]
	if err := t.openShards(log); err != nil {
		return err
	}
	var buffer []byte
	mark, _ := t.folded()
	for seq := mark + 1; seq <= log.last; seq++ {
		err := s.eachDelta(t.log, seq, func() []byte { return buffer[:0] }, func(_ uint64, delta []byte) error {
			buffer = delta
			if err := failpoint.Hit("state/recover"); err != nil {
				return err
			}
			if err := t.apply(seq, delta); err != nil {
				return err
			}
			return s.relieve()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) openShards(log span) error {
	r := t.store.db.Reader()
	defer r.Close()
	for i := range t.shards {
		if sh := &t.shards[i]; sh.base.Load() == nil {
			if err := sh.open(r, log); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeStranded returns, once, the shards whose fold an earlier run left unfinished.
// Recovery does not fold them itself, so that a store which cannot be written can still be read.
func (t *Table) takeStranded() (stranded []*shard) {
	t.recovery.Lock()
	defer t.recovery.Unlock()
	stranded, t.stranded = t.stranded, nil
	return stranded
}

// apply gives a stored delta to the shards that lack it. The table's tasks all wait for this, so it uses their cores.
func (t *Table) apply(seq uint64, delta []byte) error {
	const workerBytes = 64 << 10
	var workers errgroup.Group
	n := min(runtime.GOMAXPROCS(0), 1+len(delta)/workerBytes)
	for worker := range n {
		work := func() error {
			// A second section for a shard would pass for one that the shard has had.
			var seen [Shards]bool
			for d := (decoder{rest: delta}); d.more(); {
				number, pairs := d.section()
				if d.failed || seen[number] || number%n == worker && !t.shards[number].replay(seq, pairs) {
					return t.store.corrupt("a delta in entry %d of the log of %s is malformed", seq, t.log)
				}
				seen[number] = true
			}
			return nil
		}
		workers.Go(func() error { return t.store.contain(work) })
	}
	return workers.Wait()
}

func (sh *shard) replay(seq uint64, pairs []byte) bool {
	sh.lock()
	defer sh.unlock()
	if seq <= sh.seq {
		return true
	}
	var run pairRun
	ok := eachPair(pairs, func(key, value []byte, present bool) {
		run.add(key, value, present)
		if run.n == pairsInRun {
			run.putIn(&sh.hot)
		}
	})
	run.putIn(&sh.hot)
	if ok {
		sh.seq = seq
	}
	sh.hot.tidy()
	return ok
}

const pairsInRun = 16 * prefetchRun

// pairRun gathers a delta's pairs, so that their lookups can be prefetched together.
type pairRun struct {
	n            int
	rows         [pairsInRun]row
	keys, values [pairsInRun][]byte
	flags        [pairsInRun]uint32
}

func (r *pairRun) add(key, value []byte, present bool) {
	r.rows[r.n].tag, r.keys[r.n], r.values[r.n], r.flags[r.n] = tagOf(key), key, value, flagDirty
	if present {
		r.flags[r.n] |= flagPresent
	}
	r.n++
}

// putIn empties the run into a hot table.
func (r *pairRun) putIn(h *hot) {
	for at := -2 * prefetchRun; at < r.n; at += prefetchRun {
		h.lookAhead(r.rows[:r.n], at)
		for i := max(at, 0); i < min(at+prefetchRun, r.n); i++ {
			h.put(r.rows[i].tag, r.keys[i], r.values[i], r.flags[i])
		}
	}
	r.n = 0
}
