package state

import (
	"fmt"

	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/hot"
	"github.com/galestream/gale/state/internal/kv"
	"github.com/galestream/gale/state/internal/page"
)

// evict flushes and evicts shards, in any table, once the hot tables are over budget. It goes round them as a
// clock does, and takes half of each on its first lap. It goes an eighth below the budget, so that the next
// batch need not start it again. The caller holds no shard's lock.
func (s *Store) evict() error {
	if s.hotBytes.Load() <= s.tuning.memory {
		return nil
	}
	tables := s.allTables()
	lap := uint64(len(tables) * Shards)
	target := s.tuning.memory - s.tuning.memory/8
	return s.withFlusher(func(f *flusher) error {
		var promised int64 // what the flushes in progress will free at least
		// Other tasks may be loading meanwhile, so the laps are counted.
		for step := uint64(0); step < 4*lap && s.hotBytes.Load() > target; step++ {
			if s.hotBytes.Load()-promised <= target {
				if err := f.complete(); err != nil {
					return err
				}
				continue
			}
			at := s.clockHand.Add(1) % lap
			sh := &tables[at/Shards].shards[at%Shards]
			if sh.counted.Load() == 0 {
				continue
			}
			half := sh.counted.Load() / 2
			promised += half
			err := f.flush(sh, func() {
				promised -= half
				sh.evict(step >= lap)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) hasEvicted() bool { return s.clockHand.Load() > 0 }

// evict frees at least half of a flushed shard's entries, or all of them. The caller holds disk.
func (sh *shard) evict(all bool) {
	sh.lock()
	defer sh.unlock()
	count := sh.hot.Count()
	sh.filterIfCheap()
	if all {
		sh.hot.EvictAll()
	} else {
		sh.hot.EvictHalf()
	}
	sh.resident = sh.resident && sh.hot.Count() == count
}

// filterIfCheap gives a shard that is about to lose keys a filter of them, while they are all in memory and cost no read.
// It does so where values are large: the filter is then small beside them, and a new key would otherwise read a page for itself.
func (sh *shard) filterIfCheap() {
	const largePair, growth = 256, 4
	keys := growth * sh.hot.Count()
	size := int64(keys)*page.FilterBytes + 8
	if !sh.resident || keys == 0 || sh.hot.Bytes() < largePair*sh.hot.Count() || size > sh.roomForFilter() {
		return
	}
	filter := page.NewFilter(keys, size)
	for t := range sh.hot.All() {
		filter.Add(t)
	}
	sh.setFilter(filter)
}

// preload makes the shard resident if that leaves the budget clear of
// eviction. Misses then need no I/O. The caller holds disk.
func (sh *shard) preload() error {
	s := sh.table.store
	m := sh.manifest.Load()
	limit := s.tuning.memory / 4 * 3
	if s.hasEvicted() {
		limit = s.tuning.memory / 2 // or it would take back what eviction has just freed
	}
	if sh.resident || s.hotBytes.Load()+hot.MemoryFor(m.Count, m.Bytes) > limit {
		return nil
	}
	r := s.db.Reader()
	defer r.Close()
	var data []byte
	for i := range m.Pages {
		var err error
		data, err = sh.readPage(r, data[:0], i)
		if err != nil {
			return err
		}
		sh.lock()
		if i == 0 {
			sh.hot.ReservePairs(max(m.Count-sh.hot.Count(), 0), max(m.Bytes-sh.hot.Bytes(), 0))
		}
		eachStored(data, func(t hot.Tag, key, value []byte) {
			if sh.hot.Find(t, key) == 0 {
				sh.hot.Set(sh.hot.Add(t, key, len(value)), value, hot.Present)
			}
		})
		sh.unlock()
	}
	sh.lock()
	sh.resident = true
	sh.unlock()
	sh.setFilter(nil)
	return nil
}

// fetch gives the keys in wanted their values from the pages, reading each page once. The caller holds disk.
func (sh *shard) fetch(wanted *hot.Table) error {
	m := sh.manifest.Load()
	// needed counts the keys that each page may have.
	needed := make([]int32, len(m.Pages))
	var sieve page.Sieve
	for t, e := range wanted.All() {
		needed[m.PageOf(t)]++
		sieve.Add(e.Key())
	}
	r := sh.table.store.db.Reader()
	defer r.Close()
	var data []byte
	for i, need := range needed {
		if need == 0 {
			continue
		}
		var err error
		data, err = sh.readPage(r, data[:0], i)
		if err != nil {
			return err
		}
		if fillFrom(data, &sieve, wanted, need) == 0 {
			sh.futileReads++
		}
	}
	return sh.renewFilter(r)
}

// fillFrom gives up to so many keys their values from a page, and returns how many it found.
func fillFrom(pairs []byte, sieve *page.Sieve, wanted *hot.Table, most int32) (found int32) {
	for found < most {
		key, value, start, end, _ := sieve.Next(pairs)
		if start == end {
			break
		}
		if at := wanted.Find(hot.TagOf(key), key); at != 0 {
			wanted.Set(at, value, hot.Present)
			found++
		}
		pairs = pairs[end:]
	}
	return found
}

// renewFilter makes a filter, which takes a read of every page, once as many have been read in vain.
// So a table whose keys are seldom new never pays for one. The caller has held disk since before r first read.
func (sh *shard) renewFilter(r *kv.Reader) error {
	m := sh.manifest.Load()
	if sh.futileReads < len(m.Pages) || !sh.filter.Load().Outgrown() {
		return nil
	}
	sh.futileReads = 0
	size := min(int64(m.Count)*page.FilterBytes+8, sh.roomForFilter())
	if size < 8 || size*page.MaxKeysPerByte < int64(m.Count) {
		sh.setFilter(nil)
		return nil
	}
	filter := page.NewFilter(m.Count, size)
	var data []byte
	for i := range m.Pages {
		var err error
		data, err = sh.readPage(r, data[:0], i)
		if err != nil {
			return err
		}
		addKeys(filter, data)
	}
	sh.setFilter(filter)
	return nil
}

// roomForFilter keeps all filters to a third of the budget, and has a table's shards share that evenly.
func (sh *shard) roomForFilter() int64 {
	s := sh.table.store
	limit := s.tuning.memory / 3
	others := s.filterBytes.Load() - sh.filter.Load().Memory()
	return min(limit-others, limit*int64(max(s.share.Workers, 1))/Shards)
}

func (sh *shard) setFilter(filter *page.Filter) {
	s := sh.table.store
	growth := filter.Memory() - sh.filter.Swap(filter).Memory()
	s.filterBytes.Add(growth)
	s.notePeak(s.hotBytes.Add(growth))
}

// addKeys adds those of some pairs that have values to a filter, which may be nil.
func addKeys(filter *page.Filter, pairs []byte) {
	if filter == nil {
		return
	}
	codec.EachPair(pairs, func(key, _ []byte, present bool) {
		if present {
			filter.Add(hot.TagOf(key))
		}
	})
}

// readPage appends a page to dst. The caller has held disk since before r first read.
func (sh *shard) readPage(r *kv.Reader, dst []byte, i int) (_ []byte, err error) {
	m := sh.manifest.Load()
	p := m.Pages[i]
	if p.Size == 0 {
		return dst, nil
	}
	start := len(dst)
	var found bool
	if m.InImage(p) {
		dst, found, err = r.FileAt(dst, sh.imageKey(m.Image), p.Offset, p.Size)
	} else {
		dst, found, err = r.Blob(dst, sh.pageKey(i, p.Generation), p.Size)
	}
	if err != nil {
		return nil, err
	}
	return dst, r.DB().Check(dst[start:], found, p.Checksum, func() string {
		words := fmt.Sprintf("page %d of %v", i, sh)
		if m.InImage(p) {
			words += kv.InFile(sh.imageKey(m.Image))
		}
		return words
	})
}

// readRange appends the pages that hold a range of tags, and perhaps others, to dst.
func (sh *shard) readRange(r *kv.Reader, dst []byte, tags page.TagRange) (_ []byte, err error) {
	m := sh.manifest.Load()
	last := m.PageOf(hot.Tag(tags.End - 1))
	for i := m.PageOf(hot.Tag(tags.Start)); i <= last && err == nil; i++ {
		dst, err = sh.readPage(r, dst, i)
	}
	return dst, err
}

// eachStored calls fn for pairs that matched their checksums, and so are well formed.
func eachStored(pairs []byte, fn func(t hot.Tag, key, value []byte)) {
	codec.EachPair(pairs, func(key, value []byte, _ bool) { fn(hot.TagOf(key), key, value) })
}
