package sink

import (
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

// AppendFrames adds an entry to a journal: the frames of some rows.
func AppendFrames(w *task.Work, store *state.Store, journal string, batches []*batch.Batch) (err error) {
	var frames []byte
	for i := 0; i < len(batches) && err == nil; i++ {
		frames, err = batch.AppendFrame(frames, batches[i])
	}
	if err == nil {
		err = store.Append(journal, w.ID, frames)
	}
	if err != nil {
		return fmt.Errorf("writing to %s: %w", journal, err)
	}
	w.Prepared.Written += int64(len(frames))
	return nil
}

// ReadFrames takes a journal's entry apart.
func ReadFrames(journal string, txid uint64, frames []byte) (batches []*batch.Batch, _ error) {
	for len(frames) > 0 {
		rows, rest, err := batch.ReadFrame(frames)
		if err != nil {
			return nil, fmt.Errorf("%w: txid %d in %s: %w", state.ErrCorrupt, txid, journal, err)
		}
		batches = append(batches, rows)
		frames = rest
	}
	return batches, nil
}
