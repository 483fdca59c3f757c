package replica

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/state"
)

// A checkpoint is due when replaying the log would cost more than twice as much as
// reading the last one. So a restore follows the size of the state, and exports
// take at most about half of what is written.
const (
	// entryCost is what an entry's requests and syncs are worth, in bytes.
	entryCost = 256 << 10
	// The log itself is kept small, whatever the state's size.
	maxEntries  = 10_000
	maxLogBytes = 32 << 20
	// overdue is how many times its allowance the log may reach before commits wait for the checkpoint.
	overdue = 4

	deleters = 8
)

type exportAt struct{ Txid uint64 }

// exportService answers with the size of the worker's part.
const exportService Service[exportAt, int64] = "state/export"

// leader is what the leader knows of the log. Only one commit at a time uses it.
type leader struct {
	newest entry
	// behind measures the entries after the checkpoint, whose parts take stateSize.
	behind    logSize
	stateSize int64
	// writing is the checkpoint that is under way, or nil.
	writing *checkpointing
}

type logSize struct{ entries, logBytes, deltaBytes int64 }

type checkpointing struct {
	covers logSize
	// size and err are set before done is closed.
	size int64
	err  error
	done chan struct{}
}

func (l *leader) resume(h history) {
	l.newest = h.checkpoint
	l.stateSize = lo.Sum(h.checkpoint.Parts)
	for _, e := range h.entries {
		l.add(e)
	}
}

func (l *leader) add(e entry) {
	l.newest = e
	l.behind.entries++
	l.behind.logBytes += int64(e.size)
	l.behind.deltaBytes += lo.SumBy(e.Uploads, func(u upload) int64 { return u.Size })
}

// past reports whether the log has passed so many times its allowance.
func (l *leader) past(times int64) bool {
	b := l.behind
	return b.entries >= times*maxEntries || b.logBytes >= times*maxLogBytes || b.deltaBytes+b.entries*entryCost >= times*max(limits.MinCheckpointCost, 2*l.stateSize)
}

// awaitRoom takes note of a checkpoint that has ended, and waits for one that is overdue.
func (s *Session) awaitRoom() error {
	l := &s.leader
	c := l.writing
	if c == nil {
		return nil
	}
	if !l.past(overdue) {
		select {
		case <-c.done:
		default:
			return nil
		}
	}
	<-c.done
	l.writing = nil
	l.stateSize = c.size
	l.behind.entries -= c.covers.entries
	l.behind.logBytes -= c.covers.logBytes
	l.behind.deltaBytes -= c.covers.deltaBytes
	return c.err
}

// checkpointIfDue is called between commits, so the leader's export has the journals as of the newest.
func (s *Session) checkpointIfDue() error {
	l := &s.leader
	if l.writing != nil || !l.past(1) {
		return nil
	}
	own, err := s.Store.Export()
	if err != nil {
		return err
	}
	if !s.begin() {
		own.Release()
		return context.Cause(s.ctx)
	}
	c := &checkpointing{covers: l.behind, done: make(chan struct{})}
	at := l.newest
	l.writing = c
	go func() {
		defer s.busy.Done()
		c.size, c.err = s.checkpoint(at, own)
		close(c.done)
		if c.err != nil {
			s.cancel(c.err)
		} else {
			sweep(s.ctx, s.blobs, at.txid())
		}
	}()
	return nil
}

func (s *Session) checkpoint(e entry, own state.Export) (size int64, err error) {
	began := time.Now()
	e.Uploads = nil
	e.Epoch = s.epoch.Assignment().Epoch
	e.Parts, err = exportService.askAll(s.ctx, s, exportAt{e.txid()}, func(ctx context.Context, _ int, at exportAt) (int64, error) {
		return s.writePart(ctx, at, own)
	})
	if err = errors.Join(err, failpoint.Hit("replica/exported")); err != nil {
		return 0, err
	}
	stored, err := e.encode()
	if err == nil {
		err = errors.Join(s.epoch.Storage().Log.Checkpoint(s.ctx, stored), failpoint.Hit("replica/checkpointed"))
	}
	size = lo.Sum(e.Parts)
	if err == nil {
		s.blobs.log.Debug("wrote a snapshot", "txid", e.txid(), "bytes", size, "in", time.Since(began))
	}
	return size, err
}

func (s *Session) export(ctx context.Context, _ int, at exportAt) (int64, error) {
	export, err := s.Store.Export()
	if err != nil {
		return 0, err
	}
	return s.writePart(ctx, at, export)
}

func (s *Session) writePart(ctx context.Context, at exportAt, export state.Export) (int64, error) {
	defer export.Release()
	return s.blobs.put(ctx, partName(at.Txid, s.epoch.Assignment().Epoch, s.self), func(w io.Writer) error { return export.Write(ctx, w) })
}

// sweep deletes what a checkpoint that is in the log supersedes, with whatever failed
// attempts left below it. No later epoch can need any of that, so even a leader that
// has been replaced may. What it fails to delete is left for the next.
func sweep(ctx context.Context, b *blobs, checkpoint uint64) {
	var group errgroup.Group
	group.SetLimit(deleters)
	var listing error
	for prefix, keepFrom := range map[string]uint64{deltasPrefix: checkpoint + 1, snapshotsPrefix: checkpoint} {
		names, err := b.List(ctx, prefix)
		listing = errors.Join(listing, err)
		for _, name := range names {
			if txid, ours := txidOf(name, prefix); ours && txid < keepFrom && ctx.Err() == nil {
				group.Go(func() error { return b.Delete(ctx, name) })
			}
		}
	}
	if err := errors.Join(listing, group.Wait()); err != nil && ctx.Err() == nil {
		b.log.Warn("old objects could not be deleted; the next snapshot tries again", "cause", err)
	}
}
