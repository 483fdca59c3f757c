package sink

import (
	"context"
	"slices"
	"time"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/state"
)

// An outbox retains deliveries for a sink that rewinds, as far as limits.Retention allows.
//
// An output can lose writes that it has confirmed: a database fails over to a replica
// that is behind. Its marker goes back with its rows, so the job can send them again
// if it still has them:
//
//	txid   1 2 3 | 4 5 6 7 8 | 9 10
//	     trimmed | retained  | waiting
//
// The marker should be at 8. Found at 5, it makes 6 to 8 wait again. Found at 2, it is refused.
//
// Batches expire only just after the sink has confirmed its marker, so neither an
// outage nor a job that is stopped for days lets go of what the output may lack.

// A trim costs two synced writes, so each takes about one part in this many of what may be retained.
const trimParts = 32

// expiry says that the batches up to a txid may be trimmed from a time on.
type expiry struct {
	txid uint64
	at   time.Time
}

// expiriesOf returns those of the deliveries of earlier runs.
func expiriesOf(runs []JobRun) (expiries []expiry) {
	for _, run := range runs {
		if run.Delivered > 0 {
			expiries = append(expiries, expiry{run.Delivered, time.Unix(run.Started, 0).Add(limits.Retention.Time)})
		}
	}
	return expiries
}

// acknowledge notes that the sink stands at a marker, which may be an earlier one than before.
func (o *Outbox) acknowledge(marker coordinator.Marker) error {
	o.marker = marker
	at := positionOf(marker)
	// The bookmark comes second: it says that the sink has all earlier batches.
	if err := o.acknowledgeBatches(at.whole()); err != nil || !at.isPartial() {
		return err
	}
	return o.Store.SetBookmark(o.journal(), state.Bookmark{Txid: at.txid, Offset: int64(at.rows)})
}

func (o *Outbox) acknowledgeBatches(through uint64) error {
	if info := o.Sink.Info(); info.Unmarked || !info.Rewinds {
		// Nothing would say which rows such an output has lost, so none are retained.
		return o.Store.Trim(o.journal(), through)
	}
	part := limits.Retention.Time / trimParts
	next := expiry{txid: through, at: time.Now().Add(limits.Retention.Time + part).Truncate(part)}
	o.expiries = slices.DeleteFunc(o.expiries, func(e expiry) bool { return e.txid >= next.txid || e.at.Equal(next.at) })
	o.expiries = append(o.expiries, next)
	return o.Store.Ack(o.journal(), through)
}

// expire trims what is too old or too much. The sink must just have confirmed its marker.
func (o *Outbox) expire() error {
	var through uint64
	for len(o.expiries) > 0 && !time.Now().Before(o.expiries[0].at) {
		through = min(o.expiries[0].txid, positionOf(o.marker).whole())
		o.expiries = o.expiries[1:]
	}
	if through > 0 {
		if err := o.Store.Trim(o.journal(), through); err != nil {
			return err
		}
	}
	at, err := o.progress()
	if err != nil || at.retained <= limits.Retention.Bytes+limits.Retention.Bytes/trimParts {
		return err
	}
	return o.Store.TrimAcked(o.journal(), limits.Retention.Bytes)
}

// checkIdle does for a sink with nothing to write what a write would: it finds out whether the output has gone back.
func (o *Outbox) checkIdle(ctx context.Context) error {
	// No commit may come to store the last acknowledgement, and after a crash those rows would seem to wait.
	if err := o.Store.SyncAcks(); err != nil {
		return err
	}
	marker, err := o.writer.Marker(ctx)
	if err != nil {
		return err
	}
	if marker == o.marker {
		return o.expire()
	}
	// The output may be another server by now, which Open has yet to check.
	_ = o.disconnect() // what it wrote to is gone
	return o.connect(ctx)
}
