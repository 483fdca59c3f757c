package shuffle

import (
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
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

// Add adds each row of the grouping's Inputs to its group.
func (a Accumulators) Add(groups []uint32, inputs []*batch.Column) error {
	for i, acc := range a.each {
		own := a.grouping.Aggregations[i].Inputs
		if err := acc.Add(groups, batch.New(own.Schema(), inputs[:len(own)], len(groups))); err != nil {
			return a.wrap(i, err)
		}
		inputs = inputs[len(own):]
	}
	return nil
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
