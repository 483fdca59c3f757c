package sink

import (
	"fmt"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
)

// RowID names a row in an outbox.
type RowID struct {
	Txid uint64 `json:"txid"`
	// Row is its place within the txid.
	Row int `json:"row"`
}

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

// nameRefused returns a Refused for the row of a write that a sink has refused, or nil if the write has no such row.
func (o *Outbox) nameRefused(w write, refusal *coordinator.RefusedRow) *Refused {
	row := refusal.Index
	for i, rows := range w.Rows {
		if row >= 0 && row < rows.Len() {
			text, _ := format.JSONEncoder().AppendRow(nil, rows, row) // the row is named by its number in any case
			id := RowID{Txid: w.txids[i], Row: int(w.Numbers[i][row])}
			return &Refused{Sink: o.Spec.Name, RowID: id, JSON: string(text), Cause: refusal.Cause, topology: o.Topology}
		}
		row -= rows.Len()
	}
	return nil
}

// WaitingRow returns a row of a sink's outbox as JSON, or nil if it is not waiting there.
func WaitingRow(store *state.Store, sink string, id RowID) (text []byte, _ error) {
	pin, err := store.PinJournals()
	if err != nil {
		return nil, err
	}
	defer pin.Release()
	journal := OutboxJournal(sink)
	if id.Row < 0 || acknowledged(pin, journal).has(id) {
		return nil, nil
	}
	err = eachFrame(pin, journal, cursor{EntryID: state.EntryID{Txid: id.Txid}}, func(f frame) (err error) {
		if f.Txid != id.Txid {
			return errEnough
		}
		if id.Row >= f.row+f.rows.Len() {
			return nil
		}
		text, err = format.JSONEncoder().AppendRow(nil, f.rows, id.Row-f.row)
		if err != nil {
			return err
		}
		return errEnough
	})
	return text, err
}
