package stage

import (
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

// accumulators runs all of a grouping's aggregators. Their columns stand side
// by side, in the order of the aggregators.
type accumulators struct {
	grouping *Grouping
	each     []ops.Accumulator
}

func newAccumulators(g *Grouping) accumulators {
	a := accumulators{grouping: g}
	for _, aggregation := range g.Aggregations {
		a.each = append(a.each, aggregation.NewAccumulator())
	}
	return a
}

func (a accumulators) init(n int) {
	for _, acc := range a.each {
		acc.Init(n)
	}
}

func (a accumulators) load(state []*batch.Column) error {
	return a.withState(state, ops.Accumulator.Load)
}

func (a accumulators) merge(groups []uint32, state []*batch.Column) error {
	return a.withState(state, func(acc ops.Accumulator, own []*batch.Column) error {
		return acc.(ops.Merger).Merge(groups, own)
	})
}

func (a accumulators) withState(state []*batch.Column, do func(ops.Accumulator, []*batch.Column) error) error {
	for i, acc := range a.each {
		n := len(a.grouping.Aggregations[i].State)
		if err := do(acc, state[:n]); err != nil {
			return a.blame(i, err)
		}
		state = state[n:]
	}
	return nil
}

func (a accumulators) add(groups []uint32, inputs []*batch.Column) error {
	for i, acc := range a.each {
		own := a.grouping.Aggregations[i].Inputs
		if err := acc.Add(groups, batch.New(own.Schema(), inputs[:len(own)], len(groups))); err != nil {
			return a.blame(i, err)
		}
		inputs = inputs[len(own):]
	}
	return nil
}

func (a accumulators) state() (state []*batch.Column, _ error) {
	for i, acc := range a.each {
		own, err := acc.State()
		if err != nil {
			return nil, a.blame(i, err)
		}
		state = append(state, own...)
	}
	return state, nil
}

func (a accumulators) blame(i int, err error) error {
	return fmt.Errorf("%s: %s: %w", a.grouping.Name, a.grouping.Aggregations[i].Signature, err)
}

// feed adds shuffled rows, or merges them if they were combined.
func (a accumulators) feed(groups []uint32, values []*batch.Column, combined bool) error {
	switch {
	case len(groups) == 0:
		return nil
	case combined:
		return a.merge(groups, values)
	default:
		return a.add(groups, values)
	}
}

// feedParts adds each part's rows to their groups.
func (a accumulators) feedParts(parts []data, groups [][]uint32) error {
	for i, part := range parts {
		if err := a.feed(groups[i], part.Rows.Columns()[len(keyedSchema):], part.Combined); err != nil {
			return err
		}
	}
	return nil
}

// reduce aggregates parts by their keys, and leaves the keys in the index.
func (a accumulators) reduce(keys *keyIndex, parts []data) ([]*batch.Column, error) {
	groups := make([][]uint32, len(parts))
	for i, part := range parts {
		groups[i] = keys.assignRows(part.Rows)
	}
	a.init(keys.len())
	if err := a.feedParts(parts, groups); err != nil {
		return nil, err
	}
	return a.state()
}
