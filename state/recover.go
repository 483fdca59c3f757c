package state

import (
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/delta"
	"github.com/galestream/gale/state/internal/kv"
	"github.com/galestream/gale/state/internal/page"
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

// recover replays the log into the hot tables. Each shard was flushed in its own time, so replay begins after
// the one that is furthest behind, and the others skip what they have. With three shards and a log of entries 5 to 8:
//
//	                 entry 5   entry 6   entry 7   entry 8
//	A, flushed to 5  not read  applied   applied   applied
//	B, flushed to 7  not read  skipped   skipped   applied
//	C, flushed to 8  not read  skipped   skipped   skipped
//
// Values are absolute, so no page is read. The budget is met again after each block, which may flush a shard in the
// middle of an entry. That is sound because an entry has one section for a shard, and it is applied whole.
func (t *Table) recover() error {
	s := t.store
	log := s.head.Load().logs[t.log]
	if err := t.openShards(log); err != nil {
		return err
	}
	var buffer []byte
	flushed, _ := t.flushed()
	for seq := flushed + 1; seq <= log.last; seq++ {
		err := s.eachBlock(t.log, seq, func() []byte { return buffer }, func(_ uint64, block []byte) error {
			buffer = block
			if err := failpoint.Hit("state/recover"); err != nil {
				return err
			}
			if err := t.replayBlock(seq, block); err != nil {
				return err
			}
			return s.evict()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachBlock calls fn, with no lock held, for each block in one entry of a log. It reads each into the memory that buffer returns.
func (s *Store) eachBlock(log string, seq uint64, buffer func() []byte, fn func(txid uint64, data []byte) error) error {
	r := s.db.Reader()
	defer r.Close()
	entry, err := delta.ReadLogEntry(r, log, seq)
	if err != nil {
		return err
	}
	return entry.EachBlock(r, 0, buffer, func(_ int, _ bool, data []byte) error { return fn(entry.Batch.Txid, data) })
}

func newBuffer() []byte { return nil }

func (t *Table) openShards(log logState) error {
	r := t.store.db.Reader()
	defer r.Close()
	for i := range t.shards {
		sh := &t.shards[i]
		if sh.manifest.Load() != nil {
			continue
		}
		if err := sh.open(r, log); err != nil {
			return err
		}
	}
	return nil
}

// open reads the shard's manifest and checks that the log runs on from it.
func (sh *shard) open(r *kv.Reader, log logState) error {
	m, err := sh.readManifest(r, log)
	if err != nil {
		return err
	}
	if m.Seq < log.floor || m.Seq > log.last {
		return r.DB().Corruptf("the manifest of %v is as of log entry %d, and the log runs from %d to %d", sh, m.Seq, log.floor, log.last)
	}
	_, hasOrphans, err := r.Get(nil, sh.key(codec.KindOrphans))
	if err != nil {
		return err
	}
	sh.disk.Lock()
	defer sh.disk.Unlock()
	sh.lock()
	defer sh.unlock()
	sh.hasOrphans = hasOrphans
	sh.resident = m.Count == 0
	sh.seq = m.Seq
	if hasOrphans {
		sh.table.withOrphans = append(sh.table.withOrphans, sh)
	}
	sh.setManifest(m)
	return nil
}

func (sh *shard) readManifest(r *kv.Reader, log logState) (*page.Manifest, error) {
	key := sh.key(codec.KindManifest)
	sealed, found, err := r.Get(nil, key)
	switch {
	case err != nil:
		return nil, err
	case !found && log.floor > 0:
		return nil, r.DB().Corruptf("the manifest of %v is missing", sh)
	case !found:
		return &page.Manifest{Pages: make([]page.Page, 1)}, nil
	}
	m, ok := page.DecodeManifest(key, sealed)
	if !ok {
		return nil, r.DB().Corruptf("the manifest of %v fails its checksum", sh)
	}
	return m, nil
}

// takeShardsWithOrphans returns, once, the shards whose flush an earlier run left unfinished.
// Recovery does not flush them itself, so that a store which cannot be written can still be read.
func (t *Table) takeShardsWithOrphans() []*shard {
	t.recovery.Lock()
	defer t.recovery.Unlock()
	shards := t.withOrphans
	t.withOrphans = nil
	return shards
}

// replayBlock gives a block of a delta to the shards that lack it. The table's tasks all wait for this, so it uses their cores.
func (t *Table) replayBlock(seq uint64, block []byte) error {
	const workerBytes = 64 << 10
	workers := min(runtime.GOMAXPROCS(0), 1+len(block)/workerBytes)
	work := func(worker int) error {
		return t.store.contain(func() error {
			return t.replaySections(seq, block, func(shard int) bool { return shard%workers == worker })
		})
	}
	if workers == 1 {
		return work(0)
	}
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error { return work(worker) })
	}
	return group.Wait()
}

func (t *Table) replaySections(seq uint64, block []byte, wanted func(shard int) bool) error {
	// A second section for a shard would pass for one that the shard has had.
	var seen [Shards]bool
	for d := (codec.Decoder{Rest: block}); d.More(); {
		shard, pairs := d.Section()
		wellFormed := !d.Failed && !seen[shard]
		if wellFormed && wanted(shard) {
			wellFormed = t.shards[shard].replay(seq, pairs)
		}
		if !wellFormed {
			return t.store.db.Corruptf("a delta in entry %d of the log of %s is malformed", seq, t.log)
		}
		seen[shard] = true
	}
	return nil
}
