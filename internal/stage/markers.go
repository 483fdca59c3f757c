package stage

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// ErrMarker is the class of errors that say a sink and a job's state do not belong together.
var ErrMarker = errors.New("the output does not match the job's state")

// Run is one start of a job. Copies of a state folder share an incarnation and go on to give
// the same txids other rows, so a marker also names the run that committed its txid.
type Run struct {
	ID string `json:"id"`
	// After is the last txid that was committed before it.
	After uint64 `json:"after"`
}

const runSeparator = "."

// NextRuns returns the runs that a sink's marker can still name, and then a new one that
// starts from the pin. A run that gave the sink no rows is left out. dropped is as in Outbox.
func NextRuns(pin *state.Pin, sink string, runs []Run, dropped uint64) (next []Run) {
	starting := Run{ID: rand.Text()[:10], After: pin.Head().Batch.Txid}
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

// check accepts a marker that is ahead of the last trim only if it names an entry that is still here.
func (o *Outbox) check(marker coordinator.Marker, head uint64) error {
	var why string
	incarnation, _, _ := strings.Cut(marker.Incarnation, runSeparator)
	branch := slices.IndexFunc(o.Branches, func(b coordinator.Marker) bool { return b.Incarnation == incarnation })
	expected := max(o.marker.Txid, o.Dropped) // the runs before this txid may be forgotten
	switch {
	case marker == coordinator.Marker{}:
		why = fmt.Sprintf("it has no marker, but was given rows up to txid %d; it was emptied or replaced", o.marker.Txid)
	case branch >= 0 && marker.Txid > o.Branches[branch].Txid:
		why = fmt.Sprintf("it has rows up to txid %d, and the state was restored from a backup of txid %d; the state is an older copy", marker.Txid, o.Branches[branch].Txid)
	case incarnation != o.incarnationAt(marker.Txid):
		why = fmt.Sprintf("it has rows up to %v, which is not this state; the state was wiped, or another job writes there", marker)
	case marker.Txid > head:
		why = fmt.Sprintf("it has rows up to txid %d, and the state ends at %d; the state is an older copy", marker.Txid, head)
	case marker.Txid >= expected && marker != o.markerAt(marker.Txid):
		why = fmt.Sprintf("its rows up to txid %d are not those of this state; a copy of the state has written there", marker.Txid)
	default:
		found := false
		err := ReadOutbox(o.Store, o.Spec.Name, func(txid uint64, _ *batch.Batch, _ int) bool {
			found = txid == marker.Txid
			return txid < marker.Txid
		})
		if err != nil || found {
			return err
		}
		why = fmt.Sprintf("it has rows up to txid %d, and the state expects txid %d; one of the two is an older copy", marker.Txid, expected)
	}
	return coordinator.Permanent(fmt.Errorf("%w: %s: %s. Restore the pair that belong together, or write to a new output", ErrMarker, o.Sink.Info().Output, why))
}
