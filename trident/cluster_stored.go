package trident

import (
	"context"
	"errors"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/replica"
)

// Checkout fills a folder, which must be missing or empty, with a copy of a job's
// state on a cluster, for [Inspect]. The job may be running. If it has not committed
// a batch, the error is [ErrNoState].
func Checkout(ctx context.Context, storage core.Storage, dir string) error {
	return replica.Checkout(ctx, storage, dir)
}

// Checkin makes the state in a folder that of a job on a cluster, wholly or not at
// all. The job must have no workers, and either no state or the one that the folder
// was checked out from.
func Checkin(ctx context.Context, storage core.Storage, dir string) error {
	store, err := state.Open(dir, state.Options{MustExist: true})
	if err != nil {
		return err
	}
	return errors.Join(replica.Checkin(ctx, storage, store), store.Close())
}
