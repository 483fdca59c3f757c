package state

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
)

// limits say when upkeep is due. None of them affects what is read.
type limits struct {
	memory   int64 // the hot tables' budget
	pageSize int
	// A shard of a size between these may be written as an image, which is made in memory.
	minImage, maxImage int
	scanChunk          int // about how many bytes Scan hands over at a time
	// A table is folded when its log is longer than logEntries, or wastes more than minWaste at least.
	logEntries uint64
	minWaste   int64
	minStep    int64 // the least effort that one Publish spends on folding
	// Badger is made to compact when it holds this much beyond four times what is needed.
	slack, slackAtClose int64
}

func defaultLimits(memory int64) limits {
	return limits{
		memory: memory, pageSize: 4 << 10, minImage: 256 << 10, maxImage: 32 << 20, scanChunk: 1 << 20,
		logEntries: 1000, minWaste: 8 << 20, minStep: 512 << 10,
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

// shortenLog starts a step of folding and retiring, if one is due.
func (p *Part) shortenLog() {
	t, s := p.table, p.table.store
	oldest, step := p.oldest()
	if stranded := t.takeStranded(); len(stranded) > 0 {
		oldest, step = stranded, math.MaxInt32
	}
	if mark, _ := t.folded(); len(oldest) == 0 && mark == s.head.Load().logs[t.log].floor {
		return
	}
	// Deleting is far cheaper than writing, and must keep up with all parts.
	enough := 4 * max(step, p.prepared.delta.Size) * int64(p.tasks)
	p.upkeep.start(s, func() error {
		err := s.withFolding(func(f *folding) (err error) {
			for i := 0; i < len(oldest) && f.effort < step && err == nil; i++ {
				err = f.fold(oldest[i], func() {})
			}
			return err
		})
		if err != nil {
			return err
		}
		return t.retire(enough)
	})
}

// oldest returns the shards to fold, in order, if the table's log is too long, and the effort
// to spend on them now. Nothing is remembered between steps, so that short runs add up too.
func (p *Part) oldest() (_ []*shard, effort int64) {
	t, s := p.table, p.table.store
	log := s.head.Load().logs[t.log]
	_, folded := t.folded()
	// Folding writes at most the live bytes, which bounds it to half of what the deltas cost.
	// A log that is soon replayed may grow further, and the budget bounds the time that recovery takes.
	brief := min(8*log.live, 16*s.limits.minWaste)
	allowed := min(max(2*log.live, brief, s.limits.minWaste), 2*s.limits.memory)
	if log.logged+max(folded-log.live, 0) <= allowed && log.last-log.floor <= s.limits.logEntries {
		return nil, s.limits.minStep
	}
	// A round of all shards takes an effort of about twice the live bytes. It is spread over the time
	// in which the log fills, and hurried as the log overflows, since bursts would stall the batches.
	overflow := float64(log.logged) / float64(allowed)
	share := min(2.5*float64(log.live)/float64(allowed)*overflow*overflow, 1)
	effort = max(s.limits.minStep, int64(share*float64(p.prepared.delta.Size)))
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
	return lo.Map(oldest, func(c candidate, _ int) *shard { return c.shard }), effort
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
			err = t.retire(math.MaxInt64)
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
