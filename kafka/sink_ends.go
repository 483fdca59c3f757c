package kafka

// A coordinator ends a transaction by writing a control record to each of its partitions. Kafka 4.3
// skips a partition that has no leader at that moment. The transaction stays open there, and
// the producer's next control record ends it, as a commit or an abort, right or wrong.
//
// So the sink keeps to one rule: it writes no record to a partition until it has seen its earlier
// transactions end there. Whatever it finds open is then a single transaction, and it sends the
// lost end again, by adding the partition to an empty transaction that it ends in the same way.
//
// The marker says which way that is. It has the offset at which its own transaction starts in
// each partition. Say the last committed marker has {0: 70, 1: 52}:
//
//	open in partition 0 from 70    the marker's own rows    commit
//	open in partition 1 from 60    later rows               abort, as no later marker was committed
//
// If the end was lost in the marker topic, the marker is read although it is open, and gets the
// outcome that its rows have.
//
// Every check comes after the coordinator has completed the transaction, so what is open by then
// will stay so. To check only before the next transaction would save a few requests, but a job
// that falls idle or ends would leave its consumers waiting.
//
// The empty transaction can itself be aborted, by a crash in the middle of it, and an operator can
// abort what is open. So an opening sink also reads whether its last marker and its rows agree.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/internal/failpoint"
)

// mostRepeats is how often an end is sent again before the sink reports that this does not help.
const mostRepeats = 3

// mend sends an end again until find, which returns where the transaction is open, finds nothing.
func (w *sinkWriter) mend(ctx context.Context, in *inspector, end outcome, find func() (starts, error)) error {
	for repeats := 0; ; repeats++ {
		var open starts
		err := persist(ctx, func() (err error) {
			open, err = find()
			return err
		})
		if err != nil {
			return fmt.Errorf("see that the last transaction has ended in topic %s: %w", in.name, err)
		}
		if len(open) == 0 {
			return nil
		}
		if repeats == mostRepeats {
			return fmt.Errorf("a transaction stays open in topic %s, %v, although its %s was sent again. The cluster may have forgotten its producer, "+
				"as it does after transactional.id.expiration.ms. Then only kafka-transactions.sh abort can end it, %s", in.name, open, end, w.costOfAbort(in, end))
		}
		w.log.Warn("Kafka has lost the end of a transaction; sending it again", "topic", in.name, "partitions", open.partitions(), "end", end)
		if err := w.endAgain(ctx, in.name, open.partitions(), end); err != nil {
			return err
		}
	}
}

func (w *sinkWriter) costOfAbort(in *inspector, end outcome) string {
	switch {
	case end == aborted:
		return "which loses nothing"
	case in == w.inRows:
		return "which loses its rows there"
	default:
		return "after which the sink needs Read on its output, or it writes that transaction's rows twice"
	}
}

// endAgain ends an empty transaction in some partitions.
func (w *sinkWriter) endAgain(ctx context.Context, topic string, partitions []int32, end outcome) error {
	// Left half done, the transaction would be aborted, and committed rows with it.
	// So it gets some time past the job's stop, and a lost answer does not cut it short.
	caller := ctx
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	defer cancel()
	defer context.AfterFunc(caller, func() { time.AfterFunc(abortWait, cancel) })()
	var unanswered error
	for failures := 0; ; failures++ {
		err := persist(ctx, func() error { return w.transactor.Add(ctx, w.producer, topic, partitions) })
		if err == nil {
			err = failpoint.Hit("sink/before-end-again")
		}
		if err == nil {
			err = w.end(ctx, end)
		}
		if err == nil {
			err = w.awaitCompletion(ctx, end)
		}
		if err == nil {
			// A request that got no answer may yet arrive, so this writer must not begin another transaction.
			return unanswered
		}
		unanswered = fmt.Errorf("send the %s again to topic %s: %w", end, topic, err)
		_, answered := errors.AsType[kafkago.Error](err)
		if answered || coordinator.IsPermanent(err) || !backoff.Sleep(ctx, backoff.Request(failures)) {
			return unanswered
		}
	}
}

