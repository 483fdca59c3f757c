package stage

import "github.com/galestream/gale/batch"

// Column is a column of the pipeline. It keeps its ID through every step, so
// that pruning one column moves no other.
type Column struct {
	ID int
	batch.Field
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

// rows is what passes between the operators of one task.
type rows struct {
	n       int
	columns map[int]*batch.Column // by ID
	// origins has, for each row, its index in the input of the task's first
	// operator, so that a dead letter can name it. It never descends.
	origins []int32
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
	if isSequence(picked, r.n) {
		return newRows(cs, r.values(cs), r.origins)
	}
	origins := (*scratch)[:0]
	for _, row := range picked {
		origins = append(origins, r.origins[row])
	}
	*scratch = origins
	return newRows(cs, r.batch(cs).Gather(picked).Columns(), origins)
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
