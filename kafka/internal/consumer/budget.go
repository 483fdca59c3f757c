package consumer

import (
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/recordbatch"
)

const (
	// leastBudget has room for one decompressor and a few responses.
	leastBudget = 2 * recordbatch.DecompressorSize
	// ownBudget is that of a reader that shares none, as a spout's does.
	ownBudget = 128 << 20
	// prefetchBytes is as much of the queue as is of use to one reader: enough to last while its next fetch is answered.
	prefetchBytes = 4 << 20
	// fetchBytes is the most that one fetch asks for, with its framing. A broker takes twice the CPU for fetches of 2 MiB.
	fetchBytes   = 8 << 20
	fetchFraming = 64 << 10
)

// budget bounds the memory of all of a source's readers on a worker. Records take up its three
// parts in this order:
//
//  1. A fetch response waits in its socket until there is room in responses. So a long
//     poll, or a broker that has gone silent, holds nothing.
//  2. Compressed batches wait for one of the decompressors.
//  3. Each chunk that is cut from them waits for room in the queue, and frees it when Read has
//     taken it. Chunks may point into their response, so the last of them frees that too.
//
// Nothing waits for an earlier part while it holds a later one, and the job reads every reader that
// has something queued. So the readers cannot deadlock. For the same reason a paused partition is
// only left out of fetches: to hold its chunks back would take the room of the partitions it waits for.
type budget struct {
	responses     *quota
	decompressors *recordbatch.Decompressors
	queue         *quota
}

func newBudget(bytes int64, readers int) *budget {
	bytes = max(bytes, leastBudget)
	return &budget{
		responses:     newQuota(bytes / 4),
		decompressors: recordbatch.NewDecompressors(min(int(bytes/2/recordbatch.DecompressorSize), runtime.GOMAXPROCS(0))),
		queue:         newQuota(min(bytes/4, int64(max(readers, 1))*prefetchBytes)),
	}
}

func budgetOf(share coordinator.Share) *budget {
	if share.Budget == nil {
		return newBudget(ownBudget, 1)
	}
	create := func() any { return newBudget(share.Budget.Bytes, share.Tasks) }
	if shared, ok := share.Budget.Shared(create).(*budget); ok {
		return shared
	}
	// A source that wraps this one keeps something of its own there.
	return newBudget(share.Budget.Bytes/int64(max(share.Tasks, 1)), 1)
}

// fetchSize returns how many bytes of batches to ask for, so that several responses fit.
func (b *budget) fetchSize() int { return int(min(fetchBytes, b.responses.size/4)) - fetchFraming }

// quota is a number of bytes that is handed out to those who wait for it, in turn.
type quota struct {
	size int64
	free *semaphore.Weighted
}

func newQuota(size int64) *quota { return &quota{size: size, free: semaphore.NewWeighted(size)} }

// acquire returns what must be released. Something that is larger than the quota takes all of it.
func (q *quota) acquire(ctx context.Context, bytes int) (int64, error) {
	n := min(int64(bytes), q.size)
	if err := q.free.Acquire(ctx, n); err != nil {
		return 0, err
	}
	return n, nil
}

func (q *quota) release(n int64) {
	if n > 0 {
		q.free.Release(n)
	}
}
