package stage

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
)

// Verify decodes some entries, with the windows that are no longer shown.
func (l *Layout) Verify(keys, values *batch.Column) error {
	all := *l
	all.Keep, all.Dropped = 0, nil
	for i := 0; l.Window != nil && i < keys.Len(); i++ {
		if len(keys.Bytes(i)) < suffixSize {
			return errMalformed
		}
	}
	return all.Rows(keys, values, protocol.Time{}, func(*batch.Batch) error { return nil })
}

// VerifyTimers decodes some bundles of timers.
func VerifyTimers(bundles *batch.Column) error {
	for i := range bundles.Len() {
		if _, err := appendBundle(nil, 0, bundles.Bytes(i)); err != nil {
			return err
		}
	}
	return nil
}

// VerifyJournal decodes an entry of the dead letters or of an outbox.
func VerifyJournal(journal string, txid uint64, frames []byte) error {
	batches, err := readFrames(journal, txid, frames)
	for i := 0; journal == DeadLettersID && err == nil && i < len(batches); i++ {
		err = eachLetter(batches[i], func(DeadLetter) error { return nil })
	}
	return err
}
