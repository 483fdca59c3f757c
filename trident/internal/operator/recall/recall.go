// Package recall has a function or a lookup follow a change stream.
//
// A function may give another answer when it is asked again, so it sees only the rows that are added. This
// operator stores what it made of each, by the row's identity, and takes just that back when the row is removed:
//
//	changes ─┬─ additions ── function ──┬─ recall ── changes
//	         └─ removals ───────────────┘
package recall

import (
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/task"
)

// The sides of the operator's input. Both come by identity.
const (
	// MadeSide has the function's rows: the carried columns, and then those that it adds.
	MadeSide = iota
	// RemovedSide has only the carried columns.
	RemovedSide
)

// Recall describes the operator. A stored value has the added columns of each row that was made, encoded.
type Recall struct {
	State         operator.State
	Carried, Adds batch.Schema
	Output        task.Output
}

// Bolt implements task.Spec.
func (r *Recall) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, r.State, func(c *operator.Context) operator.Operator {
		return &recall{Recall: r, values: c.Values(), out: c.Emitter(&r.Output)}
	})
}

type recall struct {
	*Recall
	values *keyed.Values
	out    *task.Emitter
}

func (r *recall) Process(b *operator.Batch) error {
	made := b.Parts.OnSide(MadeSide).Merge(slices.Concat(r.Carried, r.Adds))
	removed := b.Parts.OnSide(RemovedSide).Merge(r.Carried)
	touched, err := r.values.Load(b.Work, made.StateKeys(), removed.StateKeys())
	if err != nil {
		return err
	}
	if err := r.takeBack(b.Work, removed, touched.Values, touched.Groups[RemovedSide]); err != nil {
		return err
	}

	adds := batch.EncodeRows(made.Rows.Columns()[len(r.Carried):], made.Len())
	byKey := keyindex.Bucket(touched.Groups[MadeSide], touched.Keys.Len())
	numbers := make([]int, made.Len())
	values := batch.NewBuilder(batch.Bytes)
	values.Grow(touched.Keys.Len(), adds.Size())
	var value []byte
	for g := range touched.Keys.Len() {
		value = value[:0]
		for number, row := range byKey.Of(g) {
			numbers[row] = number
			value = codec.AppendBytes(value, adds.Bytes(int(row)))
		}
		if len(value) == 0 {
			values.AppendNull()
		} else {
			values.AppendBytes(value)
		}
	}
	if err := r.values.Write(b.Work, values.Finish()); err != nil {
		return err
	}
	return r.out.Emit(b.Work, task.Emission{Columns: made.Rows.Columns(), Len: made.Len(), Identity: identities(made.Keys, numbers)})
}

// takeBack removes the rows that were made of some. A row of which nothing was made has no value.
func (r *recall) takeBack(w *task.Work, removed task.Part, stored *batch.Column, groups []uint32) error {
	adds, rows, numbers, err := decode(r.Adds, stored, groups)
	if err != nil {
		return r.values.Wrap(err)
	}
	removed = removed.Gather(rows)
	columns := slices.Concat(removed.Rows.Columns(), adds)
	return r.out.Emit(w, task.Emission{Columns: columns, Len: len(rows), Removed: true, Identity: identities(removed.Keys, numbers)})
}

// decode returns the rows in some stored values. For each it has the index in picked that it is for, and its number within its value.
func decode(schema batch.Schema, stored *batch.Column, picked []uint32) (adds []*batch.Column, rows []int32, numbers []int, err error) {
	encoded := batch.NewBuilder(batch.Bytes)
	for row, g := range picked {
		value := codec.Reader{Rest: stored.Bytes(int(g))}
		for number := 0; value.More(); number++ {
			encoded.AppendBytes(value.Bytes())
			rows = append(rows, int32(row))
			numbers = append(numbers, number)
		}
		if value.Err != nil {
			return nil, nil, nil, value.Err
		}
	}
	adds, err = batch.DecodeRows(schema, encoded.Finish())
	return adds, rows, numbers, err
}

// Verify decodes some stored values, given the columns that the function adds.
func Verify(adds batch.Schema, stored *batch.Column) error {
	_, _, _, err := decode(adds, stored, lo.RangeFrom(uint32(0), stored.Len()))
	return err
}

// identities follows each input row's with the number of the row that was made of it.
func identities(inputs *batch.Column, numbers []int) func() *batch.Column {
	return func() *batch.Column {
		return col.Build(len(numbers), func(dst []byte, row int) []byte {
			dst = append(dst, inputs.Bytes(row)...)
			if numbers[row] == 0 {
				return dst
			}
			return task.AppendCount(dst, numbers[row])
		})
	}
}
