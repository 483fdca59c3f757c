package ops

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// Reducer makes an aggregator of plain Go. A group's State, which is a column's
// type or a struct of columns, starts at its zero value. add gets each row as a
// struct of the columns that it needs, in the order of the row's source partition.
// result gives the value of the column with the given name, which is null for a group with no rows.
//
// A State is kept between batches as that of a [Key] is.
//
// The functions must have no effects outside the state, since they are also called
// for trial: a row for which add panics on an empty state is a dead letter. Any
// other panic fails the batch.
func Reducer[State, In, Result any](name string, add func(*State, In), result func(State) Result) Aggregator {
	return customOf(name, custom[State, In, Result]{add: add, result: result})
}

// Combiner is a [Reducer] with a merge, which adds one group's state to another's.
// The result must not depend on the order of the rows or of the merges. Rows are
// then combined before the shuffle, and the aggregator can be used in sessions.
func Combiner[State, In, Result any](name string, add func(*State, In), merge func(into *State, from State), result func(State) Result) Aggregator {
	if merge == nil {
		add = nil
	}
	return customOf(name, custom[State, In, Result]{add: add, merge: merge, result: result})
}

// Reversible is a [Reducer] that can follow a change stream: remove undoes what add did with the same row.
// The result must depend only on the rows that stand, and not on their order.
// Where none of a group's rows passes [Aggregator.Where], it is that of a zero State, and not null.
func Reversible[State, In, Result any](name string, add, remove func(*State, In), result func(State) Result) Aggregator {
	if remove == nil {
		add = nil
	}
	return customOf(name, custom[State, In, Result]{add: add, remove: remove, result: result})
}

func customOf[State, In, Result any](name string, c custom[State, In, Result]) Aggregator {
	return Aggregator{Name: name, Bind: func(in batch.Schema) (Aggregation, error) {
		c := c
		rows, reads, readErr := narrowReader[In](in)
		states, stateErr := batch.NewWriter[State]("state")
		results, resultErr := batch.NewWriter[Result](name)
		err := errors.Join(lo.Ternary(c.add == nil || c.result == nil, errNilFunc, nil), readErr, stateErr, resultErr)
		if err == nil && len(results.Schema()) != 1 {
			err = fmt.Errorf("its result is %v; want one column's type", results.Schema())
		}
		if err != nil {
			return Aggregation{}, fmt.Errorf("aggregator %s: %w", name, err)
		}
		c.rows, c.schema, c.stored = rows, states.Schema(), states.Reader()
		// The last column is null for a group that has had no rows, whose other columns may be null too.
		types := append([]batch.Type{results.Schema()[0].Type}, lo.Map(c.schema, func(f batch.Field, _ int) batch.Type { return f.Type })...)
		return Aggregation{
			Signature: fmt.Sprintf("%s%v with state %v", name, in.Select(reads), c.schema),
			Reads:     reads, State: append(types, batch.Bool), Check: c.check,
			NewAccumulator: func() Accumulator {
				switch {
				case c.merge != nil:
					return &mergingCustom[State, In, Result]{c}
				case c.remove != nil:
					return &removingCustom[State, In, Result]{c}
				default:
					return new(c)
				}
			},
		}, nil
	}}
}

type custom[State, In, Result any] struct {
	add, remove func(*State, In)
	merge       func(*State, State)
	result      func(State) Result

	rows   *batch.Reader[In]
	schema batch.Schema
	stored *batch.Reader[State]
	states []State
	// used has the groups that have had a row. The others are null, and result never sees them.
	used []bool
}

func (c *custom[State, In, Result]) check(in *batch.Batch) []batch.Refusal {
	var row In
	var state State
	refused, _ := eachRow(in.Len(), func(i int) error { // every error here is a rejection
		if err := c.rows.Read(in, i, &row); err != nil {
			return Reject(err)
		}
		state = *new(State)
		c.add(&state, row)
		return nil
	}, func(int) {})
	return refused
}

func (c *custom[State, In, Result]) Init(n int) {
	c.states, c.used = grown(c.states, n), grown(c.used, n)
}

