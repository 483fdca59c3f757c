package trident

import (
	"context"
	"crypto/rand"
	"errors"
	"io"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
)

// BackupPrefix is how every backup begins.
const BackupPrefix = state.SnapshotPrefix

// ErrBackup is the class of errors that refuse a backup which is damaged or cut short, or is none.
var ErrBackup = state.ErrSnapshot

// Backup writes all that is stored to w, for [Restore]: positions, tables, timers,
// undelivered rows and dead letters. It fails if any of that is damaged. A backup has
// the job's data in the clear.
func (s *Stored) Backup(ctx context.Context, w io.Writer) error {
	if s.last.Batch.Txid == 0 {
		return errors.New("there is nothing to back up: the job has not committed a batch yet")
	}
	pin, err := s.store.Pin()
	if err != nil {
		return err
	}
	defer pin.Release()
	return pin.Snapshot(ctx, w)
}

// Restore makes a state folder, which must be missing or empty, from a backup.
// After an error nothing is left behind.
//
// The job becomes a new incarnation, because its next txids will hold other rows
// than the original's did. A sink that has had nothing from after the backup
// carries on, with each row exactly once; one that has is refused with [ErrMarker]
// when the job starts.
func Restore(ctx context.Context, dir string, backup io.Reader) error {
	return state.Restore(ctx, dir, backup, func(encoded []byte) ([]byte, error) {
		record, err := protocol.DecodeRecord(encoded)
		if err != nil {
			return nil, err
		}
		return record.Branch(rand.Text()).Encode()
	})
}
