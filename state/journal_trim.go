package state

import (
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/delta"
)

// Ack says that a journal's reader has taken the entries up to a txid and none after
// it, which may be fewer than before. They stay until they are trimmed.
//
// It writes nothing: it becomes durable with the next commit, trim or SyncAcks.
// No other Ack or trim of that journal may be under way.
func (s *Store) Ack(journal string, txid uint64) error {
	log := journalLog(journal)
	l := s.head.Load().logs[log]
	from := l.acked
	if txid < from.txid {
		from = logPrefix{}
	}
	to, err := s.extend(log, l, from, func(next logPrefix) bool { return next.txid <= txid })
	if err != nil || to == l.acked {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed.Load() {
		return ErrClosed
	}
	old := s.head.Load()
	h := old.successor()
	// The serial says where the body on disk is, so only a head that is written may raise it.
	h.serial = old.serial
	h.unsynced = true
	l = h.logs[log]
	l.acked = to
	h.logs[log] = l
	s.setHead(h)
	return nil
}

// SyncAcks makes every Ack durable. It writes nothing if they are already.
func (s *Store) SyncAcks() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	h := s.head.Load()
	if !h.unsynced {
		return nil
	}
	if s.closed.Load() {
		return ErrClosed
	}
	return s.writeHead(s.db.Writer(), h.successor(), nil)
}

// extend adds log entries to a prefix of a journal's log, for as long as the result fits.
func (s *Store) extend(log string, l logState, prefix logPrefix, fits func(logPrefix) bool) (logPrefix, error) {
	r := s.db.Reader()
	defer r.Close()
	for l.floor+prefix.entries < l.last {
		entry, err := delta.ReadLogEntry(r, log, l.floor+prefix.entries+1)
		if err != nil {
			return logPrefix{}, err
		}
		next := logPrefix{entries: prefix.entries + 1, bytes: prefix.bytes + entry.Size(), txid: entry.Batch.Txid}
		if !fits(next) {
			break
		}
		prefix = next
	}
	return prefix, nil
}

// Trim durably removes a journal's entries up to a txid. Only a pin from PinJournals
// may be reading them, and no other trim or Ack of that journal may be under way.
func (s *Store) Trim(journal string, txid uint64) error {
	log := journalLog(journal)
	return s.trim(log, s.head.Load().logs[log], func(gone logPrefix) bool { return gone.txid <= txid })
}

// TrimAcked is Trim for the oldest acknowledged entries, of which it leaves at least so many bytes.
func (s *Store) TrimAcked(journal string, leave int64) error {
	log := journalLog(journal)
	l := s.head.Load().logs[log]
	return s.trim(log, l, func(gone logPrefix) bool { return l.acked.bytes-gone.bytes >= leave })
}

// sweepEvery is how many small entries, trimmed one by one in step with the commits, are deleted by one write.
const sweepEvery = 32

func (s *Store) trim(log string, l logState, fits func(gone logPrefix) bool) error {
	gone, err := s.extend(log, l, logPrefix{}, fits)
	if err != nil || gone.entries == 0 {
		return err
	}
	// The floor rises first: a journal is read from its floor, so nothing above it may be missing.
	// A reader that has taken all there is has nothing to do before the next commit.
	floor := l.floor + gone.entries
	carried, err := s.editHead(floor == l.last, func(h *head) { h.logs[log] = h.logs[log].without(gone) })
	if err != nil {
		return err
	}
	if err := failpoint.Hit("state/trimmed"); err != nil {
		return err
	}
	if carried && gone.bytes < delta.MinFile && floor/sweepEvery == l.floor/sweepEvery {
		return nil
	}
	// What a pin may still read is left for a later Trim.
	for _, pin := range *s.pins.Load() {
		if pin.keepsTrimmed {
			floor = min(floor, pin.head.logs[log].floor)
		}
	}
	return s.sweepBelow(log, floor)
}

// without returns a journal's state once its oldest entries are gone.
func (l logState) without(gone logPrefix) logState {
	l.floor += gone.entries
	l.logged -= gone.bytes
	l.trimmed = gone.txid
	if gone.entries < l.acked.entries {
		l.acked.entries -= gone.entries
		l.acked.bytes -= gone.bytes
	} else {
		l.acked = logPrefix{}
	}
	return l
}

// sweepBelow deletes the entries up to a floor, oldest first, so that those which
// a crash leaves are found again by looking down from the next floor.
func (s *Store) sweepBelow(log string, floor uint64) error {
	r := s.db.Reader()
	defer r.Close()
	swept := floor
	for ; swept > 0; swept-- {
		_, found, err := r.Get(nil, delta.LogKey(log, swept))
		if err != nil {
			return err
		}
		if !found {
			break
		}
	}
	w := s.db.Writer()
	for seq := swept + 1; seq <= floor; seq++ {
		entry, err := delta.ReadLogEntry(r, log, seq)
		if err != nil {
			return err
		}
		r.Close()
		if err := entry.RemoveDeltas(w); err != nil {
			return err
		}
		w.Delete(delta.LogKey(log, seq))
	}
	return w.Flush()
}
