package trident

import (
	"context"
	"io"

	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/job"
)

// BackupPrefix is how every backup begins.
const BackupPrefix = state.SnapshotPrefix

// ErrBackup is the class of errors that refuse a backup which is damaged or cut short, or is none.
var ErrBackup = state.ErrSnapshot

// Backup writes all that is stored to w, for [Restore]: positions, tables, timers,
// undelivered rows and dead letters. It fails if any of that is damaged. A backup has
// the job's data in the clear.
func (s *Stored) Backup(ctx context.Context, w io.Writer) error { return s.stored.Backup(ctx, w) }

// Restore makes a state folder, which must be missing or empty, from a backup.
// After an error nothing is left behind.
//
// The job becomes a new incarnation, because its next txids will hold other rows
// than the original's did. A sink that has had nothing from after the backup
// carries on, with each row exactly once; one that has is refused with [ErrMarker]
// when the job starts.
func Restore(ctx context.Context, dir string, backup io.Reader) error {
	return job.Restore(ctx, dir, backup)
}

// Checkout fills a folder, which must be missing or empty, with a copy of a job's
// state on a cluster, for [Inspect]. The job may be running. If it has not committed
// a batch, the error is [ErrNoState].
func Checkout(ctx context.Context, storage provider.Storage, dir string) error {
	return job.Checkout(ctx, storage, dir)
}

// Checkin makes the state in a folder that of a job on a cluster, wholly or not at
// all. The job must have no workers, and either no state or the one that the folder
// was checked out from.
func Checkin(ctx context.Context, storage provider.Storage, dir string) error {
	return job.Checkin(ctx, storage, dir)
}
