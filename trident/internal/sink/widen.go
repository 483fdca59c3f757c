package sink

import (
	"slices"

	"github.com/galestream/gale/batch"
)

// Rows may wait for a sink while their table's sum becomes a wide one. They are then sent as wide.

func widens(from, to batch.Type) bool {
	return from.Kind == batch.KindDecimal && to == batch.WideDecimal
}

// Widened returns a stored schema with its decimals wide where the present one has them so.
func Widened(stored, present batch.Schema) batch.Schema {
	stored = slices.Clone(stored)
	for i := range min(len(stored), len(present)) {
		if widens(stored[i].Type, present[i].Type) {
			stored[i].Type = batch.WideDecimal
		}
	}
	return stored
}

// asSchema returns stored rows under the present schema, whose names and widths may be other than the frame's.
func asSchema(rows *batch.Batch, present batch.Schema) *batch.Batch {
	columns := slices.Clone(rows.Columns())
	for i, c := range columns {
		if widens(c.Type(), present[i].Type) {
			columns[i] = c.Widen()
		}
	}
	return batch.New(present, columns, rows.Len())
}

// takes reports whether rows that were stored with a schema can go to the sink as it is now.
func (o *Outbox) takes(stored batch.Schema) bool {
	return slices.Equal(Widened(stored, o.Spec.Schema), o.Spec.Schema)
}
