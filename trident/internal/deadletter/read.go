package deadletter

import (
	"errors"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/sink/spool"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Read passes the committed dead letters to f, oldest first.
func Read(pin table.Pin, f func(task.DeadLetter) error) error {
	return pin.Journal(task.DeadLettersID, func(txid uint64, entry []byte) error { return eachInEntry(txid, entry, f) })
}

func eachInEntry(txid uint64, entry []byte, f func(task.DeadLetter) error) error {
	return spool.EachFrame(task.DeadLettersID, txid, entry, func(letters *batch.Batch) error { return eachLetter(letters, f) })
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

var errEnough = errors.New("enough")

// Newest passes up to n dead letters to f, newest first. It reads no older entry than it must.
func Newest(pin table.Pin, n int, f func(task.DeadLetter) error) error {
	err := pin.JournalBackward(task.DeadLettersID, func(txid uint64, entry []byte) error {
		// An entry can only be read from its start, so tail has the last n so far.
		var tail []task.DeadLetter
		err := eachInEntry(txid, entry, func(letter task.DeadLetter) error {
			tail = append(tail, letter)
			tail = tail[max(len(tail)-n, 0):]
			return nil
		})
		if err != nil {
			return err
		}
		for _, letter := range slices.Backward(tail) {
			if err := f(letter); err != nil {
				return err
			}
		}
		n -= len(tail)
		if n == 0 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// VerifyJournal decodes an entry of the dead letters or of an outbox.
func VerifyJournal(journal string, txid uint64, entry []byte) error {
	if journal == task.DeadLettersID {
		return eachInEntry(txid, entry, func(task.DeadLetter) error { return nil })
	}
	return spool.EachFrame(journal, txid, entry, func(*batch.Batch) error { return nil })
}
