package replica

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

// lastWrite is how long a leader that is leaving tries to note what its sinks have been given.
const lastWrite = 5 * time.Second

const (
	// uploadService has a worker upload what it has staged for a batch.
	uploadService Service[state.BatchID, upload] = "state/upload"
	// applyService has it commit that batch to its own store.
	applyService Service[committedBatch, struct{}] = "state/apply"
)

type committedBatch struct{ Record json.RawMessage }

// Commit is the leader's. It returns once every worker can serve the batch, and waits
// out outages while ctx lasts. After an error the epoch cannot go on. Repeating the last commit does nothing.
func (s *Session) Commit(ctx context.Context, record protocol.Record) error {
	defer context.AfterFunc(ctx, func() { s.cancel(errGivenUp) })()
	if err := s.commit(record); err != nil {
		// A call that the session's end cut short may say no more than that its context was cancelled.
		return cmp.Or(context.Cause(s.ctx), err)
	}
	return nil
}

var errGivenUp = fmt.Errorf("%w: its leader has given up a commit", provider.ErrEpochEnded)

func (s *Session) commit(record protocol.Record) error {
	if record.Batch == s.leader.newest.record.Batch {
		return nil
	}
	e, err := newEntry(record)
	if err != nil {
		return err
	}
	// A checkpoint that the last epoch left unfinished may be overdue by now.
	if err := errors.Join(s.checkpointIfDue(), s.awaitRoom()); err != nil {
		return err
	}
	e.Uploads, err = uploadService.askAll(s.ctx, s, e.id(), s.upload)
	if err != nil {
		return err
	}
	if err := errors.Join(failpoint.Hit("replica/uploaded"), s.append(s.ctx, e), failpoint.Hit("replica/appended")); err != nil {
		return err
	}
	if _, err := applyService.askAll(s.ctx, s, committedBatch{e.Record}, s.apply); err != nil {
		return err
	}
	return s.checkpointIfDue()
}

// SaveAcks is the leader's last call in an epoch that ended gracefully. It notes what has
// been delivered since the last commit, so that the next leader need not repeat it.
func (s *Session) SaveAcks() error {
	e := s.leader.newest
	delivered, err := acksOf(s.Store)
	if err != nil || e.txid() == 0 || delivered.equal(e.acks) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), lastWrite)
	defer cancel()
	return s.append(ctx, entry{Record: e.Record, record: e.record})
}

func (s *Session) append(ctx context.Context, e entry) (err error) {
	e.acks, err = acksOf(s.Store)
	if err != nil {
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

func (s *Session) upload(ctx context.Context, _ int, id state.BatchID) (u upload, _ error) {
	hasDeltas, err := s.Store.HasStaged(id)
	if err != nil || !hasDeltas {
		return u, err
	}
	u.Size, err = s.blobs.put(ctx, deltasName(id, s.self), func(w io.Writer) (err error) {
		u.Checksum, err = writeDeltas(w, s.buffer, s.Store, id)
		return err
	})
	return u, err
}

func (s *Session) apply(_ context.Context, _ int, batch committedBatch) (struct{}, error) {
	record, err := protocol.DecodeRecord(batch.Record)
	if err == nil {
		err = failpoint.Hit("replica/apply")
	}
	if err == nil {
		err = s.Store.Commit(record.Batch, batch.Record)
	}
	if err == nil {
		s.holds.advance()
		s.committed(record)
	}
	return struct{}{}, err
}
