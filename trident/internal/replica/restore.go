package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/galestream/gale/state"
)

// Small objects cost mostly the wait for an answer, so they are fetched ahead of their replay, into memory:
// for so many batches, where a batch has at most so many bytes. A larger one is replayed as it arrives.
const (
	fetchAhead   = 16
	maxSmallSize = 2 << 20
)

// Progress counts the bytes of a restore. Any goroutine may read it.
type Progress struct{ Done, Total atomic.Int64 }

// restorer brings one share of the state up to the end of a history.
type restorer struct {
	history
	blobs    *blobs
	share    state.Share
	progress *Progress
}

// plan sets the total for a restore from the checkpoint, or from a txid.
func (r *restorer) plan(fromCheckpoint bool, txid uint64) {
	var total int64
	if fromCheckpoint {
		txid = r.checkpoint.txid()
		total = lo.SumBy(sources(r.share, len(r.checkpoint.Parts)), func(worker int) int64 { return r.checkpoint.Parts[worker] })
	}
	r.progress.Done.Store(0)
	r.progress.Total.Store(total + lo.SumBy(r.after(txid), r.size))
}

func (r *restorer) size(e entry) int64 {
	return lo.SumBy(r.uploaders(e), func(worker int) int64 { return e.Uploads[worker].Size })
}

// uploaders returns the workers whose objects for a batch may have any of the share.
func (r *restorer) uploaders(e entry) []int {
	return slices.DeleteFunc(sources(r.share, len(e.Uploads)), func(worker int) bool { return e.Uploads[worker].Size == 0 })
}

// assemble makes a store of the checkpoint, in a folder that is missing or empty.
func (r *restorer) assemble(ctx context.Context, dir string) error {
	c := r.checkpoint
	if c.txid() == 0 {
		return os.MkdirAll(dir, 0o700)
	}
	return r.blobs.retry(ctx, func() error {
		r.progress.Done.Store(0)
		err := state.Assemble(ctx, dir, r.share, c.id(), c.Record, func(add func(io.Reader) error) error {
			for _, worker := range sources(r.share, len(c.Parts)) {
				name := partName(c.txid(), c.Epoch, worker)
				err := r.blobs.read(ctx, name, &r.progress.Done, add)
				if errors.Is(err, state.ErrSnapshot) || errors.Is(err, state.ErrFormat) {
					return fmt.Errorf("the object %s: %w", name, err)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if errors.Is(err, state.ErrSnapshot) {
			return fmt.Errorf("%w: %w", state.ErrLost, err)
		}
		return err
	})
}

// prefetch is a small batch's objects, on their way.
type prefetch struct {
	// objects, by worker, and err are set before done is closed.
	objects map[int][]byte
	err     error
	done    chan struct{}
}

// replay commits the batches that the store lacks, and trims and acknowledges its journals as far as the log says.
func (r *restorer) replay(ctx context.Context, store *state.Store) error {
	var fetchers sync.WaitGroup
	defer fetchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	batches := r.after(store.Head().Batch.Txid)
	// ahead has an element for each batch from the one at hand on, which is nil for a large one.
	var ahead []*prefetch
	for i, e := range batches {
		for len(ahead) < min(fetchAhead, len(batches)-i) {
			ahead = append(ahead, r.startFetch(ctx, &fetchers, batches[i+len(ahead)]))
		}
		var err error
		if small := ahead[0]; small != nil {
			err = r.replayFetched(store, e, small)
		} else {
			err = r.replayStreamed(ctx, store, e)
		}
		if err := errors.Join(context.Cause(ctx), err); err != nil {
			return err
		}
		ahead = slices.Delete(ahead, 0, 1)
		r.progress.Done.Add(r.size(e))
	}
	return r.newest().applyTo(store)
}

// startFetch returns nil for a batch that is too large to wait in memory.
func (r *restorer) startFetch(ctx context.Context, fetchers *sync.WaitGroup, e entry) *prefetch {
	if r.size(e) > maxSmallSize {
		return nil
	}
	p := &prefetch{objects: map[int][]byte{}, done: make(chan struct{})}
	fetchers.Go(func() {
		defer close(p.done)
		p.err = r.blobs.retry(ctx, func() error {
			return r.eachObject(ctx, e, func(worker int, from io.Reader) (err error) {
				p.objects[worker], err = io.ReadAll(io.LimitReader(from, e.Uploads[worker].Size))
				return err
			})
		})
	})
	return p
}

// eachObject is one try at passing a batch's objects to f.
func (r *restorer) eachObject(ctx context.Context, e entry, f func(worker int, from io.Reader) error) error {
	for _, worker := range r.uploaders(e) {
		err := r.blobs.read(ctx, deltasName(e.id(), worker), new(atomic.Int64), func(from io.Reader) error { return f(worker, from) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *restorer) replayFetched(store *state.Store, e entry, p *prefetch) error {
	<-p.done
	if p.err != nil {
		return p.err
	}
	return store.Replay(e.id(), e.Record, func(add addBlock) error {
		for _, worker := range r.uploaders(e) {
			if err := e.Uploads[worker].read(deltasName(e.id(), worker), bytes.NewReader(p.objects[worker]), add); err != nil {
				return err
			}
		}
		return nil
	})
}

// replayStreamed begins the batch anew after an outage.
func (r *restorer) replayStreamed(ctx context.Context, store *state.Store, e entry) error {
	return r.blobs.retry(ctx, func() error {
		return store.Replay(e.id(), e.Record, func(add addBlock) error {
			return r.eachObject(ctx, e, func(worker int, from io.Reader) error {
				return e.Uploads[worker].read(deltasName(e.id(), worker), from, add)
			})
		})
	})
}
