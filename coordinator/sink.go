package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/galestream/gale/batch"
)

// Sink is an output that takes each row exactly once.
//
// Rows first commit with their batch, into the job's outbox. They are then
// written to the sink in txid order, each time atomically with a [Marker] that
// says how far the sink has come. After a crash or an error the job reads the
// marker, and so knows whether the write in doubt happened.
type Sink interface {
	// Info describes the sink. It does no I/O.
	Info() SinkInfo
	// Open returns a writer. It fails soon, and clearly, if the output cannot be
	// reached or cannot hold the rows. It is called when the job starts, and again
	// after every error from the writer. The context covers the call alone.
	Open(ctx context.Context, spec SinkSpec) (Writer, error)
}

// SinkInfo describes a sink to the planner.
type SinkInfo struct {
	// Output says what is written, such as "kafka topic totals". It is stored, and a
	// job whose output changed is refused, so it leaves out addresses and passwords.
	Output string
	// Unmarked is set for an output that cannot keep a marker. It gets one batch in
	// each Write, with the same To and rows if a crash makes the job repeat it.
	Unmarked bool
	// Rewinds is set for an output that can lose its latest writes, and then loses rows and
	// marker together, as a database does when it fails over. The job retains its recent
	// deliveries, and writes again what follows the marker. Any other output that has gone
	// back is refused, since its rows may have outlived the marker and would be doubled.
	Rewinds bool
	// Pace is the least time between writes while the sink keeps up, for an output
	// that is better off with a few large ones.
	Pace time.Duration
}

// SinkSpec is what a sink will be given.
type SinkSpec struct {
	// Job and Name are the marker's scope. They stay the same for the job's whole life.
	Job, Name string
	Schema    batch.Schema
	// Keyed is set when each row replaces any earlier one with the same Keys, as a
	// table's new values do. A table of one row is keyed, by no columns.
	Keyed bool
	// Keys has indexes in Schema. A key may be null.
	Keys   []int
	Logger *slog.Logger
}

// Marker says that a sink has all of a job's rows up to a txid. The zero Marker
// says that it has none.
type Marker struct {
	// Incarnation names the job's history, and the run that committed Txid. A sink stores it as it is.
	Incarnation string `json:"incarnation"`
	Txid        uint64 `json:"txid"`
}

// String returns the txid and the incarnation.
func (m Marker) String() string {
	return fmt.Sprintf("txid %d of incarnation %s", m.Txid, m.Incarnation)
}

// Writer writes to a sink, from one goroutine. After an error it is only closed,
// and unless the error is [Permanent] or a [RefusedRow], another is opened after
// a wait, for as long as it takes.
type Writer interface {
	// Marker returns the stored marker. A write by an earlier writer that is still
	// under way must by then have taken effect, or be unable to take effect beside
	// this writer's: fence it first, or rely on the check of Delivery.From.
	// If the sink Rewinds, it is also called between writes, and must read the marker anew.
	Marker(ctx context.Context) (Marker, error)
	// Write stores the rows and the marker To, all or nothing, and only if the
	// stored marker is From. It returns nil once they are durable. It must return
	// soon after the context ends, as a stopping job waits for it.
	Write(ctx context.Context, d Delivery) error
	Close() error
}

// Delivery is the rows of one or more committed batches, in order. A key may
// come more than once, and the last row is the one that counts.
type Delivery struct {
	From, To Marker
	// Rows has the SinkSpec's schema. A batch is empty if all its rows were set aside.
	Rows []*batch.Batch
	// Numbers has each row's number within its txid, which is the same in every repeat.
	Numbers [][]int32
}

// RefusedRow is the error for a row that the sink will never take. It stops the
// job, which names the row.
type RefusedRow struct {
	// Index counts through all of Delivery.Rows, from 0.
	Index int
	Cause error
}

// Error returns the cause's text.
func (r *RefusedRow) Error() string { return r.Cause.Error() }

// Unwrap returns the cause.
func (r *RefusedRow) Unwrap() error { return r.Cause }
