package state

import (
	"cmp"
	"math"
	"slices"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/delta"
	"github.com/galestream/gale/state/internal/kv"
)

// A table's log is kept short by flushing the shards that are furthest behind, and then truncating it.

// flushSchedule is what a Part remembers in order to spread its flushes over the batches.
type flushSchedule struct {
	// shards are those that the part flushes. It is nil until they are first needed.
	shards []*shard
	// lastTurn is the log's last seq when shardsInTurn last owed nothing.
	lastTurn uint64
}

// startFlush starts a step of flushing and of truncating the log, if one is due.
func (p *Part) startFlush() {
	t := p.table
	s := t.store
	log := s.head.Load().logs[t.log]
	flushed, paged := t.flushed()
	shards, effort := p.shardsToFlush(log, paged)
	if withOrphans := t.takeShardsWithOrphans(); len(withOrphans) > 0 {
		shards = withOrphans
		effort = math.MaxInt32
	}
	if len(shards) == 0 && flushed == log.floor {
		return
	}
	// Deleting is far cheaper than writing, and must keep up with all parts.
	enough := 4 * max(effort, p.written) * int64(p.tasks)
	p.flush.start(s, func() error {
		if err := s.flushShards(shards, effort); err != nil {
			return err
		}
		return t.truncateLog(enough)
	})
}

// flushShards flushes shards in order, until it has spent an effort.
func (s *Store) flushShards(shards []*shard, effort int64) error {
	return s.withFlusher(func(f *flusher) error {
		for i := 0; i < len(shards) && f.effort < effort; i++ {
			if err := f.flush(shards[i], func() {}); err != nil {
				return err
			}
		}
		return nil
	})
}

// shardsToFlush returns the shards to flush, in order, and the effort to spend on them now. Once the
// table's log is too long, nothing is remembered between steps, so that short runs add up too.
func (p *Part) shardsToFlush(log logState, paged int64) (_ []*shard, effort int64) {
	tuning := &p.table.store.tuning
	allowed := tuning.allowedWaste(log)
	waste := log.logged + max(paged-log.live, 0)
	if waste <= allowed && log.last-log.floor <= tuning.longestLog(log) {
		return p.shardsInTurn(log), tuning.minStep
	}
	// A round of all shards takes an effort of about twice the live bytes. It is spread over the time
	// in which the log fills, and hurried as the log overflows, since bursts would stall the batches.
	overflow := float64(log.logged) / float64(allowed)
	share := min(2.5*float64(log.live)/float64(allowed)*overflow*overflow, 1)
	effort = max(tuning.minStep, int64(share*float64(p.written)))
	// A shard in the newer half of the log waits, as other tasks may have older ones.
	return flushedBefore(p.flushable(), (log.floor+log.last+1)/2), effort
}

// shardsInTurn returns the shards whose turn it is. Small commits lengthen a log without making it
// large. Were all shards flushed once it is too long, the whole table would be written in a burst.
// So they are flushed at an even pace, which comes round twice while the log would reach its limit.
func (p *Part) shardsInTurn(log logState) []*shard {
	tuning := &p.table.store.tuning
	schedule := &p.schedule
	round := tuning.longestLog(log) / 2
	if round == 0 || log.last-log.floor < round/2 {
		schedule.lastTurn = log.last
		return nil
	}
	schedule.lastTurn = cmp.Or(schedule.lastTurn, log.last)
	shards := p.flushable()
	owed := int((log.last - schedule.lastTurn) * uint64(len(shards)) / round)
	// A step costs syncs of its own, so small shards go together.
	worthwhile := min(len(shards), 1+int(tuning.minStep/4/(1+log.live/Shards)))
	if owed < worthwhile {
		return nil
	}
	schedule.lastTurn = log.last
	old := flushedBefore(shards, log.last-round/2)
	return old[:min(owed, len(old))]
}

// flushable returns the shards that the part flushes. Shards that other workers have are empty
// here, but the log is truncated only once their manifests have moved too. The first part sees to that.
func (p *Part) flushable() []*shard {
	if p.schedule.shards != nil {
		return p.schedule.shards
	}
	share := p.table.store.share
	isFirst := p.shards.First == 0 || !share.Has(p.shards.First-1)
	for i := range Shards {
		if p.shards.Has(i) || isFirst && !share.Has(i) {
			p.schedule.shards = append(p.schedule.shards, &p.table.shards[i])
		}
	}
	return p.schedule.shards
}

