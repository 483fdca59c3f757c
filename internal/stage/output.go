package stage

import (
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

// push runs the operators on n rows. Rows that have times are ordered by them.
func (o *output) push(w *work, values []*batch.Column, n int, times []int64) error {
	if n == 0 || !o.wanted() {
		return nil
	}
	r := newRows(o.Columns, values, sequence(n))
	if o.Time.ID != 0 {
		r.columns[o.Time.ID] = timesColumn(times)
	}
	if o.Order.ID != 0 {
		order := make([]uint64, n)
		for i := range order {
			if o.made++; times != nil {
				order[i] = uint64(times[i]) ^ 1<<63
			} else {
				order[i] = uint64(w.task.Index())<<56 | o.made
			}
		}
		r.columns[o.Order.ID] = uintsColumn(order)
	}
	w.fates = nil
	w.blameRows(func() *batch.Batch {
		return r.batch(slices.DeleteFunc(slices.Clone(o.Columns), func(c Column) bool { return c.Hidden }))
	})
	return o.next.push(w, r)
}

func (o *output) pushBatch(w *work, rows *batch.Batch) error {
	return o.push(w, rows.Columns(), rows.Len(), nil)
}

// pushLast pushes the last rows of a batch.
func (o *output) pushLast(w *work, values []*batch.Column, n int, times []int64) error {
	if err := o.push(w, values, n, times); err != nil {
		return err
	}
	return o.next.finish(w)
}
