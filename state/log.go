package state

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/kv"
)

// stagedID identifies a delta on disk.
type stagedID struct {
	batch BatchID
	delta Delta
}

// key starts with the txid, so that the deltas which a crash left uncommitted sort last.
func (id stagedID) key() []byte {
	key := appendFixed([]byte{kindDelta}, id.batch.Txid, id.batch.Attempt.Epoch, id.batch.Attempt.Counter)
	return appendFixed(appendName(key, id.delta.Name), uint64(id.delta.Task), id.delta.Checksum)
}

// minDeltaFile is the size from which a delta is a file, and not a blob in Badger. It is part of the format.
const minDeltaFile = 256 << 10

func (id stagedID) inFile() bool { return id.delta.Size >= minDeltaFile }

func (id stagedID) write(w *kv.Writer, data []byte) error {
	if id.inFile() {
		return w.SetFile(id.key(), data)
	}
	return w.SetBlob(id.key(), data)
}

func (id stagedID) remove(w *kv.Writer) error {
	if id.inFile() {
		return w.DeleteFile(id.key())
	}
	return w.DeleteBlob(id.key(), id.delta.Size)
}

// staged is a delta that has been written, perhaps in part, and that no commit has passed yet.
type staged struct {
	// usable is false when the write failed or the attempt was given up. All that remains is to delete it.
	usable bool
	change *change // nil for a journal
}

// stage durably writes a delta for a later Commit.
func (s *Store) stage(log string, task int, id BatchID, data []byte, c *change) (Delta, error) {
	if s.closed.Load() {
		return Delta{}, ErrClosed
	}
	if h := s.head.Load(); id.Attempt.Epoch != h.epoch || id.Txid <= h.batch.Txid {
		return Delta{}, errFenced("write", id, h)
	}
	if len(data) == 0 {
		return Delta{Name: log, Task: task}, nil
	}
	sid := stagedID{id, Delta{Name: log, Task: task, Size: int64(len(data)), Checksum: xxh3.Hash(data)}}
	err := s.writeDelta(sid, data)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		if _, known := s.staged[sid]; !known {
			s.staged[sid] = staged{}
		}
		return Delta{}, err
	}
	s.staged[sid] = staged{usable: true, change: c}
	return sid.delta, nil
}

func (s *Store) writeDelta(id stagedID, data []byte) error {
	w := s.db.Writer()
	if err := id.write(w, data); err != nil {
		return err
	}
	if err := failpoint.Hit("state/delta-chunk"); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return failpoint.Hit("state/delta-written")
}

// abandon gives up a delta, unless it has been committed.
func (s *Store) abandon(id stagedID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.staged[id]; ok {
		s.staged[id] = staged{}
	}
}

func (s *Store) readDelta(r *kv.Reader, dst []byte, id stagedID) ([]byte, error) {
	read := r.Blob
	if id.inFile() {
		read = r.File
	}
	return s.readBlob(read, dst, id.key(), id.delta.Size, id.delta.Checksum, func() string {
		return fmt.Sprintf("the delta of %s from task %d for %v", id.delta.Name, id.delta.Task, id.batch)
	})
}

func logKey(log string, seq uint64) []byte {
	return appendFixed(appendName([]byte{kindLog}, log), seq)
}

// encodeLogEntry lists the deltas that one commit added to one log.
func encodeLogEntry(key []byte, id BatchID, deltas []Delta) []byte {
	b := appendBatchID(nil, id)
	for _, d := range deltas {
		b = appendNumbers(b, uint64(d.Task), uint64(d.Size), d.Checksum)
	}
	return seal(key, b)
}

func (s *Store) readLogEntry(r *kv.Reader, log string, seq uint64) ([]stagedID, error) {
	key := logKey(log, seq)
	sealed, found, err := r.Get(nil, key)
	if err != nil {
		return nil, err
	} else if !found {
		return nil, s.corrupt("entry %d in the log of %s is missing", seq, log)
	}
	d := unseal(key, sealed)
	var deltas []stagedID
	for id := d.batchID(); d.more(); {
		deltas = append(deltas, stagedID{id, Delta{Name: log, Task: int(d.number()), Size: int64(d.number()), Checksum: d.number()}})
	}
	if d.failed {
		return nil, s.corrupt("entry %d in the log of %s fails its checksum", seq, log)
	}
	return deltas, nil
}

// eachDelta calls fn, with no lock held, for each delta in one entry of a log.
// It reads each into the memory that buffer returns.
func (s *Store) eachDelta(log string, seq uint64, buffer func() []byte, fn func(txid uint64, data []byte) error) error {
	r := s.db.Reader()
	defer r.Close()
	deltas, err := s.readLogEntry(r, log, seq)
	if err != nil {
		return err
	}
	for _, id := range deltas {
		data, err := s.readDelta(r, buffer(), id)
		r.Close() // fn may take long
		if err != nil {
			return err
		}
		if err := fn(id.batch.Txid, data); err != nil {
			return err
		}
	}
	return nil
}