// flushedBefore returns the shards whose manifests are older than a seq, oldest first.
func flushedBefore(shards []*shard, seq uint64) (old []*shard) {
	// Other flushes go on, so each manifest is read once.
	var seqs [Shards]uint64
	for _, sh := range shards {
		seqs[sh.number] = sh.manifest.Load().Seq
		if seqs[sh.number] < seq {
			old = append(old, sh)
		}
	}
	slices.SortStableFunc(old, func(a, b *shard) int { return cmp.Compare(seqs[a.number], seqs[b.number]) })
	return old
}

// flushShrunken flushes the small tables whose logs are far larger than they are.
// That takes moments, and an idle or stopped job has no Publish to do it.
func (s *Store) flushShrunken() error {
	for _, t := range s.allTables() {
		log := s.head.Load().logs[t.log]
		shrunken := log.live <= s.tuning.minWaste && log.logged+log.paged > 4*log.live+s.tuning.minWaste/8
		if s.closed.Load() || !t.recovered.Load() || !shrunken {
			continue
		}
		if err := t.flushAll(); err != nil {
			return err
		}
		if err := t.truncateLog(math.MaxInt64); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) flushAll() error {
	shards := make([]*shard, Shards)
	for i := range shards {
		shards[i] = &t.shards[i]
	}
	return t.store.flushShards(shards, math.MaxInt64)
}

// maxTruncated keeps the log entries that one step deletes within one Badger transaction.
const maxTruncated = 1500

// truncateLog deletes the log entries that every shard is flushed past, and their deltas, until
// it has freed enough bytes. The deltas go first: recovery starts after the oldest manifest
// and does not miss them, while a crash after raising the floor would leave them for ever.
func (t *Table) truncateLog(enough int64) error {
	if !t.truncating.TryLock() {
		return nil
	}
	defer t.truncating.Unlock()
	s := t.store
	from := s.head.Load().logs[t.log].floor
	flushed, paged := t.flushed()
	if flushed == from {
		return nil
	}
	w := s.db.Writer()
	to, freed, err := t.deleteDeltas(w, from, min(flushed, from+maxTruncated), enough)
	if err != nil {
		return err
	}

	s.writing.Lock()
	defer s.writing.Unlock()
	h := s.head.Load().successor()
	log := h.logs[t.log]
	log.floor = to
	log.logged -= freed
	log.paged = paged
	h.logs[t.log] = log
	err = s.writeHead(w, h, func() {
		for seq := from + 1; seq <= to; seq++ {
			w.Delete(delta.LogKey(t.log, seq))
		}
	})
	if err != nil {
		return err
	}
	if err := failpoint.Hit("state/truncated"); err != nil {
		return err
	}
	return s.reclaim(s.tuning.slack)
}

// deleteDeltas deletes those of the entries after from, up to limit or until it has freed enough.
// It returns the last of these entries.
func (t *Table) deleteDeltas(w *kv.Writer, from, limit uint64, enough int64) (to uint64, freed int64, _ error) {
	r := t.store.db.Reader()
	defer r.Close()
	for to = from; to < limit && freed < enough; to++ {
		entry, err := delta.ReadLogEntry(r, t.log, to+1)
		if err != nil {
			return 0, 0, err
		}
		if err := entry.RemoveDeltas(w); err != nil {
			return 0, 0, err
		}
		freed += entry.Size()
		if err := failpoint.Hit("state/truncate"); err != nil {
			return 0, 0, err
		}
	}
	return to, freed, nil
}

// reclaim makes Badger give back disk space once the state has shrunk.
func (s *Store) reclaim(slack int64) error {
	// A log entry takes room too, which shows when deltas are tiny.
	const entryBytes = 128
	var needed int64
	for _, log := range s.head.Load().logs {
		needed += max(log.paged, log.live) + log.logged + entryBytes*int64(log.last-log.floor)
	}
	return s.db.Reclaim(4*needed + slack)
}
