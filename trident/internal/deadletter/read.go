package deadletter

import (
	"errors"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Read passes the committed dead letters to f, oldest first.
func Read(pin table.Pin, f func(task.DeadLetter) error) error {
	return pin.Journal(task.DeadLettersID, func(txid uint64, frames []byte) error { return eachInEntry(txid, frames, f) })
}

func eachInEntry(txid uint64, frames []byte, f func(task.DeadLetter) error) error {
	batches, err := sink.ReadFrames(task.DeadLettersID, txid, frames)
	for i := 0; err == nil && i < len(batches); i++ {
		err = eachLetter(batches[i], f)
	}
	return err
}

func eachLetter(letters *batch.Batch, f func(task.DeadLetter) error) error {
	reader, err := batch.NewReader[task.DeadLetter](letters.Schema())
	if err != nil {
		return err
	}
	for row := range letters.Len() {
		var letter task.DeadLetter
		if err := reader.Read(letters, row, &letter); err != nil {
			return err
		}
		if err := f(letter); err != nil {
			return err
		}
	}
	return nil
}

// Newest passes up to n dead letters to f, newest first. It reads no older batch than it must.
func Newest(pin table.Pin, n int, f func(task.DeadLetter) error) error {
	enough := errors.New("enough")
	err := pin.JournalBackward(task.DeadLettersID, func(txid uint64, frames []byte) error {
		batches, err := sink.ReadFrames(task.DeadLettersID, txid, frames)
		if err != nil {
			return err
		}
		for _, letters := range slices.Backward(batches) {
			rows := col.Sequence(letters.Len())
			slices.Reverse(rows)
			rows = rows[:min(n, len(rows))]
			if err := eachLetter(letters.Gather(rows), f); err != nil {
				return err
			}
			n -= len(rows)
			if n == 0 {
				return enough
			}
		}
		return nil
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

// VerifyJournal decodes an entry of the dead letters or of an outbox.
func VerifyJournal(journal string, txid uint64, frames []byte) error {
	if journal == task.DeadLettersID {
		return eachInEntry(txid, frames, func(task.DeadLetter) error { return nil })
	}
	_, err := sink.ReadFrames(journal, txid, frames)
	return err
}
