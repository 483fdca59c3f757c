package stage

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
	sometimes := rate.Sometimes{First: 3, Interval: longestSinkWait}
	failures, next := 0, time.Now()
	for {
		backlog, err := o.report()
		if err != nil {
			return err
		}
		var timer <-chan time.Time
		switch {
		case backlog.Batches == 0:
		case time.Now().Before(next) && (o.writer == nil || !isFull(backlog) && !o.hurried.Load()):
			timer = time.After(time.Until(next))
		default:
			o.hurried.Store(false)
			err := contain(func() error { return o.deliverSome(ctx) })
			if _, refused := errors.AsType[*Refused](err); refused {
				return err
			} else if coordinator.IsPermanent(Classify(err)) || ctx.Err() != nil {
				return o.blame(err)
			}
			if o.note(err); err == nil {
				failures, next = 0, time.Now().Add(o.Sink.Info().Pace)
				continue
			}
			sometimes.Do(func() {
				o.Spec.Logger.Warn("a sink is failing; its rows wait in the outbox", "sink", o.Spec.Name, "batches", backlog.Batches, "cause", err)
			})
			_ = o.Close() // it has already failed
			failures, next = failures+1, time.Now().Add(backoff.Doubling(failures, firstSinkWait, longestSinkWait))
			continue
		}
		select {
		case <-o.woken:
		case <-timer:
		case <-ctx.Done():
			return ctx.Err()
		}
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
	if o.writer == nil {
		if err := o.connect(ctx); err != nil {
			return err
		}
	}
	d, size := coordinator.Delivery{From: o.marker}, 0
	var txids []uint64
	err := ReadOutbox(o.Store, o.Spec.Name, func(txid uint64, rows *batch.Batch, bytes int) bool {
		picked := slices.DeleteFunc(sequence(rows.Len()), func(row int32) bool { return slices.Contains(o.SetAside, RowID{txid, int(row)}) })
		if len(picked) < rows.Len() {
			rows = rows.Gather(picked)
		}
		d.To, d.Rows = o.markerAt(txid), append(d.Rows, asSchema(rows, o.Spec.Schema))
		txids, d.Numbers, size = append(txids, txid), append(d.Numbers, picked), size+bytes
		return size < maxOutboxBytes && !o.Sink.Info().Unmarked
	})
	if err = errors.Join(err, failpoint.Hit("sink/before-write")); err != nil || len(txids) == 0 {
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
	o.marker = d.To
	return o.Store.Trim(OutboxJournal(o.Spec.Name), d.To.Txid)
}
