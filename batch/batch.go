package batch

import "fmt"

// Batch is a set of rows, held as columns. It never changes, so tasks share it freely.
type Batch struct {
	schema  Schema
	columns []*Column
	rows    int
}

// New returns a batch of the columns. The row count stands apart because a
// batch may have rows and no columns. New panics if the columns do not fit.
func New(schema Schema, columns []*Column, rows int) *Batch {
	if len(columns) != len(schema) {
		panic(fmt.Sprintf("batch: %d columns for the schema %v", len(columns), schema))
	}
	for i, c := range columns {
		if c.typ != schema[i].Type || c.n != rows {
			panic(fmt.Sprintf("batch: column %v got %d values of type %v, want %d", schema[i], c.n, c.typ, rows))
		}
	}
	return &Batch{schema: schema, columns: columns, rows: rows}
}

// Schema returns the batch's schema.
func (b *Batch) Schema() Schema { return b.schema }

// Len returns the number of rows.
func (b *Batch) Len() int { return b.rows }

// Column returns column i.
func (b *Batch) Column(i int) *Column { return b.columns[i] }

// Columns returns all columns. The caller must not change the slice.
func (b *Batch) Columns() []*Column { return b.columns }

// Select returns a batch of the columns at the given indexes. It copies no values.
func (b *Batch) Select(columns []int) *Batch {
	picked := make([]*Column, len(columns))
	for i, c := range columns {
		picked[i] = b.columns[c]
	}
	return &Batch{schema: b.schema.Select(columns), columns: picked, rows: b.rows}
}
