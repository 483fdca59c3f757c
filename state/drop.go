package state

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/failpoint"
)

// droppedPrefix marks, among the head's logs, one whose keys are still to be deleted.
// Until they are, a new log of that name would take them for its own.
const droppedPrefix = "dropped "

// deltaNameAt is where the log's name begins in a delta's key.
const deltaNameAt = 1 + 3*8

// Drop commits a batch that removes some tables and journals, in one atomic
// write with its record, and then gives their space back. It reads none of them,
// so they may be damaged. Nothing else may be using the store, and a Table that
// was dropped must be asked for again.
func (s *Store) Drop(id BatchID, tables, journals []string, record []byte) error {
	s.awaitChores()
	s.writing.Lock()
	defer s.writing.Unlock()
	old := s.head.Load()
	if id.Attempt.Epoch != old.epoch || id.Txid != old.batch.Txid+1 {
		return errFenced("commit", id, old)
	}
	h := newCommit(id, nil).advance(old, record)
	remove := func(log string) {
		delete(h.logs, log)
		h.logs[droppedPrefix+log] = span{}
	}
	for _, name := range tables {
		remove(tableLog(name))
	}
	for _, name := range journals {
		remove(journalLog(name))
	}
	if err := s.writeHead(s.db.Writer(), h, nil); err != nil {
		return err
	}
	for _, name := range tables {
		s.forget(name)
	}
	return s.sweepDropped()
}

func (s *Store) forget(table string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.byName[table]
	if t == nil {
		return
	}
	delete(s.byName, table)
	s.tables = slices.DeleteFunc(slices.Clone(s.tables), func(other *Table) bool { return other == t })
	for i := range t.shards {
		s.memory.Add(-t.shards[i].counted.Load())
	}
}

// sweepDropped finishes a Drop, also one that a crash cut short. The caller holds
// s.writing, or is opening the store.
func (s *Store) sweepDropped() error {
	old := s.head.Load()
	h := old.successor()
	maps.DeleteFunc(h.logs, func(log string, _ span) bool { return strings.HasPrefix(log, droppedPrefix) })
	// A sweep cannot get past a bad block. Such a store takes no batch, so it gets no new log either.
	if len(h.logs) == len(old.logs) || s.db.Damage() != nil {
		return nil
	}
	for marked := range old.logs {
		if log, ok := strings.CutPrefix(marked, droppedPrefix); ok {
			if err := s.sweepLog(log); err != nil {
				return err
			}
		}
	}
	if err := s.writeHead(s.db.Writer(), h, nil); err != nil {
		return err
	}
	return s.db.Reclaim(-1)
}

func (s *Store) sweepLog(log string) error {
	w, name := s.db.Writer(), appendName(nil, log)
	prefixes := [][]byte{appendName([]byte{kindManifest}, log), appendName([]byte{kindUntidy}, log), appendName([]byte{kindLog}, log)}
	for shard := range Shards { // a sweep holds its keys in memory
		prefixes = append(prefixes, append(appendName([]byte{kindPage}, log), byte(shard)))
	}
	for _, prefix := range prefixes {
		if err := w.Sweep(prefix, prefix, func([]byte) bool { return true }); err != nil {
			return err
		}
		if err := failpoint.Hit("state/drop"); err != nil {
			return err
		}
	}
	deltas := []byte{kindDelta}
	if err := w.Sweep(deltas, deltas, func(key []byte) bool { return bytes.HasPrefix(key[deltaNameAt:], name) }); err != nil {
		return err
	}
	return w.Flush()
}
