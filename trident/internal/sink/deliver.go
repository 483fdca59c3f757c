package sink

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/trident/internal/task"
)

const (
	firstRetryWait   = 100 * time.Millisecond
	longestRetryWait = 10 * time.Second
)

// deliver writes the outbox to the sink until the context ends or an error is permanent.
func (o *Outbox) deliver(ctx context.Context) error {
	// Open has just read the marker, and a short run may have nothing to deliver.
	if err := o.expire(); err != nil {
		return err
	}
	sometimes := rate.Sometimes{First: 3, Interval: longestRetryWait}
	failures := 0
	lastCall := time.Now()
	// pause is how long after lastCall the next write is due.
	var pause time.Duration
	for ctx.Err() == nil {
		at, err := o.report()
		if err != nil {
			return err
		}
		idle := o.writer != nil && at.Batches == 0
		if idle && at.retained == 0 {
			o.await(ctx, nil)
			continue
		}
		if wait := time.Until(lastCall.Add(o.delay(at, pause))); wait > 0 {
			o.await(ctx, time.After(wait))
			continue
		}

		keepsUp := false
		err = task.Contain(func() (err error) {
			if idle {
				return o.checkIdle(ctx)
			}
			keepsUp, err = o.writeNext(ctx)
			return err
		})
		if _, refused := errors.AsType[*Refused](err); refused {
			return err
		}
		if coordinator.IsPermanent(task.Classify(err)) || ctx.Err() != nil {
			return o.wrap(err)
		}
		o.setFailure(err)
		lastCall = time.Now()
		if err == nil {
			failures = 0
			pause = 0
			if keepsUp {
				pause = o.Sink.Info().Pace
			}
			continue
		}
		sometimes.Do(func() {
			o.Spec.Logger.Warn("a sink is failing; its rows wait in the outbox", "sink", o.Spec.Name, "batches", at.Batches, "cause", err)
		})
		_ = o.disconnect() // it has already failed
		pause = backoff.Doubling(failures, firstRetryWait, longestRetryWait)
		failures++
	}
	return ctx.Err()
}

// delay returns how long after the last call of the sink the next is due.
func (o *Outbox) delay(at progress, pause time.Duration) time.Duration {
	switch {
	case o.writer == nil:
		return pause // nothing shortens the wait after an error
	case at.Batches == 0:
		return max(pause, limits.Retention.Check)
	case isFull(at.Backlog) || o.hurried.Load():
		return 0
	default:
		return pause
	}
}

// await returns when there may be something to do.
func (o *Outbox) await(ctx context.Context, timer <-chan time.Time) {
	select {
	case <-o.notified:
	case <-timer:
	case <-ctx.Done():
	}
}

func (o *Outbox) setFailure(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failure != nil && err == nil {
		o.Spec.Logger.Info("a sink is working again", "sink", o.Spec.Name)
	}
	o.failure = err
}

// writeNext makes one write, and acknowledges it. It reports whether the sink took all that it could be given.
func (o *Outbox) writeNext(ctx context.Context) (keepsUp bool, _ error) {
	o.hurried.Store(false)
	if o.writer == nil {
		if err := o.connect(ctx); err != nil {
			return false, err
		}
	}
	w, err := o.nextWrite(ctx)
	if err != nil || len(w.Rows) == 0 {
		return false, err
	}
	if err := failpoint.Hit("sink/before-write"); err != nil {
		return false, err
	}
	err = o.writer.Write(ctx, w.Delivery)
	if partial, ok := errors.AsType[*coordinator.PartialWrite](err); ok && o.Sink.Info().Unmarked {
		if err := o.acknowledgeRows(w, partial.Rows); err != nil {
			return false, err
		}
		return false, o.explain(w, partial.Cause)
	}
	if err := cmp.Or(o.explain(w, err), failpoint.Hit("sink/after-write")); err != nil {
		return false, err
	}
	o.cursor = w.following
	if err := o.acknowledge(w.To); err != nil {
		return false, err
	}
	return !w.cut, o.expire()
}

// explain returns a write's error, with the row named if the sink has refused one.
func (o *Outbox) explain(w write, err error) error {
	if refusal, ok := errors.AsType[*coordinator.RefusedRow](err); ok {
		if refused := o.nameRefused(w, refusal); refused != nil {
			return refused
		}
	}
	return err
}

// acknowledgeRows notes that an unmarked sink has the first rows of a write, which is of one txid.
func (o *Outbox) acknowledgeRows(w write, rows int) error {
	numbers := slices.Concat(w.Numbers...)
	switch {
	case rows >= len(numbers):
		return o.acknowledge(w.To)
	case rows > 0:
		return o.acknowledge(o.markerAt(position{txid: w.To.Txid, rows: int(numbers[rows])}))
	default:
		return nil
	}
}