func (w *sinkWriter) end(ctx context.Context, end outcome) error {
	return persist(ctx, func() error { return w.transactor.End(ctx, w.producer, end == committed) })
}

// awaitCompletion waits until the coordinator is done with the partitions of the transaction
// that has just ended. Until then it answers a repeat of the end with ConcurrentTransactions.
func (w *sinkWriter) awaitCompletion(ctx context.Context, end outcome) error { return w.end(ctx, end) }

// seeCommitted makes sure that a committed transaction has ended in all its partitions of a topic.
func (w *sinkWriter) seeCommitted(ctx context.Context, in *inspector, transaction starts) error {
	var gone starts
	err := w.mend(ctx, in, committed, func() (open starts, err error) {
		open, gone, err = in.unended(ctx, transaction)
		return open, err
	})
	if err != nil || len(gone) == 0 {
		return err
	}
	// A deposed leader would say the same, so this is worth another try.
	return w.lost(in, gone, "the log has been cut below them, as by an unclean leader election")
}

// seeBothCommitted is seeCommitted for the marker and its rows. Nearly always a
// look at each topic is all that it takes, so the two looks share one round trip.
func (w *sinkWriter) seeBothCommitted(ctx context.Context, marker, rows starts) error {
	var heldMarker, heldRows starts
	var looking errgroup.Group
	looking.Go(func() (err error) {
		heldMarker, err = w.inMarkers.heldAt(ctx, marker)
		return err
	})
	looking.Go(func() (err error) {
		heldRows, err = w.inRows.heldAt(ctx, rows)
		return err
	})
	if looking.Wait() == nil && len(heldMarker)+len(heldRows) == 0 {
		return nil
	}
	if err := w.seeCommitted(ctx, w.inMarkers, marker); err != nil {
		return err
	}
	return w.seeCommitted(ctx, w.inRows, rows)
}

// lost reports committed records that no consumer will see.
func (w *sinkWriter) lost(in *inspector, where starts, why string) error {
	err := fmt.Errorf("%w: those that the sink committed last to topic %s, %v: %s", ErrLost, in.name, where, why)
	if w.skipLost {
		w.log.Warn("going on without records that Kafka has lost", "error", err)
		return nil
	}
	return fmt.Errorf("%w. To go on without them, run the job once with kafka.SkipLost on its sink", err)
}

// checkStored makes sure that consumers can see the rows of the stored marker.
func (w *sinkWriter) checkStored(ctx context.Context) (err error) {
	if w.checked || w.marker() == (coordinator.Marker{}) {
		return nil
	}
	defer func() { w.checked = err == nil }()
	if w.stored.Starts == nil {
		return w.mendByTime(ctx)
	}
	if err := w.seeCommitted(ctx, w.inRows, w.stored.Starts); err != nil {
		return err
	}
	outcomes, err := w.outcomesOf(ctx, w.stored)
	undone := lo.PickBy(w.stored.Starts, func(partition int32, _ int64) bool { return outcomes[partition] == aborted })
	if err != nil || len(undone) == 0 {
		return err
	}
	return coordinator.Permanent(w.lost(w.inRows, undone, "the broker missed their commit and has since aborted them, so only a read_uncommitted consumer gets them"))
}

