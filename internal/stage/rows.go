package stage

import (
	"slices"

	"github.com/galestream/gale/batch"
)

// Column is a column of the pipeline. It keeps its ID through every step, so
// that pruning one column moves no other.
type Column struct {
	ID int
	batch.Field
	// Hidden is set for the columns that carry a row's event time and its order.
	Hidden bool
}

// Columns is a list of a pipeline's columns.
type Columns []Column

// Schema returns the columns' fields.
func (cs Columns) Schema() batch.Schema {
	schema := make(batch.Schema, len(cs))
	for i, c := range cs {
		schema[i] = c.Field
	}
	return schema
}

// Select returns the columns at the given indexes.
func (cs Columns) Select(indexes []int) Columns {
	picked := make(Columns, len(indexes))
	for i, index := range indexes {
		picked[i] = cs[index]
	}
	return picked
}

func (cs Columns) has(id int) bool {
	return slices.ContainsFunc(cs, func(c Column) bool { return c.ID == id })
}

// with returns the columns and c, unless c is unset.
func (cs Columns) with(c Column) Columns {
	if c.ID == 0 {
		return cs
	}
	return append(slices.Clip(cs), c)
}

// rows is what passes between the operators of one task.
type rows struct {
	n       int
	columns map[int]*batch.Column // by ID
	// origins has, for each row, its index in the input of the task's first
	// operator, so that a dead letter can name it. It never descends.
	origins []int32
	// marks is nil unless some row may be too late for a later step: see late.go.
	marks *batch.Column
}

func newRows(cs Columns, values []*batch.Column, origins []int32) rows {
	r := rows{n: len(origins), columns: make(map[int]*batch.Column, len(cs)), origins: origins}
	r.add(cs, values)
	return r
}

func (r rows) add(cs Columns, values []*batch.Column) {
	for i, c := range cs {
		r.columns[c.ID] = values[i]
	}
}

func (r rows) values(cs Columns) []*batch.Column {
	values := make([]*batch.Column, len(cs))
	for i, c := range cs {
		values[i] = r.columns[c.ID]
	}
	return values
}

func (r rows) batch(cs Columns) *batch.Batch { return batch.New(cs.Schema(), r.values(cs), r.n) }

// gather returns the picked rows of the columns cs. The origins go into scratch.
func (r rows) gather(cs Columns, picked []int32, scratch *[]int32) rows {
	marks := gatherMarks(r.marks, picked)
	if isSequence(picked, r.n) {
		return newRows(cs, r.values(cs), r.origins).with(marks)
	}
	origins := slices.Grow((*scratch)[:0], len(picked))[:len(picked)]
	for i, row := range picked {
		origins[i] = r.origins[row]
	}
	*scratch = origins
	return newRows(cs, r.batch(cs).Gather(picked).Columns(), origins).with(marks)
}

func (r rows) with(marks *batch.Column) rows {
	r.marks = marks
	return r
}

func isSequence(picked []int32, n int) bool {
	if len(picked) != n {
		return false
	}
	for i, row := range picked {
		if int(row) != i {
			return false
		}
	}
	return true
}

func sequence(n int) []int32 {
	s := make([]int32, n)
	for i := range s {
		s[i] = int32(i)
	}
	return s
}

// without returns the rows that were not refused.
func (r rows) without(cs Columns, refused []batch.Refusal, scratch *[]int32) rows {
	kept := sequence(r.n)
	for _, refusal := range refused {
		kept[refusal.Index] = -1
	}
	return r.gather(cs, slices.DeleteFunc(kept, func(row int32) bool { return row < 0 }), scratch)
}

// columnOf builds a column of a type from plain values.
func columnOf[T any](typ batch.Type, values []T, add func(*batch.Builder, T)) *batch.Column {
	b := batch.NewBuilder(typ)
	b.Grow(len(values), 0)
	for _, v := range values {
		add(b, v)
	}
	return b.Finish()
}

func timesColumn(times []int64) *batch.Column {
	b := batch.NewBuilder(batch.Time)
	b.AppendInts(times)
	return b.Finish()
}

func uintsColumn(values []uint64) *batch.Column {
	b := batch.NewBuilder(batch.Uint)
	b.AppendUints(values)
	return b.Finish()
}

// nullWhere returns a bytes column with more nulls. It may be the column itself.
func nullWhere(values *batch.Column, null []bool) *batch.Column {
	if !slices.Contains(null, true) {
		return values
	}
	data, offsets := values.Content()
	b := batch.NewBuilder(batch.Bytes)
	b.Grow(values.Len(), len(data))
	for i := range values.Len() {
		if null[i] || values.IsNull(i) {
			b.AppendNull()
		} else {
			b.AppendPrefix(data[offsets[i]:], int(offsets[i+1]-offsets[i]))
		}
	}
	return b.Finish()
}

func appendValue(b *batch.Builder, value []byte) {
	if value == nil {
		b.AppendNull()
	} else {
		b.AppendBytes(value)
	}
}

// valueAt returns nil only for a null.
func valueAt(c *batch.Column, i int) []byte {
	if c.IsNull(i) {
		return nil
	}
	if value := c.Bytes(i); value != nil {
		return value
	}
	return []byte{}
}

func gatherAll(columns []*batch.Column, picked []int32) []*batch.Column {
	gathered := make([]*batch.Column, len(columns))
	for i, c := range columns {
		gathered[i] = c.Gather(picked)
	}
	return gathered
}
