package state

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/internal/failpoint"
)

// limits say when upkeep is due. None of them affects what is read.
type limits struct {
	memory    int64 // the hot tables' budget
	pageSize  int
	scanChunk int // about how many bytes Scan hands over at a time
	// A table is folded when its log is longer than logEntries, or wastes more than minWaste at least.
	logEntries uint64
	minWaste   int64
	minStep    int64 // the least effort that one Publish spends on folding
	// Badger is made to compact when it holds this much beyond four times what is needed.
	slack, slackAtClose int64
}

func defaultLimits(memory int64) limits {
	return limits{
		memory: memory, pageSize: 4 << 10, scanChunk: 1 << 20,
		logEntries: 1000, minWaste: 8 << 20, minStep: 1 << 20,
		slack: 512 << 20, slackAtClose: 2 << 20,
	}
}

// relieve folds and evicts, in any table, once the hot tables are over budget.
// It goes an eighth below, so that the next batch need not start it again.
func (s *Store) relieve() error {
	if s.memory.Load() <= s.limits.memory {
		return nil
	}
	s.mu.Lock()
	tables := s.tables
	s.mu.Unlock()
	shards, target := uint64(len(tables)*Shards), s.limits.memory-s.limits.memory/8
	return s.withFolding(func(f *folding) error {
		var promised int64 // what the folds in progress will free at least
		// Other tasks may be loading meanwhile, so the laps are counted.
		for step := uint64(0); step < 4*shards && s.memory.Load() > target; step++ {
			if s.memory.Load()-promised <= target {
				if err := f.w.Flush(); err != nil {
					return err
				}
				continue
			}
			at := s.hand.Add(1) % shards
			sh := &tables[at/Shards].shards[at%Shards]
			if sh.counted.Load() == 0 {
				continue
			}
			half := sh.counted.Load() / 2
			promised += half
			if err := f.fold(sh, func() { promised -= half; sh.evict(step >= shards) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// foldOldest takes a step towards a shorter log, if the table's is too long.
// It remembers nothing between steps, so that short runs add up too.
func (p *Part) foldOldest() error {
	t, s := p.table, p.table.store
	log := s.head.Load().logs[t.log]
	_, folded := t.folded()
	// Folding writes at most the live bytes, which bounds it to half of what the deltas cost.
	// A log that is soon replayed may grow further, and the budget bounds the time that recovery takes.
	brief := min(8*log.live, 16*s.limits.minWaste)
	allowed := min(max(2*log.live, brief, s.limits.minWaste), 2*s.limits.memory)
	if log.logged+max(folded-log.live, 0) <= allowed && log.last-log.floor <= s.limits.logEntries {
		return nil
	}
	type candidate struct {
		shard *shard
		mark  uint64
	}
	var oldest []candidate
	// Shards that other workers have are empty here, but their marks must move too. The first part sees to that.
	adopts := p.first == 0 || !s.share.Has(p.first-1)
	for i := range Shards {
		if (i < p.first || i >= p.end) && (!adopts || s.share.Has(i)) {
			continue
		}
		// A shard in the newer half of the log waits, as other tasks may have older ones.
		if mark := t.shards[i].base.Load().mark; 2*mark < log.floor+log.last {
			oldest = append(oldest, candidate{&t.shards[i], mark})
		}
	}
	slices.SortStableFunc(oldest, func(a, b candidate) int { return cmp.Compare(a.mark, b.mark) })
	step := max(s.limits.minStep, p.prepared.delta.Size)
	return s.withFolding(func(f *folding) error {
		for _, c := range oldest {
			if err := f.fold(c.shard, func() {}); err != nil || f.effort >= step {
				return err
			}
		}
		return nil
	})
}

// foldShrunken folds the small tables whose logs are far larger than they are.
// That takes moments, and an idle or stopped job has no Publish to do it.
func (s *Store) foldShrunken() error {
	s.mu.Lock()
	tables := s.tables
	s.mu.Unlock()
	for _, t := range tables {
		log := s.head.Load().logs[t.log]
		if s.closed.Load() || !t.recovered.Load() || log.live > s.limits.minWaste || log.logged+log.folded <= 4*log.live+s.limits.minWaste/8 {
			continue
		}
		err := t.foldAll()
		if err == nil {
			err = t.retire()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) foldAll() error {
	return t.store.withFolding(func(f *folding) (err error) {
		for i := 0; i < Shards && err == nil; i++ {
			err = f.fold(&t.shards[i], func() {})
		}
		return err
	})
}

// maxRetired keeps the log entries that one step deletes within one Badger transaction.
const maxRetired = 1500

// retire deletes the log entries that every shard is folded past, and their
// deltas. The deltas go first: recovery starts at the lowest mark and does not
// miss them, while a crash after raising the floor would strand them.
func (t *Table) retire() error {
	if !t.retiring.TryLock() {
		return nil
	}
	defer t.retiring.Unlock()
	s := t.store
	from := s.head.Load().logs[t.log].floor
	to, folded := t.folded()
	if to = min(to, from+maxRetired); to == from {
		return nil
	}
	r, w := s.db.Reader(), s.db.Writer()
	defer r.Close()
	var freed int64
	for seq := from + 1; seq <= to; seq++ {
		deltas, err := s.readLogEntry(r, t.log, seq)
		if err != nil {
			return err
		}
		for _, id := range deltas {
			if err := id.remove(w); err != nil {
				return err
			}
			freed += id.delta.Size
		}
		if err := failpoint.Hit("state/retire"); err != nil {
			return err
		}
	}
	r.Close()

	s.writing.Lock()
	defer s.writing.Unlock()
	h := s.head.Load().successor()
	log := h.logs[t.log]
	log.floor, log.logged, log.folded = to, log.logged-freed, folded
	h.logs[t.log] = log
	err := s.writeHead(w, h, func() {
		for seq := from + 1; seq <= to; seq++ {
			w.Delete(logKey(t.log, seq))
		}
	})
	if err != nil {
		return err
	}
	if err := failpoint.Hit("state/retired"); err != nil {
		return err
	}
	return s.reclaim(s.limits.slack)
}

// reclaim makes Badger give back disk space once the state has shrunk.
func (s *Store) reclaim(slack int64) error {
	var needed int64
	for _, log := range s.head.Load().logs {
		// A log entry takes room too, which shows when deltas are tiny.
		needed += max(log.folded, log.live) + log.logged + 128*int64(log.last-log.floor)
	}
	return s.db.Reclaim(4*needed + slack)
}
