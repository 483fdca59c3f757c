// Package upsert keeps the newest whole row of each key of a source.
package upsert

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/rowchange"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/task"
)

// Upsert describes the operator. Its input comes by key and in order. It has the table's other columns, and then one as in package rowchange.
type Upsert struct {
	State operator.State
	// Step is the table's name and its place in the user's source.
	Step      string
	Values    *Values
	NewValues task.Output
}

// Bolt implements task.Spec.
func (u *Upsert) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, u.State, func(c *operator.Context) operator.Operator {
		return &upsert{spec: u, Context: c, values: c.Values(), newValues: c.Emitter(&u.NewValues)}
	})
}

type upsert struct {
	*operator.Context
	spec      *Upsert
	values    *keyed.Values
	newValues *task.Emitter
}

func (u *upsert) Process(b *operator.Batch) error {
	rows := b.Parts.Merge(append(slices.Clip(u.Layout.State), batch.Field{Name: rowchange.Column, Type: batch.Bytes}))
	touched, err := u.values.Load(b.Work, rows.StateKeys())
	if err != nil {
		return err
	}
	values, err := u.apply(b.Work, touched, rows)
	if err != nil {
		return err
	}
	if err := u.values.Write(b.Work, values); err != nil {
		return err
	}
	if err := u.emitNewValues(b.Work, touched.Keys, values); err != nil {
		return err
	}
	return u.NotifyRows(b, touched, values, nil, nil)
}

// apply returns each key's value after its rows.
func (u *upsert) apply(w *task.Work, touched *state.Touched, rows task.Part) (*batch.Column, error) {
	width := len(u.Layout.State)
	encoded := batch.EncodeRows(rows.Rows.Columns()[:width], rows.Len())
	values := col.Values(touched.Values)
	for row, g := range touched.Groups[0] {
		switch change := rowchange.Change(rows.Rows.Column(width).Bytes(row)); {
		case change.Deletes():
			values[g] = nil
		case !change.IsPartial():
			values[g] = col.Value(encoded, row)
		case values[g] == nil:
			u.rejectPartial(w, rows, row, change)
		default:
			var err error
			values[g], err = u.spec.Values.FillIn(encoded.Bytes(row), values[g], change)
			if err != nil {
				return nil, u.values.Wrap(err)
			}
		}
	}
	return batch.BytesColumn(values), nil
}

func (u *upsert) rejectPartial(w *task.Work, rows task.Part, row int, change rowchange.Change) {
	names := u.Layout.State.Select(u.spec.Values.unchanged(change)).Names()
	w.Origins = task.RowOrigins(func() *batch.Batch {
		one := rows.Gather([]int32{int32(row)})
		columns, _ := u.Layout.Columns(one.Keys, one.Rows.Columns()) // the key was encoded in this batch
		return batch.New(u.Layout.Schema(), columns, 1)
	})
	w.Reject(u.spec.Step, 0, fmt.Errorf("it has a placeholder for the unchanged value of %q, and the table has no row with its key "+
		"to take that from, as after a change of key; have the database send whole rows, in PostgreSQL with REPLICA IDENTITY FULL", names))
}

func (u *upsert) emitNewValues(w *task.Work, keys, values *batch.Column) error {
	if !u.newValues.Wanted() {
		return nil
	}
	standing := slices.DeleteFunc(col.Sequence(keys.Len()), func(g int32) bool { return values.IsNull(int(g)) })
	state, err := batch.DecodeRows(u.Layout.State, values.Gather(standing))
	if err != nil {
		return u.values.Wrap(err)
	}
	return operator.EmitRows(w, u.newValues, &u.Layout, keys.Gather(standing), state)
}
