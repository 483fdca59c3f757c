package state

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	shared "github.com/galestream/gale/internal/limits"
)

// limits say when upkeep is due. None of them affects what is read.
type limits struct {
	memory   int64 // the hot tables' budget
	pageSize int
	// A shard of a size between these may be written as an image, which is made in memory.
	minImage, maxImage int
	scanChunk          int // about how many bytes Scan hands over at a time
	// A table is folded when its log is longer than logEntries, or wastes more than minWaste at least.
	// It may have logEntries for each tableBytes of its size.
	logEntries uint64
	tableBytes int64
	minWaste   int64
	minStep    int64 // the least effort that one Publish spends on folding
	// Badger is made to compact when it holds this much beyond four times what is needed.
	slack, slackAtClose int64
}

// maxLogGrowth caps the multiple of logEntries that a large table's log may reach.
const maxLogGrowth = 64

func defaultLimits(memory int64) limits {
	return limits{
		memory: memory, pageSize: 4 << 10, minImage: 256 << 10, maxImage: 32 << 20, scanChunk: 1 << 20,
		logEntries: shared.LogEntries, tableBytes: 512 << 10, minWaste: 8 << 20, minStep: 512 << 10,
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

// oldest returns the shards to fold, in order, and the effort to spend on them now. Once the
// table's log is too long, nothing is remembered between steps, so that short runs add up too.
func (p *Part) oldest() (_ []*shard, effort int64) {
	t, s := p.table, p.table.store
	log := s.head.Load().logs[t.log]
	_, folded := t.folded()
	// Folding writes at most the live bytes, which bounds it to half of what the deltas cost.
	// A log that is soon replayed may grow further, and the budget bounds the time that recovery takes.
	brief := min(8*log.live, 16*s.limits.minWaste)
	allowed := min(max(2*log.live, brief, s.limits.minWaste), 2*s.limits.memory)
	if log.logged+max(folded-log.live, 0) <= allowed && log.last-log.floor <= s.limits.longestLog(log) {
		return p.inTurn(), s.limits.minStep
	}
	// A round of all shards takes an effort of about twice the live bytes. It is spread over the time
	// in which the log fills, and hurried as the log overflows, since bursts would stall the batches.
	overflow := float64(log.logged) / float64(allowed)
	share := min(2.5*float64(log.live)/float64(allowed)*overflow*overflow, 1)
	effort = max(s.limits.minStep, int64(share*float64(p.prepared.delta.Size)))
	// A shard in the newer half of the log waits, as other tasks may have older ones.
	return foldedBefore(p.tended(), (log.floor+log.last+1)/2), effort
}

// longestLog returns the most entries that a table's log should have. A round of folds may rewrite
// the whole table, so a larger one waits for more commits, as far as recovery stays brief.
func (l limits) longestLog(log span) uint64 {
	return l.logEntries * uint64(min(max(log.live/l.tableBytes, 1), maxLogGrowth))
}

// inTurn returns the shards whose turn it is to be folded. Small commits lengthen a log without making it
// large. Were all shards folded once it is too long, the whole table would be written in a burst.
// So they are folded at an even pace, which comes round twice while the log would reach its limit.
func (p *Part) inTurn() []*shard {
	s := p.table.store
	log := s.head.Load().logs[p.table.log]
	round := s.limits.longestLog(log) / 2
	if round == 0 || log.last-log.floor < round/2 {
		p.lastTurn = log.last
		return nil
	}
	p.lastTurn = cmp.Or(p.lastTurn, log.last)
	tended := p.tended()
	owed := int((log.last - p.lastTurn) * uint64(len(tended)) / round)
	// A step costs syncs of its own, so small shards go together.
	worthwhile := min(len(tended), 1+int(s.limits.minStep/4/(1+log.live/Shards)))
	if owed < worthwhile {
		return nil
	}
	p.lastTurn = log.last
	old := foldedBefore(tended, log.last-round/2)
	return old[:min(owed, len(old))]
}

// tended returns the shards that the part folds. Shards that other workers have
// are empty here, but their marks must move too. The first part sees to that.
func (p *Part) tended() []*shard {
	if p.shards != nil {
		return p.shards
	}
	share := p.table.store.share
	adopts := p.first == 0 || !share.Has(p.first-1)
	for i := range Shards {
		if p.first <= i && i < p.end || adopts && !share.Has(i) {
			p.shards = append(p.shards, &p.table.shards[i])
		}
	}
	return p.shards
}

// foldedBefore returns the shards whose marks are below a seq, oldest first.
func foldedBefore(shards []*shard, seq uint64) []*shard {
	type candidate struct {
		shard *shard
		mark  uint64
	}
	var old []candidate
	for _, sh := range shards {
		if mark := sh.base.Load().mark; mark < seq {
			old = append(old, candidate{sh, mark})
		}
	}
	slices.SortStableFunc(old, func(a, b candidate) int { return cmp.Compare(a.mark, b.mark) })
	return lo.Map(old, func(c candidate, _ int) *shard { return c.shard })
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
