package state

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/delta"
)

// staging is what all tasks have written for one attempt at a batch. It ends in one of three ways:
// the attempt commits, a later attempt at the same txid takes its place, or the epoch ends, at the latest with Close.
type staging struct {
	store *Store
	id    BatchID
	// retained is the bytes of the changes that are not spilled.
	retained atomic.Int64

	// mu guards what follows. It is held across writes, and by the commit.
	mu sync.Mutex
	// ended says why nothing more can be staged or committed: a write failed, or the attempt is over.
	ended   error
	deltas  map[string]*delta.Writer // by log
	changes []*change
}

// stagingFor returns the staging of an attempt. The first call for one discards that of the attempt before it.
func (s *Store) stagingFor(id BatchID) (*staging, error) {
	st, superseded, err := s.findStaging(id)
	if superseded != nil {
		err = superseded.discard()
	}
	return st, err
}

func (s *Store) findStaging(id BatchID) (st, superseded *staging, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed.Load() {
		return nil, nil, ErrClosed
	}
	h := s.head.Load()
	if id.Attempt.Epoch != h.epoch || id.Txid <= h.batch.Txid {
		return nil, nil, errFenced("write", id, h)
	}
	old := s.staged[id.Txid]
	if old != nil && old.id == id {
		return old, nil, nil
	}
	if old != nil && old.id.Attempt.Compare(id.Attempt) > 0 {
		return nil, nil, ErrSuperseded
	}
	st = &staging{store: s, id: id, deltas: map[string]*delta.Writer{}}
	s.staged[id.Txid] = st
	return st, old, nil
}

func errFenced(verb string, id BatchID, h *head) error {
	return fmt.Errorf("%w: cannot %s batch %v, as the store is in epoch %d and has committed %v", ErrFenced, verb, id, h.epoch, h.batch)
}

// append adds a block to a log's delta. readSoon says that it will be read back soon after the commit.
func (st *staging) append(log string, data []byte, readSoon bool) (delta.Block, error) {
	checksum := delta.Checksum(data)
	err := failpoint.Hit("state/before-delta")
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.ended != nil {
		return delta.Block{}, st.ended
	}
	if err == nil {
		err = st.store.db.Failure()
	}
	var block delta.Block
	if err == nil {
		w := st.writerOf(log)
		w.ReadSoon = w.ReadSoon || readSoon
		block, err = w.Append(data, checksum)
	}
	if err == nil {
		err = failpoint.Hit("state/delta-written")
	}
	st.ended = err
	return block, err
}

func (st *staging) writerOf(log string) *delta.Writer {
	if st.deltas[log] == nil {
		st.deltas[log] = delta.NewWriter(st.store.db, log, st.id)
	}
	return st.deltas[log]
}

// add lists a change whose blocks have been appended.
func (st *staging) add(c *change) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.ended == nil {
		st.changes = append(st.changes, c)
	}
	return st.ended
}

// read returns a block that was appended, in the memory of buffer if that is large enough.
func (st *staging) read(buffer []byte, log string, b delta.Block) ([]byte, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.ended != nil {
		return nil, st.ended
	}
	return st.deltas[log].Read(buffer, b)
}

// logs returns, in order, the logs that have deltas. The caller holds mu.
func (st *staging) logs() []string { return slices.Sorted(maps.Keys(st.deltas)) }

// end lets go of all that is staged, and returns its deltas. The caller holds mu.
func (st *staging) end(why error) map[string]*delta.Writer {
	deltas := st.deltas
	st.ended = why
	st.deltas = nil
	st.changes = nil
	return deltas
}

// discard deletes what the attempt has written, unless it has committed.
func (st *staging) discard() error {
	st.mu.Lock()
	defer st.mu.Unlock()
	logs := st.logs()
	deltas := st.end(ErrSuperseded)
	deletions := st.store.db.Writer()
	var err error
	for _, log := range logs {
		deltas[log].Close()
		if err == nil {
			err = deltas[log].Discard(deletions)
		}
	}
	if err != nil {
		return err
	}
	return deletions.Flush()
}

const everyTxid = math.MaxUint64

// takeStaged removes the attempts up to a txid from the store, and returns them.
func (s *Store) takeStaged(through uint64) (taken []*staging) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, txid := range slices.Sorted(maps.Keys(s.staged)) {
		if txid <= through {
			taken = append(taken, s.staged[txid])
			delete(s.staged, txid)
		}
	}
	return taken
}

func (s *Store) discardStaged(through uint64) (err error) {
	for _, st := range s.takeStaged(through) {
		err = errors.Join(err, st.discard())
	}
	return err
}
