package state

import "github.com/galestream/gale/internal/failpoint"

// Append stages an entry for a journal, which counts once the delta is
// listed in the attempt's Commit. A task may append any number of times to an
// attempt, and ahead of the head. Empty data writes nothing.
func (s *Store) Append(journal string, task int, id BatchID, data []byte) (Delta, error) {
	return s.write(journalLog(journal), task, id, data)
}

// Journal calls fn for each entry that is committed up to the pin and not trimmed: by txid, and within
// a batch in the order that Commit listed them. fn may keep the data. Its error ends the reading.
func (p *Pin) Journal(name string, fn func(txid uint64, data []byte) error) error {
	return p.journalFrom(name, 0, fn)
}

// Unacked is Journal without the entries that [Store.Ack] has passed.
func (p *Pin) Unacked(name string, fn func(txid uint64, data []byte) error) error {
	return p.journalFrom(name, p.head.logs[journalLog(name)].acked.entries, fn)
}

func (p *Pin) journalFrom(name string, skip uint64, fn func(txid uint64, data []byte) error) error {
	if err := p.check(); err != nil {
		return err
	}
	log := journalLog(name)
	for seq := p.head.logs[log].floor + skip; seq < p.head.logs[log].last; seq++ {
		if err := p.store.eachDelta(log, seq+1, func() []byte { return nil }, fn); err != nil {
			return err
		}
	}
	return nil
}

// Backlog describes what a journal's reader has yet to take.
type Backlog struct {
	// Trimmed is the txid of the last entry that Trim removed, or zero.
	Trimmed uint64
	// Batches and Bytes measure the entries that are neither trimmed nor acknowledged.
	Batches int
	Bytes   int64
}

// Backlog describes a journal as of the pin.
func (p *Pin) Backlog(journal string) Backlog {
	l := p.head.logs[journalLog(journal)]
	return Backlog{Trimmed: l.trimmed, Batches: int(l.last - l.floor - l.acked.entries), Bytes: l.logged - l.acked.bytes}
}

// Acked returns the txid of a journal's last entry that was acknowledged or
// trimmed, and the size of the acknowledged entries that are still stored.
func (p *Pin) Acked(journal string) (txid uint64, bytes int64) {
	l := p.head.logs[journalLog(journal)]
	return max(l.trimmed, l.acked.txid), l.acked.bytes
}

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
		from = acked{}
	}
	to, err := s.extend(log, l, from, func(next acked) bool { return next.txid <= txid })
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
	h.serial, h.unsynced = old.serial, true
	l = h.logs[log]
	l.acked = to
	h.logs[log] = l
	s.mu.Lock()
	defer s.mu.Unlock()
	s.head.Store(h)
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

// extend adds entries to a run of them that begins at a journal's floor, for as long as the result fits.
func (s *Store) extend(log string, l span, run acked, fits func(acked) bool) (acked, error) {
	r := s.db.Reader()
	defer r.Close()
	for l.floor+run.entries < l.last {
		deltas, err := s.readLogEntry(r, log, l.floor+run.entries+1)
		if err != nil {
			return acked{}, err
		}
		next := acked{entries: run.entries + 1, bytes: run.bytes, txid: deltas[0].batch.Txid}
		for _, id := range deltas {
			next.bytes += id.delta.Size
		}
		if !fits(next) {
			break
		}
		run = next
	}
	return run, nil
}

// Trim durably removes a journal's entries up to a txid. Nothing but an Export
// may be reading them, and no other trim or Ack of that journal may be under way.
func (s *Store) Trim(journal string, txid uint64) error {
	log := journalLog(journal)
	return s.trim(log, s.head.Load().logs[log], func(gone acked) bool { return gone.txid <= txid })
}

// TrimAcked is Trim for the oldest acknowledged entries, of which it leaves at least so many bytes.
func (s *Store) TrimAcked(journal string, leave int64) error {
	log := journalLog(journal)
	l := s.head.Load().logs[log]
	return s.trim(log, l, func(gone acked) bool { return l.acked.bytes-gone.bytes >= leave })
}

// sweepEvery is how many small entries, trimmed one by one in step with the commits, are deleted by one write.
const sweepEvery = 32

func (s *Store) trim(log string, l span, fits func(gone acked) bool) error {
	gone, err := s.extend(log, l, acked{}, fits)
	if err != nil || gone.entries == 0 {
		return err
	}
	// The floor rises first: a journal is read from its floor, so nothing above it may be missing.
	// A reader that has taken all there is has nothing to do before the next commit.
	floor := l.floor + gone.entries
	carried, err := s.amendHead(floor == l.last, func(h *head) { h.logs[log] = h.logs[log].raised(gone) })
	if err != nil {
		return err
	}
	if err := failpoint.Hit("state/trimmed"); err != nil {
		return err
	}
	if carried && gone.bytes < minDeltaFile && floor/sweepEvery == l.floor/sweepEvery {
		return nil
	}
	// What an Export still reads is left for a later Trim.
	for _, pin := range *s.pins.Load() {
		if pin.journalsOnly {
			floor = min(floor, pin.head.logs[log].floor)
		}
	}
	return s.sweepBelow(log, floor)
}

// raised returns a journal's span without its oldest entries.
func (l span) raised(gone acked) span {
	l.floor += gone.entries
	l.logged -= gone.bytes
	l.trimmed = gone.txid
	if gone.entries < l.acked.entries {
		l.acked.entries -= gone.entries
		l.acked.bytes -= gone.bytes
	} else {
		l.acked = acked{}
	}
	return l
}

// sweepBelow deletes the entries up to a floor, oldest first, so that those which
// a crash leaves are found again by looking down from the next floor.
func (s *Store) sweepBelow(log string, floor uint64) error {
	r, w := s.db.Reader(), s.db.Writer()
	defer r.Close()
	seq := floor
	for ; seq > 0; seq-- {
		if _, found, err := r.Get(nil, logKey(log, seq)); err != nil {
			return err
		} else if !found {
			break
		}
	}
	for seq++; seq <= floor; seq++ {
		deltas, err := s.readLogEntry(r, log, seq)
		if err != nil {
			return err
		}
		r.Close()
		for _, id := range deltas {
			if err := id.remove(w); err != nil {
				return err
			}
		}
		w.Delete(logKey(log, seq))
	}
	return w.Flush()
}

// JournalBackward is Journal with the newest txid first.
func (p *Pin) JournalBackward(name string, fn func(txid uint64, data []byte) error) error {
	err, log := p.check(), journalLog(name)
	for seq := p.head.logs[log].last; err == nil && seq > p.head.logs[log].floor; seq-- {
		err = p.store.eachDelta(log, seq, func() []byte { return nil }, fn)
	}
	return err
}
