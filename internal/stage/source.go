package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
)

// Source describes the bolt that reads a stream's records.
type Source struct {
	Source coordinator.Source
	// Share is what all the tasks' shares have in common.
	Share coordinator.Share
	// FirstReader is the coordinator's number for the first task.
	FirstReader int
	// To is the Decode or Parse bolt.
	To string
	// Lists is set when the coordinator needs to know where the partitions stand,
	// and Timed when it needs that in every batch.
	Lists, Timed bool
	Meter        *Meter
}

// NewBolt returns one task.
func (s *Source) NewBolt() core.Bolt { return &sourceBolt{Source: s} }

// reopener is a reader that has something to pass on to the next, after a failed batch. It has been closed by then.
type reopener interface {
	Reopen(context.Context, coordinator.Share) (coordinator.Reader, error)
}

type sourceBolt struct {
	*Source
	task
	number int
	reader coordinator.Reader
	// opener is the source's Open, or the last reader's Reopen.
	opener func(context.Context, coordinator.Share) (coordinator.Reader, error)
	// stopWaiting ends the goroutine that is in the reader's Wait, and reports
	// whether that cut the wait short.
	stopWaiting func() bool
	// decoders has the decoding tasks on this worker, and next is the one whose turn it is.
	decoders []int
	next     int
	// since is when the input at hand began to wait, at the earliest, or zero while there is none.
	since atomic.Int64
}

func (b *sourceBolt) Prepare(t *core.Task) error {
	b.prepare(t)
	b.number, b.next, b.stopWaiting = b.FirstReader+t.Index(), t.Index(), func() bool { return false }
	b.decoders, b.opener = b.near(b.To), b.Source.Source.Open
	b.Meter.watch(t.Index(), nil)
	return nil
}

func (b *sourceBolt) Execute(in core.Tuple, out *core.Collector) error {
	b.out = out
	if err := contain(func() error { return b.handle(in.Value(0)) }); err != nil {
		b.fail(b.number, b.blame(err))
	}
	return nil
}

func (b *sourceBolt) blame(err error) error { return fmt.Errorf("stream %s: %w", b.Share.Stream, err) }

func (b *sourceBolt) handle(action any) error {
	switch a := action.(type) {
	case protocol.Open:
		b.enter(a.Attempt)
		return b.open(a.Streams[b.Share.Stream].Positions)
	case protocol.Read:
		if live, _ := b.enter(a.Batch.Attempt); live {
			return b.read(a)
		}
	case protocol.Publish:
		if mirror, ok := b.reader.(coordinator.Mirror); ok && !b.failed {
			mirror.Committed(a.Record.Streams[b.Share.Stream].Positions)
		}
	}
	return nil
}

func (b *sourceBolt) open(from coordinator.Positions) error {
	if err := b.Cleanup(); err != nil {
		b.Logger().Warn("closing a reader failed", "cause", err)
	}
	share := b.Share
	share.Task, share.From, share.Logger = b.Index(), from, b.Logger()
	reader, err := b.opener(b.Context(), share)
	if err != nil {
		return err
	}
	b.reader = reader
	if again, ok := reader.(reopener); ok {
		b.opener = again.Reopen
	}
	b.Meter.watch(b.Index(), reader)
	if _, ok := reader.(coordinator.Lister); b.Lists && !ok {
		return coordinator.Permanent(errors.New("its reader is no coordinator.Lister, so it can have no lateness and cannot be preloaded"))
	}
	b.tell(protocol.Opened{Attempt: b.attempt, Reader: b.number, Partitions: b.partitions()})
	b.wait()
	return nil
}

func (b *sourceBolt) partitions() []coordinator.Partition {
	if !b.Lists {
		return nil
	}
	return b.reader.(coordinator.Lister).Partitions()
}

// pass takes part in a batch without reading.
func (b *sourceBolt) pass(w *work) {
	if b.Timed {
		waiting := b.stopWaiting()
		b.tell(protocol.ReadDone{Batch: w.id, Reader: b.number, Partitions: b.partitions()})
		if waiting {
			b.wait()
		}
	}
	w.end()
}

func (b *sourceBolt) read(r protocol.Read) error {
	w := b.newWork(r.Batch)
	limit := r.Limits[b.number]
	if limit.Rows == 0 {
		b.pass(w)
		return nil
	}
	b.stopWaiting()
	done := protocol.ReadDone{Batch: r.Batch, Reader: b.number}
	w.place.Task = b.number
	oldest := time.Now().UnixNano()
	b.since.CompareAndSwap(0, oldest)
	progress, err := b.reader.Read(b.Context(), limit, func(records *batch.Records) {
		if len(records.Items) > 0 {
			oldest = min(oldest, cmp.Or(records.Items[0].Time, b.since.Load()))
		}
		done.Records += len(records.Items)
		done.Bytes += len(records.Data)
		b.next = (b.next + 1) % len(b.decoders)
		w.send(b.To, b.decoders[b.next], data{Records: records, Trial: r.Trial[b.number], Now: r.Now})
		w.place.Seq++
	})
	if err = errors.Join(err, failpoint.Hit("source/read")); err != nil {
		return err
	}
	if done.Records > 0 {
		b.Meter.read(r.Batch.Txid, oldest)
	}
	if !progress.More {
		b.since.Store(0)
	}
	done.Progress, done.Partitions = progress, b.partitions()
	b.tell(done)
	w.end()
	if !done.Eager() {
		b.wait()
	}
	return nil
}

// wait tells the coordinator when the reader has more. The task goes on taking
// part in other readers' batches meanwhile.
func (b *sourceBolt) wait() {
	ctx, cancel := context.WithCancel(b.Context())
	cutShort := make(chan bool, 1)
	b.stopWaiting = func() bool {
		cancel()
		return <-cutShort
	}
	reader, attempt := b.reader, b.attempt
	go func() {
		defer close(cutShort)
		switch err := contain(func() error { return reader.Wait(ctx) }); {
		case ctx.Err() != nil && (err == nil || errors.Is(err, ctx.Err())):
			cutShort <- true
		case err == nil:
			b.since.CompareAndSwap(0, time.Now().UnixNano())
			b.tell(protocol.Ready{Attempt: attempt, Reader: b.number})
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a broken connection, not the end of the input
			b.tell(protocol.Ended{Attempt: attempt, Reader: b.number})
		default:
			b.tell(protocol.Failed{Attempt: attempt, Reader: b.number, Err: b.blame(err)})
		}
	}()
}

func (b *sourceBolt) Cleanup() error {
	b.stopWaiting()
	reader := b.reader
	if b.reader = nil; reader == nil {
		return nil
	}
	return reader.Close()
}
