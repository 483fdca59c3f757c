package state

import "github.com/galestream/gale/internal/failpoint"

// Append durably writes an entry for a journal, which counts once the delta is
// listed in the attempt's Commit. A task may append any number of times to an
// attempt, and ahead of the head. Empty data writes nothing.
func (s *Store) Append(journal string, task int, id BatchID, data []byte) (Delta, error) {
	return s.write(journalLog(journal), task, id, data)
}

// Journal calls fn for each entry that is committed up to the pin and not trimmed: by txid, and within
// a batch in the order that Commit listed them. fn may keep the data. Its error ends the reading.
func (p *Pin) Journal(name string, fn func(txid uint64, data []byte) error) error {
	if err := p.check(); err != nil {
		return err
	}
	log := journalLog(name)
	for seq := p.head.logs[log].floor; seq < p.head.logs[log].last; seq++ {
		if err := p.store.eachDelta(log, seq+1, func() []byte { return nil }, fn); err != nil {
			return err
		}
	}
	return nil
}

// Backlog describes what a journal still holds.
type Backlog struct {
	// Trimmed is the txid of the last entry that Trim removed, or zero.
	Trimmed uint64
	// Batches and Bytes measure the entries after it.
	Batches int
	Bytes   int64
}

// Backlog describes a journal as of the pin.
func (p *Pin) Backlog(journal string) Backlog {
	l := p.head.logs[journalLog(journal)]
	return Backlog{Trimmed: l.trimmed, Batches: int(l.last - l.floor), Bytes: l.logged}
}

// Trim durably removes a journal's entries up to a txid. Nothing but an Export
// may be reading them, and no other Trim of that journal may be under way.
func (s *Store) Trim(journal string, txid uint64) error {
	log, r := journalLog(journal), s.db.Reader()
	defer r.Close()
	l := s.head.Load().logs[log]
	var freed int64
	for ; l.floor < l.last; l.floor++ {
		deltas, err := s.readLogEntry(r, log, l.floor+1)
		if err != nil {
			return err
		}
		if deltas[0].batch.Txid > txid {
			break
		}
		for _, id := range deltas {
			freed, l.trimmed = freed+id.delta.Size, id.batch.Txid
		}
	}
	r.Close()
	if freed == 0 {
		return nil
	}
	// The floor rises first: a journal is read from its floor, so nothing above it may be missing.
	if err := s.raiseFloor(log, l, freed); err != nil {
		return err
	}
	if err := failpoint.Hit("state/trimmed"); err != nil {
		return err
	}
	// What an Export still reads is left for a later Trim.
	for _, pin := range *s.pins.Load() {
		if pin.journalsOnly {
			l.floor = min(l.floor, pin.head.logs[log].floor)
		}
	}
	return s.sweepBelow(log, l.floor)
}

func (s *Store) raiseFloor(log string, to span, freed int64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed.Load() {
		return ErrClosed
	}
	h := s.head.Load().successor()
	l := h.logs[log]
	l.floor, l.trimmed, l.logged = to.floor, to.trimmed, l.logged-freed
	h.logs[log] = l
	return s.writeHead(s.db.Writer(), h, nil)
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