// Size takes a sample of the groups for what their strings, slices and maps hold.
func (c *custom[State, In, Result]) Size() int {
	const samples = 64
	stride := len(c.states)/samples + 1
	sampled := 0
	for g := 0; g < len(c.states); g += stride {
		sampled += referredSize(reflect.ValueOf(&c.states[g]).Elem())
	}
	return sizeOf(c.states) + sizeOf(c.used) + sampled*stride
}

// referredSize returns the bytes that a column's value, or a struct of them, refers to.
func referredSize(v reflect.Value) int {
	size := 0
	switch v.Kind() {
	case reflect.String:
		size = v.Len()
	case reflect.Slice:
		size = v.Cap() * int(v.Type().Elem().Size())
		if v.Len() > 0 { // the first element stands for all
			size += v.Len() * referredSize(v.Index(0))
		}
	case reflect.Map:
		if entry := v.MapRange(); entry.Next() {
			const load = 2
			size = v.Len() * (load*int(v.Type().Key().Size()+v.Type().Elem().Size()) + referredSize(entry.Key()) + referredSize(entry.Value()))
		}
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			size = int(v.Elem().Type().Size()) + referredSize(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			// Other fields are no part of the state, and may point anywhere, as a time's zone does.
			if field := v.Type().Field(i); (field.IsExported() || field.Anonymous) && field.Tag.Get("gale") != "-" {
				size += referredSize(v.Field(i))
			}
		}
	default:
	}
	return size
}

func (c *custom[State, In, Result]) Load(state []*batch.Column) error {
	c.Init(state[0].Len())
	return c.eachStored(state, func(row int, s State) { c.states[row], c.used[row] = s, true })
}

func (c *custom[State, In, Result]) eachStored(state []*batch.Column, f func(row int, s State)) error {
	last := len(state) - 1
	stored := batch.New(c.schema, state[1:last], state[last].Len())
	var s State
	for row := range stored.Len() {
		if state[last].IsNull(row) {
			continue
		}
		if err := c.stored.Read(stored, row, &s); err != nil {
			return err
		}
		f(row, s)
	}
	return nil
}

func (c *custom[State, In, Result]) Add(groups []uint32, in *batch.Batch) error {
	return c.apply(groups, in, c.add)
}

func (c *custom[State, In, Result]) apply(groups []uint32, in *batch.Batch, f func(*State, In)) error {
	var row In
	for i, g := range groups {
		if err := c.rows.Read(in, i, &row); err != nil {
			return err
		}
		f(&c.states[g], row)
		c.used[g] = true
	}
	return nil
}

func (c *custom[State, In, Result]) State() ([]*batch.Column, error) {
	states, results, present := lo.Must(batch.NewWriter[State]("state")), lo.Must(batch.NewWriter[Result]("result")), batch.NewBuilder(batch.Bool)
	var result Result
	// A group without rows takes a row of nulls, which comes after the others.
	used, rows := int32(lo.Count(c.used, true)), make([]int32, len(c.states))
	for i := range c.states {
		rows[i] = used
		if !c.used[i] {
			continue
		}
		rows[i] = int32(present.Len())
		result = c.result(c.states[i])
		if err := errors.Join(results.Write(&result), states.Write(&c.states[i])); err != nil {
			return nil, err
		}
		present.AppendBool(true)
	}
	c.states, c.used = nil, nil
	columns := slices.Concat(results.Finish().Columns(), states.Finish().Columns(), []*batch.Column{present.Finish()})
	for i, column := range columns {
		columns[i] = column.WithNull().Gather(rows)
	}
	return columns, nil
}

type mergingCustom[State, In, Result any] struct{ custom[State, In, Result] }

func (c *mergingCustom[State, In, Result]) Merge(groups []uint32, state []*batch.Column) error {
	return c.eachStored(state, func(row int, s State) {
		if g := groups[row]; c.used[g] {
			c.merge(&c.states[g], s)
		} else {
			c.states[g], c.used[g] = s, true
		}
	})
}

type removingCustom[State, In, Result any] struct{ custom[State, In, Result] }

func (c *removingCustom[State, In, Result]) Remove(groups []uint32, in *batch.Batch) error {
	return c.apply(groups, in, c.remove)
}

// State gives every group a result, since nothing tells one whose rows have all been removed from one that never had any.
func (c *removingCustom[State, In, Result]) State() ([]*batch.Column, error) {
	for g := range c.used {
		c.used[g] = true
	}
	return c.custom.State()
}
