package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/state"
)

// A tool waits for the blob store only so long, and reads again only so often what a running job has swept meanwhile.
const (
	toolPatience = 30 * time.Second
	toolTries    = 5
)

// toolMemory is the budget of a store that a tool fills. The tool knows nothing of the job's own.
const toolMemory = 64 << 20

// Checkout makes a store of all shards in a folder that is missing or empty. The job may be running.
func Checkout(ctx context.Context, storage provider.Storage, dir string) (err error) {
	var tried uint64
	for try := range toolTries {
		h, logErr := readHistory(ctx, storage.Log)
		switch {
		case logErr != nil:
			return logErr
		case h.newest().txid() == 0:
			return fmt.Errorf("%w: the topology has not committed a batch", state.ErrNoStore)
		case try > 0 && h.checkpoint.number == tried:
			return err
		}
		tried = h.checkpoint.number
		err = checkout(ctx, h, storage.Blobs, dir)
		if !errors.Is(err, state.ErrLost) {
			return err
		}
	}
	return fmt.Errorf("the job writes snapshots faster than they can be read; deactivate it first: %s", err.Error())
}

func checkout(ctx context.Context, h history, from provider.Blobs, dir string) error {
	r := &restorer{history: h, blobs: toolBlobs(from), progress: new(Progress)}
	if err := r.assemble(ctx, dir); err != nil {
		return err
	}
	store, err := state.Open(dir, state.Options{Memory: toolMemory})
	if err != nil {
		return err
	}
	if err = errors.Join(r.replay(ctx, store), store.Close()); err != nil {
		return errors.Join(err, state.Remove(dir))
	}
	return nil
}

func toolBlobs(store provider.Blobs) *blobs {
	b := newBlobs(store, slog.Default())
	b.patience = toolPatience
	return b
}

// Checkin makes a store's state the job's, in one step. The job must have no workers.
func Checkin(ctx context.Context, storage provider.Storage, store *state.Store) error {
	h, err := readHistory(ctx, storage.Log)
	if err != nil {
		return err
	}
	record, err := protocol.DecodeRecord(store.Head().Record)
	if err != nil {
		return err
	}
	switch stored := h.newest().record; {
	case stored.Batch.Txid > 0 && (stored.Incarnation != record.Incarnation || stored.Batch.Txid > record.Batch.Txid):
		return errors.New("the topology has other state already; drop that first")
	case stored.Batch.Txid == record.Batch.Txid:
		return nil
	}
	// The folder's epochs are not the cluster's.
	record.Batch.Attempt = protocol.Attempt{}
	e, err := newEntry(record)
	if err != nil {
		return err
	}
	export, err := store.Export()
	if err != nil {
		return err
	}
	defer export.Release()
	b := toolBlobs(storage.Blobs)
	// The part's name is its own even if a tool that was fenced is still writing one.
	e.Epoch = uint64(time.Now().UnixNano())
	e.number = h.newest().number + 1
	size, err := b.put(ctx, partName(e.txid(), e.Epoch, 0), func(w io.Writer) error { return export.Write(ctx, w) })
	if err != nil {
		return err
	}
	e.Parts = []int64{size}
	stored, err := e.encode()
	if err == nil {
		err = storage.Log.Checkpoint(ctx, stored)
	}
	if err == nil {
		sweep(ctx, b, e.txid())
	}
	return err
}
