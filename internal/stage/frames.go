package stage

import (
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
)

// A journal's entry is the frames of one batch's rows.

func appendFrames(w *work, store *state.Store, journal string, batches []*batch.Batch) (err error) {
	var frames []byte
	for i := 0; i < len(batches) && err == nil; i++ {
		frames, err = batch.AppendFrame(frames, batches[i])
	}
	var delta state.Delta
	if err == nil {
		delta, err = store.Append(journal, 0, StateID(w.id), frames)
	}
	if err != nil {
		return fmt.Errorf("writing to %s: %w", journal, err)
	}
	w.wrote(delta)
	return nil
}

func readFrames(journal string, txid uint64, frames []byte) (batches []*batch.Batch, _ error) {
	for len(frames) > 0 {
		rows, rest, err := batch.ReadFrame(frames)
		if err != nil {
			return nil, fmt.Errorf("%w: txid %d in %s: %w", state.ErrCorrupt, txid, journal, err)
		}
		batches, frames = append(batches, rows), rest
	}
	return batches, nil
}
