package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

// lastWrite is how long a leader that is leaving tries to note what its sinks have been given.
const lastWrite = 5 * time.Second

type prepared struct {
	Batch  state.BatchID
	Deltas []protocol.Delta
}

const (
	// uploadService answers with the indexes of the deltas that the worker has put in its object.
	uploadService Service[prepared, []int] = "state/upload"
	applyService  Service[entry, struct{}] = "state/apply"
)

// Commit is the leader's. It returns once every worker can serve the batch, and waits
// out outages while ctx lasts. After an error the epoch cannot go on. Repeating the last commit does nothing.
func (s *Seat) Commit(ctx context.Context, record protocol.Record) error {
	defer context.AfterFunc(ctx, func() { s.cancel(errGivenUp) })()
	if err := s.commit(record); err != nil {
		// A call that the seat's end cut short may say no more than that its context was cancelled.
		return cmp.Or(context.Cause(s.ctx), err)
	}
	return nil
}

var errGivenUp = fmt.Errorf("%w: its leader has given up a commit", core.ErrEpochEnded)

func (s *Seat) commit(record protocol.Record) error {
	if record.Batch == s.leader.newest.record.Batch {
		return nil
	}
	e, err := newEntry(record)
	// A checkpoint that the last epoch left unfinished may be overdue by now.
	if err = errors.Join(err, s.checkpointIfDue(), s.awaitRoom()); err != nil {
		return err
	}
	if e.Objects, err = uploadService.askAll(s.ctx, s, prepared{e.id(), record.Deltas}, s.upload); err != nil {
		return err
	}
	if n := len(lo.Flatten(e.Objects)); n != len(record.Deltas) {
		return fmt.Errorf("batch %v has %d deltas, and the workers have %d", record.Batch, len(record.Deltas), n)
	}
	if err := errors.Join(failpoint.Hit("replica/uploaded"), s.append(s.ctx, e), failpoint.Hit("replica/appended")); err != nil {
		return err
	}
	if _, err := applyService.askAll(s.ctx, s, e, s.apply); err != nil {
		return err
	}
	return s.checkpointIfDue()
}

// Settle is the leader's last call in an epoch that ended gracefully. It notes what has
// been delivered since the last commit, so that the next leader need not repeat it.
func (s *Seat) Settle() error {
	e := s.leader.newest
	trimmed, acked, err := s.delivered()
	if err != nil || e.txid() == 0 || maps.Equal(trimmed, e.Trimmed) && maps.Equal(acked, e.Acked) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), lastWrite)
	defer cancel()
	return s.append(ctx, entry{Record: e.Record, record: e.record})
}

func (s *Seat) append(ctx context.Context, e entry) (err error) {
	if e.Trimmed, e.Acked, err = s.delivered(); err != nil {
		return err
	}
	e.number = s.leader.newest.number + 1
	stored, err := e.encode()
	if err == nil {
		err = s.epoch.Storage().Log.Append(ctx, stored)
	}
	e.size = len(stored.Data)
	if err == nil {
		s.leader.add(e)
	}
	return err
}

// delivered returns an entry's Trimmed and Acked.
func (s *Seat) delivered() (trimmed, acked map[string]uint64, _ error) {
	pin, err := s.Store.Pin()
	if err != nil {
		return nil, nil, err
	}
	defer pin.Release()
	trimmed, acked = map[string]uint64{}, map[string]uint64{}
	for _, name := range pin.Journals() {
		if txid := pin.Backlog(name).Trimmed; txid > 0 {
			trimmed[name] = txid
		}
		if txid, _ := pin.Acked(name); txid > trimmed[name] {
			acked[name] = txid
		}
	}
	return trimmed, acked, nil
}

func (s *Seat) upload(ctx context.Context, _ int, p prepared) ([]int, error) {
	own := lo.FilterMap(p.Deltas, func(d protocol.Delta, i int) (int, bool) { return i, s.Store.HasDelta(p.Batch, state.Delta(d)) })
	if len(own) == 0 {
		return nil, nil
	}
	_, err := s.blobs.put(ctx, deltasName(p.Batch, s.self), func(w io.Writer) (err error) {
		for i := 0; i < len(own) && err == nil; i++ {
			if s.buffer, err = s.Store.AppendDelta(s.buffer[:0], p.Batch, state.Delta(p.Deltas[own[i]])); err == nil {
				_, err = w.Write(s.buffer)
			}
		}
		return err
	})
	return own, err
}

func (s *Seat) apply(_ context.Context, _ int, e entry) (_ struct{}, err error) {
	if e.record, err = protocol.DecodeRecord(e.Record); err == nil {
		err = failpoint.Hit("replica/apply")
	}
	if err == nil {
		err = s.Store.Commit(e.id(), e.deltas(s.self), e.Record)
	}
	if err == nil {
		s.holds.advance()
		s.committed(e.record)
	}
	return struct{}{}, err
}
