package job

import (
	"context"
	"crypto/rand"
	"errors"
	"io"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/replica"
)

// Backup writes all that is stored to w.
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

// Restore makes a state folder from a backup, as a new incarnation of its job.
func Restore(ctx context.Context, dir string, backup io.Reader) error {
	return state.Restore(ctx, dir, backup, func(encoded []byte) ([]byte, error) {
		record, err := protocol.DecodeRecord(encoded)
		if err != nil {
			return nil, err
		}
		return record.Branch(rand.Text()).Encode()
	})
}

// Checkout fills a folder with a copy of a job's state on a cluster.
func Checkout(ctx context.Context, storage provider.Storage, dir string) error {
	return replica.Checkout(ctx, storage, dir)
}

// Checkin makes the state in a folder that of a job on a cluster.
func Checkin(ctx context.Context, storage provider.Storage, dir string) error {
	store, err := state.Open(dir, state.Options{MustExist: true})
	if err != nil {
		return err
	}
	return errors.Join(replica.Checkin(ctx, storage, store), store.Close())
}
