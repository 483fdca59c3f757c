package state

import (
	"sync"

	"github.com/galestream/gale/state/internal/delta"
)

// Append stages an entry for a journal, which counts if the attempt commits. An attempt may append any
// number of entries, also ahead of the head. They keep the order of the calls, and do not stay in memory.
// Append does not keep data. Empty data is no entry.
func (s *Store) Append(journal string, id BatchID, data []byte) error {
	st, err := s.stagingFor(id)
	if err != nil || len(data) == 0 {
		return err
	}
	_, err = st.append(journalLog(journal), data, true)
	return err
}

// EntryID names an entry of a journal.
type EntryID struct {
	Txid uint64
	// Index counts the entries of that batch, from zero.
	Index int
}

// Journal calls fn for each entry that is committed up to the pin and not trimmed, oldest
// first. It reads one at a time, and fn may keep the data. Its error ends the reading.
func (p *Pin) Journal(name string, fn func(txid uint64, data []byte) error) error {
	log := journalLog(name)
	return p.readJournal(log, p.head.logs[log].floor, EntryID{}, newBuffer, func(id EntryID, _ bool, data []byte) error { return fn(id.Txid, data) })
}

// Unacked is Journal without the entries that [Store.Ack] has passed, and without those before from, which it does not read.
// last is set for the entry that ends its batch. The data is valid only during the call.
func (p *Pin) Unacked(name string, from EntryID, fn func(id EntryID, last bool, data []byte) error) error {
	log := journalLog(name)
	l := p.head.logs[log]
	buffer := entryBuffers.Get().(*[]byte)
	defer entryBuffers.Put(buffer)
	return p.readJournal(log, l.floor+l.acked.entries, from, func() []byte { return *buffer }, func(id EntryID, last bool, data []byte) error {
		*buffer = data
		return fn(id, last, data)
	})
}

var entryBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (p *Pin) readJournal(log string, after uint64, from EntryID, buffer func() []byte, fn func(id EntryID, last bool, data []byte) error) error {
	if err := p.check(); err != nil {
		return err
	}
	r := p.store.db.Reader()
	defer r.Close()
	for seq := after + 1; seq <= p.head.logs[log].last; seq++ {
		entry, err := delta.ReadLogEntry(r, log, seq)
		if err != nil {
			return err
		}
		txid := entry.Batch.Txid
		if txid < from.Txid {
			continue
		}
		first := 0
		if txid == from.Txid {
			first = from.Index
		}
		err = entry.EachBlock(r, first, buffer, func(index int, last bool, data []byte) error {
			return fn(EntryID{Txid: txid, Index: index}, last, data)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// JournalBackward is Journal with the newest entry first.
func (p *Pin) JournalBackward(name string, fn func(txid uint64, data []byte) error) error {
	if err := p.check(); err != nil {
		return err
	}
	r := p.store.db.Reader()
	defer r.Close()
	log := journalLog(name)
	for seq := p.head.logs[log].last; seq > p.head.logs[log].floor; seq-- {
		entry, err := delta.ReadLogEntry(r, log, seq)
		if err != nil {
			return err
		}
		err = entry.EachBlockBackward(r, func(data []byte) error { return fn(entry.Batch.Txid, data) })
		if err != nil {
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

// Bookmark says how far a journal's reader has come within a batch that it has not yet acknowledged.
// The store keeps it, also in snapshots, and gives it no meaning.
type Bookmark struct {
	Txid   uint64 `json:"txid"`
	Offset int64  `json:"offset"`
}

// SetBookmark durably replaces the bookmark of a journal that has been written to.
func (s *Store) SetBookmark(journal string, b Bookmark) error {
	log := journalLog(journal)
	l, exists := s.head.Load().logs[log]
	if !exists || l.bookmark == b {
		return nil
	}
	_, err := s.editHead(false, func(h *head) {
		l := h.logs[log]
		l.bookmark = b
		h.logs[log] = l
	})
	return err
}

// Bookmark returns a journal's bookmark as of the pin, or zero.
func (p *Pin) Bookmark(journal string) Bookmark { return p.head.logs[journalLog(journal)].bookmark }
