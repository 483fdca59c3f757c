package state

import "github.com/galestream/gale/internal/failpoint"

// maxRetired keeps the log entries that one step deletes within one Badger transaction.
const maxRetired = 1500

// retire deletes the log entries that every shard is folded past, and their
// deltas, until it has freed enough bytes. The deltas go first: recovery starts at the lowest
// mark and does not miss them, while a crash after raising the floor would strand them.
func (t *Table) retire(enough int64) error {
	if !t.retiring.TryLock() {
		return nil
	}
	defer t.retiring.Unlock()
	s := t.store
	from := s.head.Load().logs[t.log].floor
	to, folded := t.folded()
	to = min(to, from+maxRetired)
	if to == from {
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
		if freed >= enough {
			to = seq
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
