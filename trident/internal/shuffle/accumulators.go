package shuffle

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/multiset"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/task"
)

// Accumulators runs all of a grouping's aggregators. Their columns stand side
// by side, in the order of the aggregators.
type Accumulators struct {
	grouping *Grouping
	each     []ops.Accumulator
}

// NewAccumulators returns one task's, which have no groups.
func NewAccumulators(g *Grouping) Accumulators {
	a := Accumulators{grouping: g}
	for _, aggregation := range g.Aggregations {
		a.each = append(a.each, aggregation.NewAccumulator())
	}
	return a
}

// Init adds empty groups until there are n.
func (a Accumulators) Init(n int) {
	for _, acc := range a.each {
		acc.Init(n)
	}
}

// Size returns about how many bytes the groups take, in those accumulators that can say.
func (a Accumulators) Size() int {
	size := 0
	for _, acc := range a.each {
		if sizer, ok := acc.(ops.Sizer); ok {
			size += sizer.Size()
		}
	}
	return size
}

// Load makes a group of each row of some state.
func (a Accumulators) Load(state []*batch.Column) error {
	return a.WithState(state, ops.Accumulator.Load)
}

// Merge adds each row of some state to its group.
func (a Accumulators) Merge(groups []uint32, state []*batch.Column) error {
	return a.WithState(state, func(acc ops.Accumulator, own []*batch.Column) error {
		return acc.(ops.Merger).Merge(groups, own)
	})
}

// WithState calls do for each accumulator, with its own columns of some state.
func (a Accumulators) WithState(state []*batch.Column, do func(ops.Accumulator, []*batch.Column) error) error {
	for i, acc := range a.each {
		n := len(a.grouping.Aggregations[i].State)
		if err := do(acc, state[:n]); err != nil {
			return a.wrap(i, err)
		}
		state = state[n:]
	}
	return nil
}

// Add adds each row of the grouping's Inputs to its group, or removes it if that is its weight.
func (a Accumulators) Add(groups []uint32, inputs []*batch.Column) error {
	var added, removed []int32 // nil stands for all, and for none
	if a.grouping.Weight.ID != 0 {
		added, removed = task.SplitByWeight(inputs[len(inputs)-1])
	}
	for i, acc := range a.each {
		aggregation := &a.grouping.Aggregations[i]
		own := groupedRows{groups: groups, rows: batch.New(aggregation.Inputs.Schema(), inputs[:len(aggregation.Inputs)], len(groups))}
		inputs = inputs[len(aggregation.Inputs):]
		if aggregation.Condition.ID != 0 {
			own.condition = inputs[0]
			inputs = inputs[1:]
		}
		err := acc.Add(own.among(added))
		if err == nil && len(removed) > 0 {
			err = acc.(ops.Remover).Remove(own.among(removed))
		}
		if err != nil {
			return a.wrap(i, err)
		}
	}
	return nil
}

// groupedRows is one aggregator's input.
type groupedRows struct {
	groups []uint32
	rows   *batch.Batch
	// condition may be nil.
	condition *batch.Column
}

// among returns those of some rows, or with nil of all, that meet the condition.
func (g groupedRows) among(rows []int32) ([]uint32, *batch.Batch) {
	if g.condition != nil {
		if rows == nil {
			rows = col.Sequence(len(g.groups))
		}
		rows = lo.Filter(rows, func(row int32, _ int) bool { return g.condition.Bool(int(row)) })
	} else if rows == nil || len(rows) == len(g.groups) {
		return g.groups, g.rows
	}
	return col.Pick(g.groups, rows), g.rows.Gather(rows)
}

// spiller is an accumulator that keeps all of a group's values, and can move them out of its state.
type spiller interface {
	Spill(state []*batch.Column, storeOf func(group int) multiset.Store) ([]*batch.Column, error)
}

// Spillers returns the numbers of the aggregators that can spill.
func (a Accumulators) Spillers() []int {
	return lo.Filter(lo.Range(len(a.each)), func(i, _ int) bool {
		_, ok := a.each[i].(spiller)
		return ok
	})
}

// Spill has them do so, and changes the state in place.
func (a Accumulators) Spill(state []*batch.Column, storeOf func(group, aggregator int) multiset.Store) error {
	aggregator := -1
	return a.WithState(state, func(acc ops.Accumulator, own []*batch.Column) error {
		aggregator++
		s, ok := acc.(spiller)
		if !ok {
			return nil
		}
		spilled, err := s.Spill(own, func(group int) multiset.Store { return storeOf(group, aggregator) })
		copy(own, spilled)
		return err
	})
}

// State returns a row for each group, and leaves no groups.
func (a Accumulators) State() (state []*batch.Column, _ error) {
	for i, acc := range a.each {
		own, err := acc.State()
		if err != nil {
			return nil, a.wrap(i, err)
		}
		state = append(state, own...)
	}
	return state, nil
}

func (a Accumulators) wrap(i int, err error) error {
	return fmt.Errorf("%s: %s: %w", a.grouping.Name, a.grouping.Aggregations[i].Signature, err)
}

// AddParts adds each shuffled part's rows to their groups, or merges them if they were combined.
func (a Accumulators) AddParts(parts task.Parts, groups [][]uint32) error {
	for i, part := range parts {
		if part.Len() == 0 {
			continue
		}
		add := a.Add
		if part.Combined {
			add = a.Merge
		}
		if err := add(groups[i], part.Rows.Columns()); err != nil {
			return err
		}
	}
	return nil
}

// Reduce aggregates parts by their keys, and leaves the keys in the index.
func (a Accumulators) Reduce(keys *keyindex.Index, parts task.Parts) ([]*batch.Column, error) {
	groups := make([][]uint32, len(parts))
	for i, part := range parts {
		groups[i] = keys.AssignHashed(part.StateKeys())
	}
	a.Init(keys.Len())
	if err := a.AddParts(parts, groups); err != nil {
		return nil, err
	}
	return a.State()
}
