package stage

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// DeadLettersID names both the bolt and the journal that it writes.
const DeadLettersID = "dead-letters"

// DeadLetter is trident.DeadLetter. Its fields' names are stored.
type DeadLetter struct {
	Txid              uint64
	Step              string
	Cause             string
	Stream, Partition string
	Offset            int64
	Key, Value        []byte
	Row               string
}

func (l DeadLetter) summary() string {
	if l.Row != "" {
		return fmt.Sprintf("%s: %s", l.Step, l.Cause)
	}
	return fmt.Sprintf("%s:%d: %s: %s", l.Partition, l.Offset, l.Step, l.Cause)
}

// DeadLetters describes the bolt, of one task, that stores what the others set aside.
type DeadLetters struct{ Store *state.Store }

// NewBolt returns the task.
func (d *DeadLetters) NewBolt() core.Bolt {
	return &batchBolt{head: &deadLettersHead{store: d.Store, sometimes: rate.Sometimes{First: 3, Interval: 10 * time.Second}}}
}

type deadLettersHead struct {
	buffered
	store     *state.Store
	task      *task
	sometimes rate.Sometimes
	// last is the last batch prepared. Its letters are logged only once it commits.
	last  coordinator.BatchID
	first *batch.Batch
	count int
}

func (h *deadLettersHead) begin(t *task) { h.task = t }

func (h *deadLettersHead) finish(w *work) (err error) {
	sortByPlace(w.parts)
	h.last, h.first, h.count = w.id, nil, 0
	var frames []byte
	for _, part := range w.parts {
		if frames, err = batch.AppendFrame(frames, part.Rows); err != nil {
			return err
		}
		h.count += part.Rows.Len()
	}
	var delta state.Delta
	if h.count > 0 {
		h.first = w.parts[0].Rows
		if delta, err = h.store.Append(DeadLettersID, 0, StateID(w.id), frames); err != nil {
			return fmt.Errorf("storing dead letters: %w", err)
		}
	}
	answer := prepared(w, delta)
	answer.DeadLetters = h.count
	w.task.tell(answer)
	return nil
}

func (h *deadLettersHead) publish(id coordinator.BatchID) (err error) {
	if id != h.last || h.count == 0 {
		return nil
	}
	h.sometimes.Do(func() {
		err = eachLetter(h.first.Gather([]int32{0}), func(first DeadLetter) error {
			h.task.Logger().Warn("set aside as dead letters", "count", h.count, "txid", id.Txid, "first", first.summary())
			return nil
		})
	})
	return err
}

// ReadDeadLetters passes the committed dead letters to f, oldest first.
func ReadDeadLetters(store *state.Store, f func(DeadLetter) error) error {
	pin, err := store.Pin()
	if err != nil {
		return err
	}
	defer pin.Release()
	return pin.Journal(DeadLettersID, func(txid uint64, frames []byte) error {
		for len(frames) > 0 {
			letters, rest, err := batch.ReadFrame(frames)
			if err != nil {
				return fmt.Errorf("the dead letters of txid %d: %w", txid, err)
			}
			if err := eachLetter(letters, f); err != nil {
				return err
			}
			frames = rest
		}
		return nil
	})
}

func eachLetter(letters *batch.Batch, f func(DeadLetter) error) error {
	reader, err := batch.NewReader[DeadLetter](letters.Schema())
	for row := 0; err == nil && row < letters.Len(); row++ {
		var letter DeadLetter
		if err = reader.Read(letters, row, &letter); err == nil {
			err = f(letter)
		}
	}
	return err
}
