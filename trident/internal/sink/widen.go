package sink

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/col"
)

// Rows may wait for a sink while their table's sum becomes a wide one. They are then sent as wide.

func widens(from, to batch.Type) bool {
	return from.Kind == batch.KindDecimal && to == batch.WideDecimal
}

// gainsDeletes holds for a ranking whose rows were stored by a release that sent no deletes.
func gainsDeletes(stored, present batch.Schema) bool {
	return len(present) == len(stored)+1 && present[len(stored)].Name == coordinator.DeletedColumn
}

// Widened returns a stored schema with its decimals wide where the present one has them so, and with any mark of deletes that it has gained.
func Widened(stored, present batch.Schema) batch.Schema {
	stored = slices.Clone(stored)
	for i := range min(len(stored), len(present)) {
		if widens(stored[i].Type, present[i].Type) {
			stored[i].Type = batch.WideDecimal
		}
	}
	if gainsDeletes(stored, present) {
		stored = append(stored, present[len(stored)])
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
	if gainsDeletes(rows.Schema(), present) {
		columns = append(columns, col.Of(batch.Bool, make([]bool, rows.Len()), (*batch.Builder).AppendBool))
	}
	return batch.New(present, columns, rows.Len())
}

// takes reports whether rows that were stored with a schema can go to the sink as it is now.
func (o *Outbox) takes(stored batch.Schema) bool {
	return slices.Equal(Widened(stored, o.Spec.Schema), o.Spec.Schema)
}
