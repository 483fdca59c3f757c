package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/sink/spool"
)

const runSeparator = "."

// markerAt names a position by the incarnation and the run that committed its txid, so that neither a
// restart nor a restore changes a marker or an id.
func (o *Outbox) markerAt(p position) coordinator.Marker {
	if p.txid == 0 {
		return coordinator.Marker{}
	}
	name := o.incarnationAt(p.txid)
	for _, run := range slices.Backward(o.Runs) {
		if run.After < p.txid {
			name += runSeparator + run.ID
			break
		}
	}
	return coordinator.Marker{Incarnation: name, Txid: p.txid}.Within(p.rows)
}

func (o *Outbox) incarnationAt(txid uint64) string {
	for _, branch := range o.Branches {
		if txid <= branch.Txid {
			return branch.Incarnation
		}
	}
	return o.Incarnation
}

// isOwn reports whether this state would give a marker's position that marker.
func (o *Outbox) isOwn(marker coordinator.Marker) bool {
	return marker == o.markerAt(positionOf(marker))
}

// connect opens a writer, and finds out where the output stands.
func (o *Outbox) connect(ctx context.Context) error {
	writer, err := o.Sink.Open(ctx, o.Spec)
	if err != nil {
		return err
	}
	o.writer = writer
	at, err := o.progress()
	if err != nil {
		return err
	}
	o.marker = o.markerAt(at.acked)
	if o.Sink.Info().Unmarked {
		return nil
	}
	marker, err := writer.Marker(ctx)
	if err != nil || marker == o.marker || failpoint.Without("marker") {
		return err
	}
	if at.acked.txid == 0 && o.mayFollowDrop(marker) {
		o.marker = marker
		return nil
	}
	if err := o.checkHistory(marker, at); err != nil {
		return err
	}
	if err := o.checkOutbox(marker, at); err != nil {
		return err
	}
	if positionOf(marker).isBehind(at.acked) {
		o.Spec.Logger.Warn("an output has lost its latest rows, which are sent again", "sink", o.Spec.Name, "has", marker.Txid, "had", at.acked.txid)
		// A bookmark that an acknowledgement has passed would count again.
		if err := o.Store.SetBookmark(o.journal(), state.Bookmark{}); err != nil {
			return err
		}
	}
	return o.acknowledge(marker)
}

// mayFollowDrop reports whether a marker is a new output's, or one that the sink may have had when its outbox was dropped.
func (o *Outbox) mayFollowDrop(marker coordinator.Marker) bool {
	if marker.Txid > o.Dropped || !o.isOwn(marker) {
		return false
	}
	whole := positionOf(marker).whole()
	return marker.Txid == 0 || !slices.ContainsFunc(o.Runs, func(run JobRun) bool { return run.Delivered > whole })
}

const restoreAdvice = "Restore the pair that belong together, or give the sink a new name and a new output, which gets the rows from now on"

func (o *Outbox) refuse(why, advice string) error {
	return coordinator.Permanent(fmt.Errorf("%w: %s: %s. %s", coordinator.ErrMarker, o.Sink.Info().Output, why, advice))
}

// checkHistory refuses a marker that this state cannot have written.
func (o *Outbox) checkHistory(marker coordinator.Marker, at progress) error {
	whole, _ := marker.Split()
	incarnation, _, _ := strings.Cut(whole.Incarnation, runSeparator)
	branch := slices.IndexFunc(o.Branches, func(b coordinator.Marker) bool { return b.Incarnation == incarnation })
	oldest := max(at.Trimmed, o.Dropped) // the runs before this txid may be forgotten
	var why string
	switch {
	case marker == coordinator.Marker{}:
		why = fmt.Sprintf("it has no marker, but was given rows up to txid %d; it was emptied or replaced", o.marker.Txid)
	case branch >= 0 && marker.Txid > o.Branches[branch].Txid:
		why = fmt.Sprintf("it has rows up to txid %d, and the state was restored from a backup of txid %d; the state is an older copy", marker.Txid, o.Branches[branch].Txid)
	case incarnation != o.incarnationAt(marker.Txid):
		why = fmt.Sprintf("it has rows up to %v, which is not this state; the state was wiped, or another job writes there", marker)
	case marker.Txid > at.head:
		why = fmt.Sprintf("it has rows up to txid %d, and the state ends at %d; the state is an older copy", marker.Txid, at.head)
	case marker.Txid >= oldest && !o.isOwn(marker):
		why = fmt.Sprintf("its rows up to txid %d are not those of this state; a copy of the state has written there", marker.Txid)
	default:
		return nil
	}
	return o.refuse(why, restoreAdvice)
}

// checkOutbox accepts a marker that is not where it was left only if all that follows it can be sent.
func (o *Outbox) checkOutbox(marker coordinator.Marker, at progress) error {
	from := positionOf(marker)
	found, schemas, err := o.search(from, at)
	if err != nil {
		return err
	}
	// The rows of a batch that is half delivered are still here, but only an output that rewinds may get them twice.
	wouldDouble := at.acked.isPartial() && from.isBehind(at.acked) && !o.Sink.Info().Rewinds
	if !found || wouldDouble {
		expected := at.acked
		if o.Dropped > expected.txid {
			expected = position{txid: o.Dropped}
		}
		return o.refuse(fmt.Sprintf("it has rows up to %v, and the state expects %v; one of the two is an older copy", from, expected), restoreAdvice)
	}
	other := slices.IndexFunc(schemas, func(s batch.Schema) bool { return !o.takes(s) })
	if other < 0 {
		return nil
	}
	why := fmt.Sprintf("it has gone back from txid %d to %d, and rows that it has lost have the earlier columns %v", at.acked.txid, marker.Txid, schemas[other])
	if len(schemas) == 1 && at.Batches == 0 {
		return o.refuse(why, "Run the pipeline that had those columns, which sends them again, and then this one")
	}
	return o.refuse(why, restoreAdvice)
}

// search reports whether a position is in a batch of the outbox, or at the end of the last one trimmed.
// It also returns the distinct schemas of the acknowledged batches after it.
func (o *Outbox) search(from position, at progress) (found bool, schemas []batch.Schema, _ error) {
	pin, err := o.Store.PinJournals()
	if err != nil {
		return false, nil, err
	}
	defer pin.Release()
	found = from == position{txid: at.Trimmed}
	err = pin.JournalBackward(o.journal(), func(txid uint64, entry []byte) error {
		found = found || txid == from.txid
		if txid <= from.whole() {
			return errEnough
		}
		if txid > at.acked.whole() {
			return nil
		}
		return spool.EachFrame(o.journal(), txid, entry, func(rows *batch.Batch) error {
			if !slices.ContainsFunc(schemas, func(s batch.Schema) bool { return slices.Equal(s, rows.Schema()) }) {
				schemas = append(schemas, rows.Schema())
			}
			return nil
		})
	})
	return found, schemas, unlessEnough(err)
}
