package spool

import (
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

// ToJournal returns a Spooler's Emit that makes each frame an entry of a journal.
func ToJournal(store *state.Store, journal string) func(*task.Work, *batch.Batch) error {
	var buffer []byte
	return func(w *task.Work, frame *batch.Batch) (err error) {
		buffer, err = batch.AppendFrame(buffer[:0], frame)
		if err == nil {
			err = store.Append(journal, w.ID, buffer)
		}
		if err != nil {
			return fmt.Errorf("writing to %s: %w", journal, err)
		}
		w.Prepared.Written += int64(len(buffer))
		return nil
	}
}

// EachFrame decodes the frames of a journal's entry, one at a time. An entry has one, except
// that format 1 has all of a batch's dead letters in one entry.
func EachFrame(journal string, txid uint64, entry []byte, f func(*batch.Batch) error) error {
	for len(entry) > 0 {
		frame, rest, err := batch.ReadFrame(entry)
		if err != nil {
			return fmt.Errorf("%w: txid %d in %s: %w", state.ErrCorrupt, txid, journal, err)
		}
		if err := f(frame); err != nil {
			return err
		}
		entry = rest
	}
	return nil
}
