package stage

import (
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
)

// chunkRows is the most rows that are made at once from fewer, as by a join.
const chunkRows = 1 << 15

// Output describes the rows that a bolt makes, and what it runs on them.
type Output struct {
	Columns Columns
	// Time and Order are set when the bolt must make those hidden columns too.
	Time, Order Column
	Next        []Operator
}

// output is one task's instance of an Output.
type output struct {
	*Output
	next fork
	// made counts rows, to give them their order.
	made uint64
}

func (o *Output) start() output { return output{Output: o, next: startAll(o.Next)} }

func (o *output) wanted() bool { return len(o.next) > 0 }

// stamp is what the hidden columns of new rows are made from.
type stamp struct {
	times []int64
	// order appends a row's order. Without it, rows are in the order that the task made them.
	order func(dst []byte, row int) []byte
	// marks is set only for rows that are passed on.
	marks *batch.Column
}

// push runs the operators on n rows.
func (o *output) push(w *work, values []*batch.Column, n int) error {
	return o.pushStamped(w, values, n, stamp{})
}

// pushMarked is push for rows that keep the event time with which they came.
func (o *output) pushMarked(w *work, values []*batch.Column, n int, marks *batch.Column) error {
	return o.pushStamped(w, values, n, stamp{marks: marks})
}

func (o *output) pushStamped(w *work, values []*batch.Column, n int, s stamp) error {
	if n == 0 || !o.wanted() {
		return nil
	}
	r := newRows(o.Columns, values, sequence(n)).with(s.marks)
	if o.Time.ID != 0 {
		r.columns[o.Time.ID] = timesColumn(s.times)
	}
	if s.order == nil {
		s.order = func(dst []byte, _ int) []byte {
			o.made++
			return binary.BigEndian.AppendUint64(dst, uint64(w.task.Index())<<56|o.made)
		}
	}
	if o.Order.ID != 0 {
		r.columns[o.Order.ID] = orderColumn(n, s.order)
	}
	w.fates = nil
	w.blameRows(func() *batch.Batch {
		return r.batch(slices.DeleteFunc(slices.Clone(o.Columns), func(c Column) bool { return c.Hidden }))
	})
	return o.next.push(w, r)
}

// pushLast pushes the last rows of a batch.
func (o *output) pushLast(w *work, values []*batch.Column, n int, marks *batch.Column) error {
	if err := o.pushMarked(w, values, n, marks); err != nil {
		return err
	}
	return o.next.finish(w)
}
