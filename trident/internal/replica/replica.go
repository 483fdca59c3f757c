package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

// A store's folder is named after its share, so that it is never taken for another.
const sharePrefix = "shards-"

// ErrFolder means that this worker cannot keep a store in its folder. Other workers may well be able to.
var ErrFolder = errors.New("this worker cannot use its folder")

// Replica is a worker's store, which outlasts epochs. One goroutine calls its methods, but for Trouble.
type Replica struct {
	// Progress is that of the restore in Enter, and has no total otherwise.
	Progress Progress

	dir     string
	options state.Options
	store   *state.Store
	// damaged is set when the store is not to be trusted.
	damaged bool
	blobs   atomic.Pointer[blobs]
}

// New returns the replica in a worker's folder. It sets the options' Share by itself.
func New(dir string, options state.Options) *Replica {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	return &Replica{dir: dir, options: options}
}

// Enter brings the store up to the end of the log, for this worker's session in an
// epoch. ctx covers the call, and must end if the epoch does.
func (r *Replica) Enter(ctx context.Context, epoch core.Epoch) (*Session, error) {
	assignment := epoch.Assignment()
	storage := epoch.Storage()
	h, err := readHistory(ctx, storage.Log)
	if err != nil {
		return nil, err
	}
	if h.newest().id().Attempt.Epoch >= assignment.Epoch {
		return nil, fmt.Errorf("%w: a later one has committed", provider.ErrEpochEnded)
	}
	from := &restorer{
		history: h, blobs: newBlobs(storage.Blobs, r.options.Logger), progress: &r.Progress,
		share: state.Share{Worker: epoch.Self(), Workers: len(assignment.Workers)},
	}
	r.blobs.Store(from.blobs)
	// Outages are waited out, so an error that is of neither the objects nor the epoch is of this machine.
	others := []error{state.ErrLost, state.ErrFormat, state.ErrCorrupt, provider.ErrEpochEnded}
	switch err := r.restore(ctx, from, assignment.Epoch); {
	case err == nil:
		return newSession(epoch, r.store, from.blobs, h), nil
	case ctx.Err() == nil && errors.Is(err, state.ErrLost):
		return nil, explainLoss(ctx, storage.Log, h, err)
	case ctx.Err() != nil || slices.ContainsFunc(others, func(class error) bool { return errors.Is(err, class) }):
		return nil, err
	default:
		return nil, fmt.Errorf("%w %s: %w", ErrFolder, r.dir, err)
	}
}

// explainLoss tells damage from a sweep. A worker that is cut off may still be restoring when a
// later epoch writes a checkpoint, and deletes the objects that the worker's history lists.
func explainLoss(ctx context.Context, log provider.Log, restored history, loss error) error {
	now, err := readHistory(ctx, log)
	if err != nil {
		return err
	}
	if now.checkpoint.number != restored.checkpoint.number {
		return fmt.Errorf("%w: a later one has written a snapshot since, so this is no damage: %s", provider.ErrEpochEnded, loss.Error())
	}
	return loss
}

func (r *Replica) restore(ctx context.Context, from *restorer, epoch uint64) error {
	defer r.Progress.Total.Store(0)
	began := time.Now()
	if err := r.prepare(ctx, from, epoch); err != nil {
		return err
	}
	if err := errors.Join(from.replay(ctx, r.store), failpoint.Hit("replica/restored")); err != nil {
		return err
	}
	if size := r.Progress.Total.Load(); size > 0 {
		r.options.Logger.Info("restored", "txid", from.newest().txid(), "bytes", size, "in", time.Since(began).Round(time.Millisecond))
	}
	return r.store.EnterEpoch(epoch)
}

// prepare leaves a store open from whose head the log leads on.
func (r *Replica) prepare(ctx context.Context, from *restorer, epoch uint64) (err error) {
	dir := filepath.Join(r.dir, fmt.Sprintf("%s%d-of-%d", sharePrefix, from.share.Worker+1, from.share.Workers))
	if r.options.Share != from.share || r.damaged {
		_ = r.Close() // what it holds is about to be deleted
	}
	r.options.Share = from.share
	if r.store == nil && !r.damaged {
		options := r.options
		options.MustExist = true
		r.store, err = state.Open(dir, options)
		if errors.Is(err, state.ErrLocked) {
			return err
		}
		if err != nil && !errors.Is(err, state.ErrNoStore) {
			r.options.Logger.Warn("this worker's copy of the state is unusable, and is made again", "cause", err)
		}
	}
	if r.store != nil {
		if head := r.store.Head(); head.Epoch <= epoch && from.leadsOnFrom(head) {
			from.plan(false, head.Batch.Txid)
			return nil
		}
		_ = r.Close() // as above
	}
	if err := r.wipe(); err != nil {
		return err
	}
	r.damaged = false
	from.plan(true, 0)
	if err := from.assemble(ctx, dir); err != nil {
		return err
	}
	r.store, err = state.Open(dir, r.options)
	return err
}

// wipe renames before it deletes, so that a crash leaves no part of a store under a store's name.
func (r *Replica) wipe() error {
	trash := filepath.Join(r.dir, "trash")
	if err := errors.Join(os.RemoveAll(trash), os.MkdirAll(trash, 0o700)); err != nil {
		return err
	}
	files, err := os.ReadDir(r.dir)
	for i := 0; i < len(files) && err == nil; i++ {
		if name := files[i].Name(); strings.HasPrefix(name, sharePrefix) {
			err = os.Rename(filepath.Join(r.dir, name), filepath.Join(trash, name))
		}
	}
	return errors.Join(err, os.RemoveAll(trash))
}

// Discard has the next Enter make the store anew.
func (r *Replica) Discard() { r.damaged = true }

// Trouble returns the outage of the blob store that is being waited out, or nil.
func (r *Replica) Trouble() error {
	if b := r.blobs.Load(); b != nil {
		if err := b.trouble.Load(); err != nil {
			return *err
		}
	}
	return nil
}

// Close closes the store.
func (r *Replica) Close() error {
	store := r.store
	r.store = nil
	if store == nil {
		return nil
	}
	return store.Close()
}
