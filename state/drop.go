package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/delta"
)

// droppedPrefix marks, among the head's logs, one whose keys are still to be deleted.
// Until they are, a new log of that name would take them for its own.
const droppedPrefix = "dropped "

// Drop commits a batch that removes some tables and journals, in one atomic
// write with its record, and then gives their space back. It reads none of them,
// so they may be damaged. Nothing else may be using the store, and a Table that
// was dropped must be asked for again.
func (s *Store) Drop(id BatchID, tables, journals []string, record []byte) error {
	s.awaitBackground()
	s.writing.Lock()
	defer s.writing.Unlock()
	old := s.head.Load()
	if !old.isFollowedBy(id) {
		return errFenced("commit", id, old)
	}
	h := old.after(id, record)
	remove := func(log string) {
		delete(h.logs, log)
		h.logs[droppedPrefix+log] = logState{}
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
	if err := s.discardStaged(everyTxid); err != nil {
		return err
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
		s.hotBytes.Add(-t.shards[i].counted.Load())
		t.shards[i].setFilter(nil)
	}
}

// sweepDropped finishes a Drop, also one that a crash cut short. The caller holds
// s.writing, or is opening the store.
func (s *Store) sweepDropped() error {
	old := s.head.Load()
	h := old.successor()
	maps.DeleteFunc(h.logs, func(log string, _ logState) bool { return strings.HasPrefix(log, droppedPrefix) })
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
	w := s.db.Writer()
	prefixOf := func(kind byte) []byte { return codec.AppendName([]byte{kind}, log) }
	prefixes := [][]byte{prefixOf(codec.KindManifest), prefixOf(codec.KindOrphans), prefixOf(codec.KindLog)}
	for shard := range Shards { // a sweep holds its keys in memory
		prefixes = append(prefixes, append(prefixOf(codec.KindPage), byte(shard)))
	}
	for _, prefix := range prefixes {
		if err := w.Sweep(prefix, prefix, func([]byte) bool { return true }); err != nil {
			return err
		}
		if err := failpoint.Hit("state/drop"); err != nil {
			return err
		}
	}
	if err := delta.SweepLog(w, log); err != nil {
		return err
	}
	return w.Flush()
}
