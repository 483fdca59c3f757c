package state

import (
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/delta"
	"github.com/galestream/gale/state/internal/kv"
)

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
