// Package envelope lets a format of change events read the rows inside them with a format of plain rows.
package envelope

import "github.com/galestream/gale/batch"

// Part is some of a format's columns, as they lie in one member of a record.
type Part struct {
	// Member is empty for the record itself.
	Member   string
	Columns  []int
	Decimals Decimals
}

// Decimals says what a string for a number holds, in JSON that has no schema. Some strings, such as "1500", are both digits and base64.
type Decimals byte

// The connector's settings for decimals.
const (
	Unknown Decimals = iota
	InBase64
	AsText
)

// Rows is a format whose columns can be read out of a record that Kafka Connect has written.
type Rows interface {
	batch.Sparse
	// InEnvelope returns the format that has the columns of each part in turn, and then a string for each of some members.
	InEnvelope(parts []Part, texts ...string) batch.Format
}
