package task

import (
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/col"
)

// Output describes the rows that an operator makes, and the operators that are chained to it.
type Output struct {
	Columns Columns
	// Time and Order are set when the operator must make those hidden columns too.
	Time, Order Column
	// Weight is set for a change stream, and so is Identity if any step needs it.
	Weight, Identity Column
	Next             []Chained
}

// Emitter is one task's instance of an Output.
type Emitter struct {
	*Output
	next Fork
	// made counts rows, to give them their order.
	made uint64
}

// Open returns one task's instance, for one attempt.
func (o *Output) Open() *Emitter { return &Emitter{Output: o, next: OpenAll(o.Next)} }

// Wanted reports whether anything takes the rows.
func (e *Emitter) Wanted() bool { return len(e.next) > 0 }

// Emission is some rows for an Emitter.
type Emission struct {
	// Columns has Len values for each of the Output's.
	Columns []*batch.Column
	Len     int
	// Times has the rows' event times, if the Output has a Time.
	Times []int64
	// Order appends a row's order. Without it, rows are in the order that the task made them.
	Order func(dst []byte, row int) []byte
	// Removed is set if the rows leave a change stream.
	Removed bool
	// Identity returns, for a change stream, bytes that tell each row from all others that stand with it.
	Identity func() *batch.Column
	// Owned is set if the caller has no more use for Columns, which are then recycled.
	Owned bool
	// Marks is set only for rows that are passed on, and is as in Rows.
	Marks *batch.Column
}

// Emit runs the chained operators on some rows.
func (e *Emitter) Emit(w *Work, rows Emission) error {
	if rows.Len == 0 || !e.Wanted() {
		return nil
	}
	r := NewRows(e.Columns, rows.Columns, col.Sequence(rows.Len))
	r.Marks = rows.Marks
	if e.Time.ID != 0 {
		r.Columns[e.Time.ID] = col.Times(rows.Times)
	}
	if e.Weight.ID != 0 {
		r.Columns[e.Weight.ID] = weights(rows.Len, rows.Removed)
	}
	if e.Identity.ID != 0 {
		r.Columns[e.Identity.ID] = rows.Identity()
	}
	if rows.Order == nil {
		rows.Order = func(dst []byte, _ int) []byte {
			e.made++
			return binary.BigEndian.AppendUint64(dst, uint64(w.Task.Index())<<56|e.made)
		}
	}
	if e.Order.ID != 0 {
		r.Columns[e.Order.ID] = col.Build(rows.Len, rows.Order)
	}
	w.Origins = RowOrigins(func() *batch.Batch {
		return r.Batch(slices.DeleteFunc(slices.Clone(e.Columns), func(c Column) bool { return c.Hidden }))
	})
	err := e.next.Push(w, r)
	if rows.Owned {
		e.next.Recycle(r, e.Columns.With(e.Weight).With(e.Identity).With(e.Order))
	}
	return err
}

// Flush tells the chained operators that the batch has no more rows.
func (e *Emitter) Flush(w *Work) error { return e.next.Flush(w) }
