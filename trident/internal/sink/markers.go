package sink

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// Run is one start of a job. Copies of a state folder share an incarnation and go on to give
// the same txids other rows, so a marker also names the run that committed its txid.
type Run struct {
	ID string `json:"id"`
	// After is the last txid that was committed before it.
	After uint64 `json:"after"`
	// Delivered is the last txid that the sink had at the time Started, in Unix seconds.
	// They are set if deliveries were retained then, and tell later runs how old those are.
	Delivered uint64 `json:"delivered,omitempty"`
	Started   int64  `json:"started,omitempty"`
}

const runSeparator = "."

// NextRuns returns the runs that a sink's marker can still name, and then a new one that
// starts from the pin. A run that gave the sink no rows is left out. dropped is as in Outbox.
func NextRuns(pin *state.Pin, sink string, runs []Run, dropped uint64) (next []Run) {
	starting := Run{ID: rand.Text()[:10], After: pin.Head().Batch.Txid}
	if delivered, retained := pin.Acked(OutboxJournal(sink)); retained > 0 {
		starting.Delivered, starting.Started = delivered, time.Now().Unix()
	}
	oldest := pin.Backlog(OutboxJournal(sink)).Trimmed
	newest := max(oldest, dropped)
	err := pin.JournalBackward(OutboxJournal(sink), func(txid uint64, _ []byte) error {
		newest = txid
		return errEnough
	})
	if err != nil && !errors.Is(err, errEnough) { // the delivery will report it
		newest = starting.After
	}
	runs = append(slices.Clip(runs), starting)
	for i, run := range runs[:len(runs)-1] {
		if run.After < newest && runs[i+1].After >= oldest {
			next = append(next, run)
		}
	}
	return append(next, starting)
}

// markerAt names a txid by the incarnation and the run that committed it, so that neither a
// restart nor a restore changes a marker or an id.
func (o *Outbox) markerAt(txid uint64) coordinator.Marker {
	if txid == 0 {
		return coordinator.Marker{}
	}
	name := o.incarnationAt(txid)
	for _, run := range slices.Backward(o.Runs) {
		if run.After < txid {
			name += runSeparator + run.ID
			break
		}
	}
	return coordinator.Marker{Incarnation: name, Txid: txid}
}

func (o *Outbox) incarnationAt(txid uint64) string {
	for _, branch := range o.Branches {
		if txid <= branch.Txid {
			return branch.Incarnation
		}
	}
	return o.Incarnation
}

// RunsAtDrop notes how far a sink had come when its outbox was dropped, so that an output which has less is still refused.
func RunsAtDrop(runs []Run, delivered uint64) []Run {
	runs = slices.Clone(runs)
	for i := range runs {
		runs[i].Delivered = max(runs[i].Delivered, delivered)
	}
	return runs
}

// mayFollowDrop reports whether a marker is a new output's, or one that the sink may have had when its outbox was dropped.
func (o *Outbox) mayFollowDrop(marker coordinator.Marker) bool {
	if marker.Txid > o.Dropped || marker != o.markerAt(marker.Txid) {
		return false
	}
	return marker.Txid == 0 || !slices.ContainsFunc(o.Runs, func(run Run) bool { return run.Delivered > marker.Txid })
}

// check accepts a marker that is not where it was left only if the outbox has all that follows it.
func (o *Outbox) check(marker coordinator.Marker, at progress) error {
	var why string
	advice := "Restore the pair that belong together, or give the sink a new name and a new output, which gets the rows from now on"
	incarnation, _, _ := strings.Cut(marker.Incarnation, runSeparator)
	branch := slices.IndexFunc(o.Branches, func(b coordinator.Marker) bool { return b.Incarnation == incarnation })
	oldest := max(at.Trimmed, o.Dropped) // the runs before this txid may be forgotten
	switch {
	case marker == coordinator.Marker{}:
		why = fmt.Sprintf("it has no marker, but was given rows up to txid %d; it was emptied or replaced", o.marker.Txid)
	case branch >= 0 && marker.Txid > o.Branches[branch].Txid:
		why = fmt.Sprintf("it has rows up to txid %d, and the state was restored from a backup of txid %d; the state is an older copy", marker.Txid, o.Branches[branch].Txid)
	case incarnation != o.incarnationAt(marker.Txid):
		why = fmt.Sprintf("it has rows up to %v, which is not this state; the state was wiped, or another job writes there", marker)
	case marker.Txid > at.head:
		why = fmt.Sprintf("it has rows up to txid %d, and the state ends at %d; the state is an older copy", marker.Txid, at.head)
	case marker.Txid >= oldest && marker != o.markerAt(marker.Txid):
		why = fmt.Sprintf("its rows up to txid %d are not those of this state; a copy of the state has written there", marker.Txid)
	default:
		found, schemas, err := o.search(marker.Txid, at)
		if err != nil {
			return err
		}
		other := slices.IndexFunc(schemas, func(s batch.Schema) bool { return !o.takes(s) })
		switch {
		case !found:
			why = fmt.Sprintf("it has rows up to txid %d, and the state expects txid %d; one of the two is an older copy", marker.Txid, max(at.acked, o.Dropped))
		case other < 0:
			return nil
		default:
			why = fmt.Sprintf("it has gone back from txid %d to %d, and rows that it has lost have the earlier columns %v", at.acked, marker.Txid, schemas[other])
			if len(schemas) == 1 && at.Batches == 0 {
				advice = "Run the pipeline that had those columns, which sends them again, and then this one"
			}
		}
	}
	return coordinator.Permanent(fmt.Errorf("%w: %s: %s. %s", coordinator.ErrMarker, o.Sink.Info().Output, why, advice))
}

// search reports whether a txid is that of an entry, or of the last one trimmed.
// It also returns the distinct schemas of the acknowledged entries after it.
func (o *Outbox) search(txid uint64, at progress) (found bool, schemas []batch.Schema, _ error) {
	pin, err := o.Store.Pin()
	if err != nil {
		return false, nil, err
	}
	defer pin.Release()
	found = txid == at.Trimmed
	err = pin.JournalBackward(o.journal(), func(entry uint64, frames []byte) error {
		if entry <= txid {
			found = entry == txid
			return errEnough
		}
		if entry > at.acked {
			return nil
		}
		batches, err := ReadFrames(o.journal(), entry, frames)
		for _, rows := range batches {
			if !slices.ContainsFunc(schemas, func(s batch.Schema) bool { return slices.Equal(s, rows.Schema()) }) {
				schemas = append(schemas, rows.Schema())
			}
		}
		return err
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return found, schemas, err
}
