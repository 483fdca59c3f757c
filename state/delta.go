package state

import (
	"bytes"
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

func (id stagedID) write(w *kv.Writer, data []byte, readSoon bool) error {
	if id.inFile() {
		return w.SetFile(id.key(), data, readSoon)
	}
	return w.SetBlob(id.key(), data)
}

func (id stagedID) remove(w *kv.Writer) error {
	if id.inFile() {
		return w.DeleteFile(id.key())
	}
	return w.DeleteBlob(id.key(), id.delta.Size)
}

// staged is a delta that no commit has passed yet. It may be on disk, whole or in part.
type staged struct {
	// usable is false when the write failed or the attempt was given up. All that remains is to delete it.
	usable bool
	change *change // nil for a journal
	// data is a delta too small for a file. The commit writes it, and so needs only one sync.
	data []byte
}

// write is identify and stage, for a journal.
func (s *Store) write(log string, task int, batch BatchID, data []byte) (Delta, error) {
	id, err := s.identify(log, task, batch, data)
	if err == nil {
		err = s.stage(id, data, nil)
	}
	if err != nil {
		return Delta{}, err
	}
	return id.delta, nil
}

// identify describes a delta, unless it is too late to write one for that attempt.
func (s *Store) identify(log string, task int, id BatchID, data []byte) (stagedID, error) {
	if s.closed.Load() {
		return stagedID{}, ErrClosed
	}
	if h := s.head.Load(); id.Attempt.Epoch != h.epoch || id.Txid <= h.batch.Txid {
		return stagedID{}, errFenced("write", id, h)
	}
	delta := Delta{Name: log, Task: task, Size: int64(len(data))}
	if len(data) > 0 {
		delta.Checksum = xxh3.Hash(data)
	}
	return stagedID{id, delta}, nil
}

// stage keeps a small delta for a later Commit, and durably writes a large one. An empty one needs nothing.
func (s *Store) stage(id stagedID, data []byte, c *change) error {
	if len(data) == 0 {
		return nil
	}
	st := staged{usable: true, change: c}
	err := failpoint.Hit("state/before-delta")
	switch {
	case err != nil:
	case id.inFile():
		// A sink reads its journal, and a worker uploads its deltas. Others wait for a restart.
		err = id.write(s.db.Writer(), data, c == nil || s.share != Share{})
	default:
		st.data, err = bytes.Clone(data), s.db.Failure()
	}
	if err == nil {
		err = failpoint.Hit("state/delta-written")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.staged[id]; err != nil && !known {
		s.staged[id] = staged{}
	} else if err == nil {
		s.staged[id] = st
	}
	return err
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
		return fmt.Sprintf("the delta of %s from task %d for %v%s", id.delta.Name, id.delta.Task, id.batch, inFile(id.inFile(), id.key()))
	})
}
