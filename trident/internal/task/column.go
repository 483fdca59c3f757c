package task

import (
	"slices"

	"github.com/galestream/gale/batch"
)

// Column is a column of the pipeline. It keeps its ID through every operator, so
// that pruning one column moves no other. The zero Column stands for none.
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

// Has reports whether one of the columns has an ID.
func (cs Columns) Has(id int) bool {
	return slices.ContainsFunc(cs, func(c Column) bool { return c.ID == id })
}

// With returns the columns and c, unless c is the zero Column.
func (cs Columns) With(c Column) Columns {
	if c.ID == 0 {
		return cs
	}
	return append(slices.Clip(cs), c)
}
