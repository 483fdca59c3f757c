package state

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/delta"
	"github.com/galestream/gale/state/internal/hot"
	"github.com/galestream/gale/state/internal/page"
)

// shard holds the keys of one table whose hashes start with one byte. A key's
// committed value is in next if it is there, else in hot, else in the pages.
type shard struct {
	table  *Table
	number int

	// disk is held to read or write pages, to evict, and to change the next five fields.
	disk     sync.Mutex
	manifest atomic.Pointer[page.Manifest] // nil until the table is first used
	// hasOrphans says that an unfinished flush may have left pages that the manifest does not list.
	hasOrphans bool
	// resident says that hot has every key that has a value. It changes under both locks.
	resident bool
	// filter has at least the tags that are in the pages, unless it is nil.
	filter atomic.Pointer[page.Filter]
	// futileReads counts the pages that fetch has read in vain since a filter was last considered.
	futileReads int

	// mu guards what follows. It is taken by lock and released by unlock.
	mu      sync.Mutex
	hot     hot.Table
	seq     uint64       // the last log entry that changed hot
	counted atomic.Int64 // hot's part of Store.hotBytes
	// lastAdded is what the last Load added to hot, and in which layout.
	lastAdded struct {
		keys, bytes int
		layout      uint64
	}

	// next is a durably committed change that hot may not have yet. There is at
	// most one, as the Load of the following batch first publishes this one.
	next atomic.Pointer[section]
}

func (sh *shard) String() string { return fmt.Sprintf("shard %d of %s", sh.number, sh.table.log) }

// lock locks mu and returns the head. It brings the hot table up to that head, unless
// that needs the disk: see unappliedSpill.
func (sh *shard) lock() *head {
	sh.mu.Lock()
	h := sh.table.store.head.Load()
	sec := sh.next.Load()
	if sec != nil && sec.change.id.Txid <= h.batch.Txid && !sec.change.spilled {
		sh.applyRetained(sec)
	}
	return h
}

func (sh *shard) unlock() {
	now := sh.hot.Memory()
	before := sh.counted.Load()
	if now != before {
		s := sh.table.store
		sh.counted.Store(now)
		s.notePeak(s.hotBytes.Add(now - before))
	}
	sh.mu.Unlock()
}

func (sh *shard) applyRetained(sec *section) {
	c := sec.change
	for _, pin := range sh.pinsBefore(c.id.Txid) {
		pin.preserve(sh, func(keep func(key, old []byte, present bool)) { sec.eachChanged(c.old, keep) })
	}
	if sec.layout == sh.hot.Layout() {
		sh.hot.SetAll(c.refs[sec.start:sec.end], c.values, sec.start)
	} else {
		sec.putIn(&sh.hot)
	}
	sh.applied(sec)
}

func (sh *shard) applied(sec *section) {
	sh.seq = sec.change.seq
	sh.hot.CompactIfSparse()
	sh.next.CompareAndSwap(sec, nil)
}

// unappliedSpill returns the spilled section that the hot table lacks to be as of a head, or nil.
func (sh *shard) unappliedSpill(h *head) *section {
	sec := sh.next.Load()
	if sec == nil || !sec.change.spilled || sec.change.id.Txid > h.batch.Txid {
		return nil
	}
	return sec
}

// applySpilled brings the hot table up to the head if that needs the disk, and then keeps to
// the budget. So a batch far larger than memory passes through it a shard at a time.
// The caller holds no shard's lock.
func (sh *shard) applySpilled() error {
	s := sh.table.store
	if sh.unappliedSpill(s.head.Load()) == nil {
		return nil
	}
	if err := sh.readBack(); err != nil {
		return err
	}
	return s.evict()
}

func (sh *shard) readBack() error {
	s := sh.table.store
	sh.disk.Lock()
	defer sh.disk.Unlock()
	sec := sh.unappliedSpill(s.head.Load())
	if sec == nil {
		return nil
	}
	// The log cannot be truncated past this delta, as the shard is not flushed past it.
	block, err := delta.NewReader(s.db.Reader(), sec.change.delta).Read(nil, sec.block)
	if err != nil {
		return err
	}
	pairs := pairsOfSpilled(block)
	// The batch has committed, so no more pins can come before it.
	pins := sh.pinsBefore(sec.change.id.Txid)
	var stored hot.Table
	if len(pins) > 0 && !sh.resident {
		sh.findMissesOf(pairs, &stored)
		if err := sh.fetch(&stored); err != nil {
			return err
		}
	}
	sh.lock()
	defer sh.unlock()
	for _, pin := range pins {
		pin.preserve(sh, func(keep func(key, old []byte, present bool)) { sh.eachReplaced(pairs, &stored, keep) })
	}
	sh.hot.PutPairs(pairs)
	sh.applied(sec)
	return nil
}

// findMissesOf adds to misses the keys of some pairs that are not in the hot table.
func (sh *shard) findMissesOf(pairs []byte, misses *hot.Table) {
	sh.lock()
	defer sh.unlock()
	eachStored(pairs, func(t hot.Tag, key, _ []byte) {
		if sh.hot.Find(t, key) == 0 {
			misses.Add(t, key, 0)
		}
	})
}

// eachReplaced calls fn with the value that each key of some pairs has now. stored has those that are not in the hot table.
func (sh *shard) eachReplaced(pairs []byte, stored *hot.Table, fn func(key, value []byte, present bool)) {
	eachStored(pairs, func(t hot.Tag, key, _ []byte) {
		from := &sh.hot
		if from.Find(t, key) == 0 {
			from = stored
		}
		value, present := from.Value(t, key)
		fn(key, value, present)
	})
}

// replay applies a section of a log entry, unless the shard has it, and reports whether its pairs are well formed.
func (sh *shard) replay(seq uint64, pairs []byte) bool {
	sh.lock()
	defer sh.unlock()
	if seq <= sh.seq {
		return true
	}
	wellFormed := sh.hot.PutPairs(pairs)
	if wellFormed {
		sh.seq = seq
	}
	sh.hot.CompactIfSparse()
	return wellFormed
}

func (sh *shard) key(kind byte) []byte {
	key := append(make([]byte, 0, 32), kind)
	return append(codec.AppendName(key, sh.table.log), byte(sh.number))
}

func (sh *shard) pageKey(i int, generation uint32) []byte {
	return page.AppendKey(sh.key(codec.KindPage), i, generation)
}

func (sh *shard) imageKey(generation uint32) []byte { return sh.pageKey(page.ImageNumber, generation) }
