package state

import "github.com/galestream/gale/state/internal/hot"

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

// evict frees at least half of a flushed shard's entries, or all of them. The caller holds disk.
func (sh *shard) evict(all bool) {
	sh.lock()
	defer sh.unlock()
	count := sh.hot.Count()
	if all {
		sh.hot.EvictAll()
	} else {
		sh.hot.EvictHalf()
	}
	sh.resident = sh.resident && sh.hot.Count() == count
}

// preload makes the shard resident if that leaves the budget clear of
// eviction. Misses then need no I/O. The caller holds disk.
func (sh *shard) preload() error {
	s := sh.table.store
	m := sh.manifest.Load()
	limit := s.tuning.memory / 4 * 3
	if s.clockHand.Load() > 0 {
		limit = s.tuning.memory / 2 // or it would take back what eviction has just freed
	}
	if sh.resident || s.hotBytes.Load()+hot.MemoryFor(m.count, m.bytes) > limit {
		return nil
	}
	r := s.db.Reader()
	defer r.Close()
	var data []byte
	for page := range m.pages {
		var err error
		data, err = sh.readPage(r, data[:0], page)
		if err != nil {
			return err
		}
		sh.lock()
		if page == 0 {
			sh.hot.ReservePairs(max(m.count-sh.hot.Count(), 0), max(m.bytes-sh.hot.Bytes(), 0))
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
	return nil
}

// fetch gives the keys in wanted their values from the pages, reading each page once. The caller holds disk.
func (sh *shard) fetch(wanted *hot.Table) error {
	m := sh.manifest.Load()
	needed := make([]bool, len(m.pages))
	// Most keys in a page are not wanted, and a bit says so faster than a probe.
	var maybe [1 << 16 / 64]uint64
	for t := range wanted.All() {
		needed[m.pageOf(t)] = true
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
		data, err = sh.readPage(r, data[:0], page)
		if err != nil {
			return err
		}
		eachStored(data, func(t hot.Tag, key, value []byte) {
			if maybe[uint16(t)/64]&(1<<(t%64)) == 0 {
				return
			}
			if found := wanted.Find(t, key); found != 0 {
				wanted.Set(found, value, hot.Present)
			}
		})
	}
	return nil
}
