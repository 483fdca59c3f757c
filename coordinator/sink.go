package coordinator

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strconv"
	"strings"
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

// ColumnChecker is a [Sink] that can tell without I/O whether it can take a stream's rows.
type ColumnChecker interface {
	// CheckColumns is called when the topology is built, and its error is a mistake in that.
	// The spec has no Job and no Logger.
	CheckColumns(spec SinkSpec) error
}

// SinkInfo describes a sink to the planner.
type SinkInfo struct {
	// Output says what is written, such as "kafka topic totals". It is stored, and a
	// job whose output changed is refused, so it leaves out addresses and passwords.
	Output string
	// Unmarked is set for an output that cannot keep a marker. It gets one batch in each
	// Write, with the same To and rows if a crash makes the job repeat it.
	Unmarked bool
	// TakesParts lets a large batch come in several writes, whose markers have the same Txid.
	// Without it a Write has whole batches, which must then fit in memory.
	TakesParts bool
	// Rewinds is set for an output that can lose its latest writes, and then loses rows and
	// marker together, as a database does when it fails over. The job retains its recent
	// deliveries, and writes again what follows the marker. Any other output that has gone
	// back is refused, since its rows may have outlived the marker and would be doubled.
	Rewinds bool
	// Deletes is set for an output that can take a change stream: see SinkSpec.Deletes.
	Deletes bool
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
	Keys []int
	// Deletes is set for a change stream. The last column of Schema is then DeletedColumn. A row in which that is true
	// deletes the one with its key, or if the stream has no key one that is equal to it. It has the values that it had.
	Deletes bool
	Logger  *slog.Logger
}

// DeletedColumn names the bool column that marks the deletes among a sink's rows.
const DeletedColumn = "_deleted"

// RowSchema returns the Schema without any DeletedColumn.
func (s SinkSpec) RowSchema() batch.Schema {
	if s.Deletes {
		return s.Schema[:len(s.Schema)-1]
	}
	return s.Schema
}

// CheckReadsDeletes is CheckColumns for a sink that reads rows into the struct T. It refuses one that would take a delete for a row.
func CheckReadsDeletes[T any](spec SinkSpec) error {
	if !spec.Deletes {
		return nil
	}
	reader, err := batch.NewReader[T](spec.Schema)
	if err == nil && !slices.Contains(reader.Columns(), len(spec.Schema)-1) {
		err = fmt.Errorf("a change stream has deletes, so %v needs a bool field with the tag `gale:%q`", reflect.TypeFor[T](), DeletedColumn)
	}
	return err
}

// IsDeleted reports whether one of a sink's rows is a delete.
func (s SinkSpec) IsDeleted(rows *batch.Batch, row int) bool {
	return s.Deletes && rows.Column(len(s.Schema)-1).Bool(row)
}

// Marker says that a sink has all of a job's rows up to a txid. The zero Marker
// says that it has none. If the sink TakesParts, a large batch takes several writes,
// whose markers have the same Txid and differ in Incarnation: see [Marker.Split].
type Marker struct {
	// Incarnation names the job's history, the run that committed Txid, and any place
	// within that batch. A sink stores it as it is.
	Incarnation string `json:"incarnation"`
	Txid        uint64 `json:"txid"`
}

// rowsSeparator comes before the count of rows in the Incarnation of a marker within a batch.
const rowsSeparator = "+"

// Within returns the marker of a sink that has only the first rows of the batch whose marker m is.
// For zero rows it returns m.
func (m Marker) Within(rows int) Marker {
	if rows > 0 {
		m.Incarnation += rowsSeparator + strconv.Itoa(rows)
	}
	return m
}

// Split undoes [Marker.Within]. If the sink has all of the batch, it returns m and zero.
// Only a sink that makes names or ids from markers needs it.
func (m Marker) Split() (whole Marker, rows int) {
	incarnation, count, _ := strings.Cut(m.Incarnation, rowsSeparator)
	whole = Marker{Incarnation: incarnation, Txid: m.Txid}
	rows, err := strconv.Atoi(count)
	if err != nil || whole.Within(rows) != m {
		return m, 0
	}
	return whole, rows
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

// Delivery is committed rows, in order: those of one or more batches. If the sink TakesParts, the first and
// the last may be parts of large ones. A key may come more than once, and the last row is the one that counts.
type Delivery struct {
	From, To Marker
	// Rows has the SinkSpec's schema. One of them is empty if all its rows were set aside.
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

// PartialWrite is what an Unmarked sink's Write may return when it has taken only the first rows.
// The job notes that durably, and the next Write, in this run or a later one, has the rest.
type PartialWrite struct {
	// Rows counts those that it has taken.
	Rows int
	// Cause is then treated as the Write's error. If it is nil, the next Write comes at once.
	Cause error
}

// Error says how far the write came.
func (p *PartialWrite) Error() string {
	return fmt.Sprintf("the write ended after %d rows: %v", p.Rows, p.Cause)
}

// Unwrap returns the cause.
func (p *PartialWrite) Unwrap() error { return p.Cause }
