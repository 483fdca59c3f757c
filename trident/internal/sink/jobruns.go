package sink

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/galestream/gale/state"
)

// JobRun is one run of a job, from a start to a stop. Copies of a state folder share an incarnation and
// go on to give the same txids other rows, so a marker also names the run that committed its txid.
type JobRun struct {
	ID string `json:"id"`
	// After is the last txid that was committed before it.
	After uint64 `json:"after"`
	// Delivered is the last txid that the sink had at the time Started, in Unix seconds.
	// They are set if deliveries were retained then, and tell later runs how old those are.
	Delivered uint64 `json:"delivered,omitempty"`
	Started   int64  `json:"started,omitempty"`
}

// NextRuns returns the runs that a sink's marker can still name, and then a new one that
// starts from the pin. A run that gave the sink no rows is left out. dropped is as in Outbox.
func NextRuns(pin *state.Pin, sink string, runs []JobRun, dropped uint64) (next []JobRun) {
	journal := OutboxJournal(sink)
	starting := JobRun{ID: rand.Text()[:10], After: pin.Head().Batch.Txid}
	if delivered, retained := pin.Acked(journal); retained > 0 {
		starting.Delivered = delivered
		starting.Started = time.Now().Unix()
	}
	oldest := pin.Backlog(journal).Trimmed
	newest := max(oldest, dropped)
	err := pin.JournalBackward(journal, func(txid uint64, _ []byte) error {
		newest = txid
		return errEnough
	})
	if unlessEnough(err) != nil { // the delivery will report it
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

// RunsAtDrop notes how far a sink had come when its outbox was dropped, so that an output which has less is still refused.
func RunsAtDrop(runs []JobRun, delivered uint64) []JobRun {
	runs = slices.Clone(runs)
	for i := range runs {
		runs[i].Delivered = max(runs[i].Delivered, delivered)
	}
	return runs
}