// outcomesOf returns what each partition shows of a marker's rows.
func (w *sinkWriter) outcomesOf(ctx context.Context, marker storedMarker) (outcomes map[int32]outcome, err error) {
	if !marker.isAbout(w.output) {
		return nil, nil
	}
	err = persist(ctx, func() (err error) {
		outcomes, err = w.inRows.outcomes(ctx, marker.Starts)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read how the last transaction ended: %w", err)
	}
	return outcomes, nil
}

// outcomeOf returns how the coordinator ended a marker's transaction. One commit
// among the partitions is proof of it, whereas an abort may have been an operator's.
func (w *sinkWriter) outcomeOf(ctx context.Context, marker storedMarker) (outcome, error) {
	if known := w.history.outcomeOf(marker); known != inDoubt {
		return known, nil
	}
	outcomes, err := w.outcomesOf(ctx, marker)
	for _, end := range []outcome{committed, aborted} {
		if slices.Contains(slices.Collect(maps.Values(outcomes)), end) {
			return end, nil
		}
	}
	return inDoubt, err
}

// mendMarker ends the first transaction that is open in the marker topic, if that is this sink's.
func (w *sinkWriter) mendMarker(ctx context.Context) error {
	first, err := w.markers.firstOpen(ctx)
	if err != nil || first == nil {
		return err
	}
	end, err := w.outcomeOf(ctx, first.storedMarker)
	if err == nil && end == inDoubt {
		end, err = w.abortIfNowhereEnded(ctx, first.storedMarker)
	}
	if err != nil {
		return err
	}
	return w.mend(ctx, w.inMarkers, end, func() (starts, error) {
		open, _, err := w.inMarkers.unended(ctx, starts{0: first.offset})
		return open, err
	})
}

// abortIfNowhereEnded chooses an abort for a transaction that no consumer can have seen. The job has
// kept its rows, as the write did not return, and so they are written again.
func (w *sinkWriter) abortIfNowhereEnded(ctx context.Context, marker storedMarker) (outcome, error) {
	if !marker.isAbout(w.output) {
		return aborted, nil
	}
	const trouble = "the broker has lost the end of the transaction of %v, and the sink cannot see whether its rows committed. "
	const byHand = "end it with kafka-transactions.sh find-hanging and abort, after which those rows are written again and may be there twice"
	if marker.Starts == nil {
		return inDoubt, fmt.Errorf(trouble+"The release that wrote it kept no offsets, so "+byHand, marker.Marker)
	}
	open, gone, err := w.inRows.unended(ctx, marker.Starts)
	switch {
	case err != nil:
		return inDoubt, err
	case len(open)+len(gone) == len(marker.Starts):
		return aborted, nil
	}
	return inDoubt, fmt.Errorf(trouble+"Give this user Read on topic %s, and the sink mends it. If the rows have been deleted since, "+byHand, marker.Marker, w.topic)
}

// abortLeftovers makes sure that no aborted transaction is open in the output, where the next
// commit would take it along. The stored marker's own must have been seen to end.
func (w *sinkWriter) abortLeftovers(ctx context.Context) error {
	producers := []int64{w.producer.ID}
	if w.stored.Starts != nil {
		producers = append(producers, w.stored.Producer)
	}
	sent := false
	return w.mend(ctx, w.inRows, aborted, func() (starts, error) {
		partitions, err := w.heldInDoubt(ctx)
		if err != nil {
			return nil, err
		}
		open, err := w.inRows.openedBy(ctx, partitions, producers, func(time.Time) bool { return true })
		if !errors.Is(err, errUnlisted) || sent {
			return open, err
		}
		// The abort ends the transaction if it is this sink's, and leaves it alone if not.
		sent = true
		w.log.Info("a transaction is open in Kafka; sending an abort in case it is the sink's own", "topic", w.topic, "partitions", partitions.partitions())
		return nil, cmp.Or(w.endAgain(ctx, w.topic, partitions.partitions(), aborted), err)
	})
}

// heldInDoubt returns the output's partitions in which a transaction is open that began before the
// sink first looked. Later ones are of other producers, and may follow each other for ever.
func (w *sinkWriter) heldInDoubt(ctx context.Context) (starts, error) {
	d := w.history.doubts.Load()
	if d == nil {
		last, err := w.inRows.lastOffsets(ctx)
		if err != nil {
			return nil, err
		}
		d = &doubts{w.producer, last}
		w.history.doubts.Store(d)
	}
	return w.inRows.heldAt(ctx, d.upTo)
}

// mendByTime stands in for the starts, which a marker of the first release lacks. Open
// rows are its own if they were written before it. The others are left to abortLeftovers.
func (w *sinkWriter) mendByTime(ctx context.Context) error {
	return w.mend(ctx, w.inRows, committed, func() (starts, error) {
		partitions, err := w.heldInDoubt(ctx)
		if err != nil {
			return nil, err
		}
		return w.inRows.openedBy(ctx, partitions, []int64{w.producer.ID}, func(last time.Time) bool { return !last.After(w.storedAt) })
	})
}
