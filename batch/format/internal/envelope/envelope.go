// Package envelope lets a format of change events read the rows inside them with a format of plain rows.
package envelope

import "github.com/galestream/gale/batch"

// Part is some of a format's columns, as they lie in one member of a record.
type Part struct {
	// Member is empty for the record itself.
	Member  string
	Columns []int
}

// Rows is a format whose columns can be read out of a record that Kafka Connect has written.
type Rows interface {
	batch.Sparse
	// InEnvelope returns the format that has the columns of each part in turn, and then a string for each of some members.
	InEnvelope(parts []Part, texts ...string) batch.Format
}
