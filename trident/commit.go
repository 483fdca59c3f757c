package trident

import (
	"context"
	"time"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

func (j *Job) commit(ctx context.Context, r *run, record protocol.Record) error {
	if err := failpoint.Hit("commit/before"); err != nil {
		return err
	}
	if r.seat != nil {
		if err := r.seat.Commit(ctx, record); err != nil {
			return coordinator.Permanent(err)
		}
	} else {
		if err := commit(r.store, record); err != nil {
			return err
		}
		j.committed(r, record)
	}
	return failpoint.Hit("commit/after")
}

// committed is called on every worker, once a batch can be read there.
func (j *Job) committed(r *run, record protocol.Record) {
	j.pins.last.Store(&record)
	j.lacking.follow(record)
	before := j.stats.Swap(new(statsOf(record)))
	j.monitor.committed(r, record.Batch.Txid, record.Totals.Records > before.Records)
	j.web.cursors.trim(time.Now())
}

func commit(store *state.Store, record protocol.Record) error {
	encoded, err := record.Encode()
	if err != nil {
		return err
	}
	return task.Classify(store.Commit(record.Batch, encoded))
}

func lastRecord(store *state.Store) (protocol.Record, error) {
	head := store.Head()
	if head.Batch.Txid == 0 {
		return protocol.Record{}, nil
	}
	return protocol.DecodeRecord(head.Record)
}
