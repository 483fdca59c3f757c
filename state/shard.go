package state

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/batch"
)

// shard holds the keys of one table whose hashes start with one byte. A key's
// committed value is in next if it is there, else in hot, else in the pages.
type shard struct {
	table  *Table
	number int

	// disk is held to read or write pages, to evict, and to change the next three fields.
	disk sync.Mutex
	base atomic.Pointer[manifest] // nil until the table is first used
	// untidy says that an unfinished fold may have left pages that base does not list.
	untidy bool
	// whole says that hot has every key that has a value. It changes under both locks.
	whole bool

	// mu guards what follows. It is released by unlock.
	mu      sync.Mutex
	hot     hot
	seq     uint64       // the last log entry that changed hot
	counted atomic.Int64 // hot's part of Store.memory
	// newKeys and newBytes are what the last Load added to hot, in the layout newIn.
	newKeys, newBytes int
	newIn             uint64

	// next is a durably committed change that hot may not have yet. There is at
	// most one, as the Load of the following batch settles the shard.
	next atomic.Pointer[section]
}

func (sh *shard) String() string { return fmt.Sprintf("shard %d of %s", sh.number, sh.table.log) }

// change is what one Part loaded and prepared for one attempt.
type change struct {
	table *Table
	id    BatchID
	// These have an element for each distinct key, grouped by shard.
	keys, old, values *batch.Column
	refs              []ref // the key's entry at Load, or zero if its value stays the same
	sections          []section

	// added sums up the values of the keys that had none.
	added  struct{ count, bytes, largest int }
	growth int64  // what the change adds to the table's live bytes
	seq    uint64 // set by Commit
}

// section is the keys from start to end of a change, which are those of one shard.
type section struct {
	change     *change
	shard      *shard
	start, end int
	layout     uint64 // the hot table's layout at Load; the refs hold while it does
}

// lock locks mu and brings the hot table up to the head that it returns.
func (sh *shard) lock() *head {
	sh.mu.Lock()
	h := sh.table.store.head.Load()
	if sec := sh.next.Load(); sec != nil && sec.change.id.Txid <= h.batch.Txid {
		sh.apply(sec)
		sh.next.CompareAndSwap(sec, nil)
	}
	return h
}

func (sh *shard) unlock() {
	if now, before := sh.hot.memory(), sh.counted.Load(); now != before {
		sh.counted.Store(now)
		sh.table.store.memory.Add(now - before)
	}
	sh.mu.Unlock()
}

func (sh *shard) apply(sec *section) {
	c, h := sec.change, &sh.hot
	for _, pin := range *sh.table.store.pins.Load() {
		if pin.head.batch.Txid < c.id.Txid && !pin.journalsOnly {
			pin.preserve(sec)
		}
	}
	if sec.layout == h.layout {
		h.setAll(c.refs[sec.start:sec.end], c.values, sec.start)
	} else {
		for i := sec.start; i < sec.end; i++ {
			value, flags := valueAt(c.values, i)
			if c.refs[i] != 0 {
				key := c.keys.Bytes(i)
				h.put(tagOf(key), key, value, flags|flagDirty)
			}
		}
	}
	sh.seq = c.seq
	h.tidy()
}

func valueAt(values *batch.Column, i int) (value []byte, flags uint32) {
	if values.IsNull(i) {
		return nil, 0
	}
	return values.Bytes(i), flagPresent
}

// evict frees at least half of a folded shard's entries, or all of them. It
// spares keys that came again since the last time. The caller holds disk.
func (sh *shard) evict(all bool) {
	sh.lock()
	defer sh.unlock()
	quota, count := sh.hot.needed/2, sh.hot.count
	sh.hot.compact(func(e entry) bool {
		if all || e.word()&flagUsed == 0 || e.size() > quota {
			return false
		}
		quota -= e.size()
		e.setWord(e.word() &^ flagUsed)
		return true
	})
	sh.whole = sh.whole && sh.hot.count == count
}

// fill reads the whole shard into memory if that leaves the budget clear of
// eviction. Misses then need no I/O. The caller holds disk.
func (sh *shard) fill() error {
	s, base := sh.table.store, sh.base.Load()
	limit := s.limits.memory / 4 * 3
	if s.hand.Load() > 0 {
		limit = s.limits.memory / 2 // or it would take back what eviction has just freed
	}
	if sh.whole || s.memory.Load()+memoryFor(base.count, base.bytes) > limit {
		return nil
	}
	r := s.db.Reader()
	defer r.Close()
	var data []byte
	for page := range base.pages {
		var err error
		if data, err = sh.readPage(r, data[:0], page); err != nil {
			return err
		}
		sh.lock()
		if page == 0 {
			missing := max(base.count-sh.hot.count, 0)
			sh.hot.reserve(missing, max(base.bytes-sh.hot.bytes, 0)+missing*(entryHeader+entryAlign/2))
		}
		eachStored(data, func(t tag, key, value []byte) {
			if sh.hot.find(t, key) == 0 {
				sh.hot.set(sh.hot.add(t, key, len(value)), value, flagPresent)
			}
		})
		sh.unlock()
	}
	sh.lock()
	sh.whole = true
	sh.unlock()
	return nil
}

// fetch gives the keys in wanted their values from the pages, reading each page once. The caller holds disk.
func (sh *shard) fetch(wanted *hot) error {
	base := sh.base.Load()
	needed := make([]bool, len(base.pages))
	// Most keys in a page are not wanted, and a bit says so faster than a probe.
	var maybe [1 << 16 / 64]uint64
	for t := range wanted.all() {
		needed[base.pageOf(t)] = true
		maybe[uint16(t)/64] |= 1 << (t % 64)
	}
	r := sh.table.store.db.Reader()
	defer r.Close()
	var data []byte
	for page, need := range needed {
		if !need {
			continue
		}
		var err error
		if data, err = sh.readPage(r, data[:0], page); err != nil {
			return err
		}
		eachStored(data, func(t tag, key, value []byte) {
			if maybe[uint16(t)/64]&(1<<(t%64)) == 0 {
				return
			}
			if found := wanted.find(t, key); found != 0 {
				wanted.set(found, value, flagPresent)
			}
		})
	}
	return nil
}
