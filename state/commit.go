package state

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/internal/failpoint"
)

// These keep a commit's log entries within one Badger transaction.
const (
	maxDeltas = 8192
	maxLogs   = 512 // the tables and journals that it changes
)

// Commit makes an attempt the head, with the deltas that Prepare and Append
// returned for it and an opaque record, in one synced write. It returns
// ErrFenced unless the attempt is of the current epoch, its txid follows the
// head's, and its deltas are still wanted. Repeating the last commit does
// nothing, which settles one whose outcome is unknown. Empty deltas are ignored.
// A store with a bad block takes no commit but a Drop, even if nothing needs that block.
func (s *Store) Commit(id BatchID, deltas []Delta, record []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed.Load() {
		return ErrClosed
	}
	c, old := newCommit(id, deltas), s.head.Load()
	if id.Txid > 0 && id == old.batch && c.digest == old.listed && bytes.Equal(record, old.record) {
		return nil
	}
	if id.Attempt.Epoch != old.epoch || id.Txid != old.batch.Txid+1 {
		return errFenced("commit", id, old)
	}
	if err := cmp.Or(s.db.Damage(), failpoint.Hit("state/before-commit")); err != nil {
		return err
	}
	if err := s.claim(c); err != nil {
		return err
	}
	w := s.db.Writer()
	for _, orphan := range c.orphans {
		if err := orphan.remove(w); err != nil {
			return err
		}
	}
	// Should these spill, they land before the head, and count for no more than a file does until then.
	for _, d := range c.unwritten {
		if err := (stagedID{id, d.Delta}).write(w, d.Data, false); err != nil {
			return err
		}
	}
	h := c.advance(old, record)
	s.amendments.applyTo(h)
	err := s.writeHead(w, h, func() {
		for log, deltas := range c.byLog {
			key := logKey(log, h.logs[log].last)
			w.Set(key, encodeLogEntry(key, id, deltas))
		}
		// This comes before the head is in place, so whoever sees the head finds its changes.
		w.Then(func() { s.deliver(c, h) })
		w.Then(s.amendments.committed)
	})
	if err != nil {
		return err
	}
	return failpoint.Hit("state/after-commit")
}

func errFenced(verb string, id BatchID, h *head) error {
	return fmt.Errorf("%w: cannot %s %v, as the store is in epoch %d and has committed %v", ErrFenced, verb, id, h.epoch, h.batch)
}

// commit is the work of one call of Commit.
type commit struct {
	id      BatchID
	byLog   map[string][]Delta
	listed  map[stagedID]int // how often each delta is listed
	count   int
	digest  uint64
	changes []*change
	orphans []stagedID // deltas that can no longer be committed
	// unwritten has the deltas that are too small for files.
	unwritten []Shipped
}

func newCommit(id BatchID, deltas []Delta) *commit {
	c := &commit{id: id, byLog: map[string][]Delta{}, listed: map[stagedID]int{}}
	for _, d := range deltas {
		if d.Size != 0 {
			c.byLog[d.Name] = append(c.byLog[d.Name], d)
			c.listed[stagedID{id, d}]++
			c.count++
			c.digest += xxh3.Hash(stagedID{id, d}.key())
		}
	}
	return c
}

// claim checks that the listed deltas are whole and do not overlap, and gives up their rivals.
func (s *Store) claim(c *commit) error {
	if c.count > maxDeltas || len(c.byLog) > maxLogs {
		return fmt.Errorf("commit %v: it has %d deltas for %d tables and journals, and the limits are %d and %d",
			c.id, c.count, len(c.byLog), maxDeltas, maxLogs)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := map[*shard]bool{}
	for id, times := range c.listed {
		st := s.staged[id]
		if !st.usable {
			return fmt.Errorf("%w: cannot commit %v, as task %d has no such delta of %s prepared", ErrFenced, c.id, id.delta.Task, id.delta.Name)
		}
		if st.data != nil {
			c.unwritten = append(c.unwritten, Shipped{id.delta, st.data})
		}
		if st.change == nil {
			continue
		}
		for _, sec := range st.change.sections {
			if changed[sec.shard] || times > 1 {
				return fmt.Errorf("commit %v: two deltas change %v", c.id, sec.shard)
			}
			changed[sec.shard] = true
		}
		c.changes = append(c.changes, st.change)
	}
	for id := range s.staged {
		if id.batch.Txid <= c.id.Txid && c.listed[id] == 0 {
			s.staged[id] = staged{}
			c.orphans = append(c.orphans, id)
		}
	}
	return nil
}

// advance returns the head that follows old.
func (c *commit) advance(old *head, record []byte) *head {
	h := old.successor()
	h.batch, h.listed, h.record = c.id, c.digest, append([]byte(nil), record...)
	for log, deltas := range c.byLog {
		l := h.logs[log]
		l.last++
		for _, d := range deltas {
			l.logged += d.Size
		}
		for _, ch := range c.changes {
			if ch.table.log == log {
				l.live += ch.growth
			}
		}
		h.logs[log] = l
	}
	return h
}

// deliver hands a durable commit's changes to their shards.
func (s *Store) deliver(c *commit, h *head) {
	for _, ch := range c.changes {
		ch.seq = h.logs[ch.table.log].last
		for i := range ch.sections {
			ch.sections[i].shard.next.Store(&ch.sections[i])
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range c.listed {
		delete(s.staged, id)
	}
	for _, id := range c.orphans {
		delete(s.staged, id)
	}
}
