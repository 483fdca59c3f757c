package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/task"
)

const (
	firstSinkWait   = 100 * time.Millisecond
	longestSinkWait = 10 * time.Second
)

// Refused is the error that stops a job when a sink will never take a row.
type Refused struct {
	Sink string
	RowID
	// JSON shows the row.
	JSON  string
	Cause error
	// topology is the job's name on its cluster, if it has one.
	topology string
}

// Error names the row and the way on.
func (r *Refused) Error() string {
	place := "--state DIR"
	if r.topology != "" {
		place = "--topology " + r.topology
	}
	return fmt.Sprintf("sink %s refuses row %d of txid %d, %.500s: %v\n"+
		"Mend the output and start the job again, or make the row a dead letter: gale state set-aside --sink %s --txid %d --row %d %s",
		r.Sink, r.Row, r.Txid, r.JSON, r.Cause, r.Sink, r.Txid, r.Row, place)
}

// Unwrap returns the sink's own error.
func (r *Refused) Unwrap() error { return r.Cause }

// deliver writes the outbox to the sink until the context ends or an error is permanent.
func (o *Outbox) deliver(ctx context.Context) error {
	// Open has just read the marker, and a short run may have nothing to deliver.
	if err := o.expire(); err != nil {
		return err
	}
	sometimes := rate.Sometimes{First: 3, Interval: longestSinkWait}
	failures := 0
	// last is when the sink was last called, and pause how long the next write is to wait after that.
	last, pause := time.Now(), time.Duration(0)
	for ctx.Err() == nil {
		at, err := o.report()
		if err != nil {
			return err
		}
		step, due := o.deliverSome, last.Add(pause)
		switch {
		case o.writer == nil:
			// Nothing shortens the wait after an error.
		case at.Batches == 0 && at.retained == 0:
			o.await(ctx, nil)
			continue
		case at.Batches == 0:
			step, due = o.checkIdle, last.Add(max(pause, limits.Retention.Check))
		case isFull(at.Backlog) || o.hurried.Load():
			due = last
		}
		if wait := time.Until(due); wait > 0 {
			o.await(ctx, time.After(wait))
			continue
		}

		err = task.Contain(func() error { return step(ctx) })
		if _, refused := errors.AsType[*Refused](err); refused {
			return err
		}
		if coordinator.IsPermanent(task.Classify(err)) || ctx.Err() != nil {
			return o.wrap(err)
		}
		o.note(err)
		last = time.Now()
		if err == nil {
			failures, pause = 0, 0
			if at.Batches > 0 {
				pause = o.Sink.Info().Pace
			}
			continue
		}
		sometimes.Do(func() {
			o.Spec.Logger.Warn("a sink is failing; its rows wait in the outbox", "sink", o.Spec.Name, "batches", at.Batches, "cause", err)
		})
		_ = o.disconnect() // it has already failed
		pause = backoff.Doubling(failures, firstSinkWait, longestSinkWait)
		failures++
	}
	return ctx.Err()
}

// await returns when there may be something to do.
func (o *Outbox) await(ctx context.Context, timer <-chan time.Time) {
	select {
	case <-o.woken:
	case <-timer:
	case <-ctx.Done():
	}
}

func (o *Outbox) note(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.trouble != nil && err == nil {
		o.Spec.Logger.Info("a sink is working again", "sink", o.Spec.Name)
	}
	o.trouble = err
}

func (o *Outbox) deliverSome(ctx context.Context) error {
	o.hurried.Store(false)
	if o.writer == nil {
		if err := o.connect(ctx); err != nil {
			return err
		}
	}
	d, size := coordinator.Delivery{From: o.marker}, 0
	var txids []uint64
	var misfit error
	err := ReadOutbox(o.Store, o.Spec.Name, func(txid uint64, rows *batch.Batch, bytes int) bool {
		if !o.takes(rows.Schema()) {
			misfit = coordinator.Permanent(fmt.Errorf("the rows of txid %d have the columns %v, not %v; deliver them with the pipeline that made them",
				txid, rows.Schema(), o.Spec.Schema))
			return false
		}
		picked := slices.DeleteFunc(col.Sequence(rows.Len()), func(row int32) bool { return slices.Contains(o.SetAside, RowID{txid, int(row)}) })
		if len(picked) < rows.Len() {
			rows = rows.Gather(picked)
		}
		d.To, d.Rows = o.markerAt(txid), append(d.Rows, asSchema(rows, o.Spec.Schema))
		txids, d.Numbers, size = append(txids, txid), append(d.Numbers, picked), size+bytes
		return size < maxOutboxBytes && !o.Sink.Info().Unmarked
	})
	if err = errors.Join(err, misfit); err != nil || len(txids) == 0 {
		return err
	}
	if err := failpoint.Hit("sink/before-write"); err != nil {
		return err
	}
	err = o.writer.Write(ctx, d)
	if refused, ok := errors.AsType[*coordinator.RefusedRow](err); ok {
		for i, row := 0, refused.Index; i < len(d.Rows) && row >= 0; i, row = i+1, row-d.Rows[i].Len() {
			if row < d.Rows[i].Len() {
				text, _ := format.JSONEncoder().AppendRow(nil, d.Rows[i], row) // the row is named by its number in any case
				return &Refused{Sink: o.Spec.Name, RowID: RowID{txids[i], int(d.Numbers[i][row])}, JSON: string(text), Cause: refused.Cause, topology: o.Topology}
			}
		}
	}
	if err = errors.Join(err, failpoint.Hit("sink/after-write")); err != nil {
		return err
	}
	if err := o.acknowledge(d.To); err != nil {
		return err
	}
	return o.expire()
}

// takes reports whether rows that were stored with a schema can go to the sink as it is now.
func (o *Outbox) takes(stored batch.Schema) bool {
	return slices.Equal(Widened(stored, o.Spec.Schema), o.Spec.Schema)
}
