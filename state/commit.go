package state

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/delta"
)

// maxLogs is the most tables and journals that a commit changes. It keeps their log entries within one Badger transaction.
const maxLogs = 512

// Commit makes an attempt the head, with all that has been staged and appended for it and an opaque record.
// That is one synced write, after one round of syncs for the deltas that are files. It returns ErrFenced unless
// the attempt is of the current epoch, its txid follows the head's, none of its writes failed, and no later
// attempt has begun. Repeating the last commit does nothing, which settles one whose outcome is unknown.
// A store with a bad block takes no commit but a Drop, even if nothing needs that block.
func (s *Store) Commit(id BatchID, record []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed.Load() {
		return ErrClosed
	}
	old := s.head.Load()
	if id.Txid > 0 && id == old.batch && bytes.Equal(record, old.record) {
		return nil
	}
	if !old.isFollowedBy(id) {
		return errFenced("commit", id, old)
	}
	if err := cmp.Or(s.db.Damage(), failpoint.Hit("state/before-commit")); err != nil {
		return err
	}
	st, err := s.stagingFor(id)
	if errors.Is(err, ErrSuperseded) {
		return errCannotCommit(id, err)
	}
	if err != nil {
		return err
	}
	if err := st.commit(old.after(id, record)); err != nil {
		return err
	}
	if err := s.discardStaged(id.Txid); err != nil {
		return err
	}
	return failpoint.Hit("state/after-commit")
}

func errCannotCommit(id BatchID, cause error) error {
	return fmt.Errorf("%w: cannot commit batch %v: %w", ErrFenced, id, cause)
}

// commit adds the staged deltas to h, and makes it the head. The caller holds Store.writing.
func (st *staging) commit(h *head) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.ended != nil {
		return errCannotCommit(st.id, st.ended)
	}
	if err := st.check(); err != nil {
		return err
	}
	err := st.write(h)
	if err != nil {
		st.ended = err // its deltas may be half finished
	}
	return err
}

func (st *staging) check() error {
	if len(st.deltas) > maxLogs {
		return fmt.Errorf("commit batch %v: it changes %d tables and journals, and the limit is %d", st.id, len(st.deltas), maxLogs)
	}
	changed := map[*Table]*[Shards]bool{}
	for _, c := range st.changes {
		if changed[c.table] == nil {
			changed[c.table] = new([Shards]bool)
		}
		shards := changed[c.table]
		for _, sec := range c.sections {
			if shards[sec.shard.number] {
				return fmt.Errorf("commit batch %v: two parts change %v", st.id, sec.shard)
			}
			shards[sec.shard.number] = true
		}
	}
	return nil
}

func (st *staging) write(h *head) error {
	s := st.store
	var writers []*delta.Writer
	for _, log := range st.logs() {
		writers = append(writers, st.deltas[log])
	}
	w := s.db.Writer()
	if err := delta.Finish(s.db, w, writers...); err != nil {
		return err
	}
	st.addTo(h)
	s.edits.applyTo(h)
	return s.writeHead(w, h, func() {
		for _, writer := range writers {
			ref := writer.Ref()
			delta.WriteLogEntry(w, h.logs[ref.Log].last, ref)
		}
		// This comes before the head is in place, so whoever sees the head finds its changes.
		w.Then(func() { st.handToShards(h) })
		w.Then(s.edits.committed)
	})
}

func (st *staging) addTo(h *head) {
	for log, w := range st.deltas {
		l := h.logs[log]
		l.last++
		l.logged += w.Ref().Size
		h.logs[log] = l
	}
	for _, c := range st.changes {
		l := h.logs[c.table.log]
		l.live += c.growth
		h.logs[c.table.log] = l
	}
}

// handToShards is called once the commit is durable. From then on the deltas are the logs', and are not to be discarded.
func (st *staging) handToShards(h *head) {
	for _, c := range st.changes {
		c.seq = h.logs[c.table.log].last
		c.delta = st.deltas[c.table.log].Ref()
		for i := range c.sections {
			c.sections[i].shard.next.Store(&c.sections[i])
		}
	}
	st.end(fmt.Errorf("%w: batch %v has committed", ErrFenced, st.id))
}
