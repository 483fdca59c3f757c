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

// staged is a delta that has been written, perhaps in part, and that no commit has passed yet.
type staged struct {
	// usable is false when the write failed or the attempt was given up. All that remains is to delete it.
	usable bool
	change *change // nil for a journal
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

// stage durably writes a delta for a later Commit. An empty one needs nothing.
func (s *Store) stage(id stagedID, data []byte, c *change) error {
	if len(data) == 0 {
		return nil
	}
	// A sink reads its journal, and a worker uploads its deltas. Others wait for a restart.
	err := s.writeDelta(id, data, c == nil || s.share != Share{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.staged[id]; err != nil && !known {
		s.staged[id] = staged{}
	} else if err == nil {
		s.staged[id] = staged{usable: true, change: c}
	}
	return err
}

func (s *Store) writeDelta(id stagedID, data []byte, readSoon bool) error {
	if err := failpoint.Hit("state/before-delta"); err != nil {
		return err
	}
	w := s.db.Writer()
	if err := id.write(w, data, readSoon); err != nil {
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
		return fmt.Sprintf("the delta of %s from task %d for %v%s", id.delta.Name, id.delta.Task, id.batch, inFile(id.inFile(), id.key()))
	})
}
