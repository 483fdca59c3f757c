package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/galestream/gale/state"
)

// Fetching runs ahead of replaying by so many batches, as long as they take no more than so many bytes.
const (
	fetchAhead      = 16
	fetchAheadBytes = 64 << 20
)

// Progress counts the bytes of a restore. Any goroutine may read it.
type Progress struct{ Done, Total atomic.Int64 }

// restorer brings one share of the state up to the end of a history.
type restorer struct {
	history
	blobs    *blobs
	share    state.Share
	progress *Progress
	// from caches sources, by the number of workers.
	from map[int][]int
}

func (r *restorer) sources(workers int) []int {
	if _, known := r.from[workers]; !known {
		r.from = lo.Assign(r.from, map[int][]int{workers: sources(r.share, workers)})
	}
	return r.from[workers]
}

// plan sets the total for a restore from the checkpoint, or from a txid.
func (r *restorer) plan(fromCheckpoint bool, txid uint64) {
	var total int64
	if fromCheckpoint {
		txid = r.checkpoint.txid()
		total = lo.SumBy(r.sources(len(r.checkpoint.Parts)), func(worker int) int64 { return r.checkpoint.Parts[worker] })
	}
	r.progress.Done.Store(0)
	r.progress.Total.Store(total + lo.SumBy(r.after(txid), r.size))
}

func (r *restorer) size(e entry) int64 {
	return lo.SumBy(r.sources(len(e.Objects)), func(worker int) int64 { return sizeOf(e.deltas(worker)) })
}

// assemble makes a store of the checkpoint, in a folder that is missing or empty.
func (r *restorer) assemble(ctx context.Context, dir string) error {
	c := r.checkpoint
	if c.txid() == 0 {
		return os.MkdirAll(dir, 0o700)
	}
	return r.blobs.persist(ctx, func() error {
		r.progress.Done.Store(0)
		err := state.Assemble(ctx, dir, r.share, c.id(), c.Record, func(add func(io.Reader) error) error {
			for _, worker := range r.sources(len(c.Parts)) {
				name := partName(c.txid(), c.Epoch, worker)
				if err := r.blobs.read(ctx, name, &r.progress.Done, add); errors.Is(err, state.ErrSnapshot) || errors.Is(err, state.ErrFormat) {
					return fmt.Errorf("the object %s: %w", name, err)
				} else if err != nil {
					return err
				}
			}
			return nil
		})
		if errors.Is(err, state.ErrSnapshot) {
			return fmt.Errorf("%w: %w", ErrLost, err)
		}
		return err
	})
}

// fetched is a batch's deltas, on their way.
type fetched struct {
	deltas []state.Shipped
	err    error
	done   chan struct{}
}

// replay commits the batches that the store lacks, and trims and acknowledges its journals as far as the log says.
func (r *restorer) replay(ctx context.Context, store *state.Store) error {
	var fetchers sync.WaitGroup
	defer fetchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	batches := r.after(store.Head().Batch.Txid)
	var ahead []*fetched
	var aheadBytes int64
	for i, e := range batches {
		for i+len(ahead) < len(batches) && len(ahead) < fetchAhead && aheadBytes < fetchAheadBytes {
			next, f := batches[i+len(ahead)], &fetched{done: make(chan struct{})}
			ahead, aheadBytes = append(ahead, f), aheadBytes+r.size(next)
			workers := r.sources(len(next.Objects))
			fetchers.Go(func() {
				defer close(f.done)
				f.deltas, f.err = r.fetch(ctx, next, workers)
			})
		}
		f := ahead[0]
		<-f.done
		if f.err != nil {
			return f.err
		}
		if err := errors.Join(context.Cause(ctx), store.Replay(e.id(), f.deltas, e.Record)); err != nil {
			return err
		}
		ahead, aheadBytes = slices.Delete(ahead, 0, 1), aheadBytes-r.size(e)
		r.progress.Done.Add(r.size(e))
	}
	trimmed := r.newest().Trimmed
	for _, journal := range slices.Sorted(maps.Keys(trimmed)) {
		if err := store.Trim(journal, trimmed[journal]); err != nil {
			return err
		}
	}
	acked := r.newest().Acked
	for _, journal := range slices.Sorted(maps.Keys(acked)) {
		if err := store.Ack(journal, acked[journal]); err != nil {
			return err
		}
	}
	return store.SyncAcks()
}

func (r *restorer) fetch(ctx context.Context, e entry, workers []int) (shipped []state.Shipped, _ error) {
	for _, worker := range workers {
		name, deltas := deltasName(e.id(), worker), e.deltas(worker)
		if len(deltas) == 0 {
			continue
		}
		data := make([]byte, sizeOf(deltas))
		err := r.blobs.persist(ctx, func() error {
			return r.blobs.read(ctx, name, new(atomic.Int64), func(from io.Reader) error {
				if _, err := io.ReadFull(from, data); errors.Is(err, errOutage) {
					return err
				} else if err != nil {
					return fmt.Errorf("%w: the object %s is cut short", ErrLost, name)
				}
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
		for _, d := range deltas {
			next := state.Shipped{Delta: d, Data: data[:d.Size]}
			data, shipped = data[d.Size:], append(shipped, next)
			if !next.Intact() {
				return nil, fmt.Errorf("%w: the object %s fails its checksum", ErrLost, name)
			}
		}
	}
	return shipped, nil
}
