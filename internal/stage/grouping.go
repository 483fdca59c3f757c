package stage

import (
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

// Aggregation is one aggregator of a Grouping.
type Aggregation struct {
	ops.Aggregation
	// Inputs has the columns that Aggregation.Reads stands for.
	Inputs Columns
	Result Column
}

// Grouping is what both ends of a shuffle know: the keys, and what is computed for each.
type Grouping struct {
	// Name is the step's name and its place in the user's source.
	Name         string
	Keys         Columns
	Aggregations []Aggregation
}

// Inputs returns each aggregator's input columns in turn.
func (g *Grouping) Inputs() (inputs Columns) {
	for _, a := range g.Aggregations {
		inputs = append(inputs, a.Inputs...)
	}
	return inputs
}

// Outputs returns the keys, then the results.
func (g *Grouping) Outputs() Columns {
	outputs := append(Columns{}, g.Keys...)
	for _, a := range g.Aggregations {
		outputs = append(outputs, a.Result)
	}
	return outputs
}

// Layout returns how the groups are stored.
func (g *Grouping) Layout() Layout {
	l := Layout{Keys: g.Keys.Schema()}
	for _, a := range g.Aggregations {
		l.Results = append(l.Results, len(l.State))
		l.State = append(l.State, a.Result.Field)
		for i, typ := range a.State[1:] {
			l.State = append(l.State, batch.Field{Name: fmt.Sprintf("%s#%d", a.Result.Name, i+1), Type: typ})
		}
	}
	return l
}

// Combines reports whether rows can be combined before the shuffle.
func (g *Grouping) Combines() bool {
	for _, a := range g.Aggregations {
		if _, ok := a.NewAccumulator().(ops.Merger); !ok {
			return false
		}
	}
	return true
}

// Layout says how a table's stored keys and values become rows.
type Layout struct {
	Keys  batch.Schema `json:"keys"`
	State batch.Schema `json:"state"`
	// Results has the indexes in State of the columns that users see.
	Results []int `json:"results"`
}

// Schema returns the keys, then the results.
func (l Layout) Schema() batch.Schema {
	return append(append(batch.Schema{}, l.Keys...), l.State.Select(l.Results)...)
}

// Decode turns stored entries into rows.
func (l Layout) Decode(keys, values *batch.Column) (*batch.Batch, error) {
	state, err := batch.DecodeRows(l.State, values)
	if err != nil {
		return nil, err
	}
	return l.rows(keys, state)
}

func (l Layout) rows(keys *batch.Column, state []*batch.Column) (*batch.Batch, error) {
	columns, err := batch.DecodeRows(l.Keys, keys)
	if err != nil {
		return nil, err
	}
	for _, i := range l.Results {
		columns = append(columns, state[i])
	}
	return batch.New(l.Schema(), columns, keys.Len()), nil
}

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
