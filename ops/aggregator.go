package ops

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
)

// Aggregator computes one value for each group of rows. Aggregators skip nulls.
type Aggregator struct {
	// Name is the name of the result's column.
	Name string
	// Bind checks the aggregator against its input when the pipeline is built.
	Bind func(in batch.Schema) (Aggregation, error)
	// Filters has those that Where was given.
	Filters []Function
}

// As names the result's column. A new name keeps a table's stored state.
func (a Aggregator) As(name string) Aggregator {
	a.Name = name
	return a
}

// Where has the aggregator see only the rows that a filter keeps, as FILTER does in SQL. The other
// rows still count for the other aggregators, and make their group exist. The filter adds no columns.
func (a Aggregator) Where(filter Function) Aggregator {
	a.Filters = append(slices.Clip(a.Filters), filter)
	return a
}

// Aggregation is an Aggregator that has been checked against its input.
type Aggregation struct {
	// Signature says what is computed from what, such as "sum(amount int)". It is
	// stored with a table, and a table whose signature changed is refused.
	Signature string
	// Kind decides whether the aggregator may take a table's new values.
	Kind Kind
	// Continues, if set, is the signature of another aggregator whose stored state reads as this one's.
	Continues string
	// Reads has the indexes of the columns that the aggregator looks at.
	Reads []int
	// State has the types of the columns that hold a group. The first is the
	// result; users do not see the others.
	State []batch.Type
	// Check, if set, finds the rows that must not be added, in order. They become
	// dead letters before any aggregator has seen them.
	Check func(in *batch.Batch) []batch.Refusal
	// Forgets promises that the accumulator keeps nothing of the columns that it is given or
	// returns, and that those it returns are new. Their memory then serves later rows.
	Forgets bool
	// NewAccumulator is called once in each task.
	NewAccumulator func() Accumulator
	// ForChanges, if set, has the State, Forgets and NewAccumulator that take the place of these on
	// a change stream, for an aggregator that needs more state to be a Remover.
	ForChanges *Aggregation
}

// Kind says what an aggregator does with its rows. A pipeline goes by it to find
// the results that would depend on the size of batches. The zero value is always safe.
type Kind int

// The kinds of aggregator.
const (
	// Accumulates may give another result for every further row, as a sum does.
	Accumulates Kind = iota
	// Counts accumulates, and its result never falls.
	Counts
	// IgnoresRepeats is not changed by a value that it has had before.
	IgnoresRepeats
	// KeepsFirst and KeepsLast pick a row by its place in the input.
	KeepsFirst
	KeepsLast
	// KeepsSmallest and KeepsLargest pick a row by the last of the columns in Reads.
	KeepsSmallest
	KeepsLargest
)

// Accumulator holds the running state of many groups, numbered from 0. Its
// input has just the columns in Aggregation.Reads. An error fails the batch.
type Accumulator interface {
	// Init adds empty groups until there are n.
	Init(n int)
	// Load gives an accumulator without groups those that State once returned. A
	// row of nulls is an empty group.
	Load(state []*batch.Column) error
	// Add adds row i to group groups[i]. An accumulator that is not a Merger gets
	// each source partition's rows in order.
	Add(groups []uint32, in *batch.Batch) error
	// State returns the columns in Aggregation.State, one row for each group,
	// and leaves no groups.
	State() ([]*batch.Column, error)
}

// Merger is an Accumulator whose groups can be joined in any order. Its rows
// are combined before the shuffle, so a frequent key costs no more than a rare one.
type Merger interface {
	Accumulator
	// Merge adds row i of another accumulator's State to group groups[i].
	Merge(groups []uint32, state []*batch.Column) error
}

// Remover is an Accumulator that can follow a change stream. If it is also a Merger, rows are combined
// before the shuffle, so that it must take the removal of a row which only a later Merge brings.
type Remover interface {
	Accumulator
	// Remove undoes the adding of row i to group groups[i].
	Remove(groups []uint32, in *batch.Batch) error
}

// Spreader is a Merger with a quicker way to merge one row into a run of groups,
// which is what a sliding window does with each pane.
type Spreader interface {
	Merger
	// Spread merges a row of another accumulator's State into the groups from one up to another.
	Spread(from, to uint32, state []*batch.Column, row int) error
}

// Sizer is an Accumulator that knows how much memory it holds. Rows are combined before the
// shuffle only as far as that fits the job's budget. All of this package's accumulators are Sizers.
type Sizer interface {
	Accumulator
	// Size returns about how many bytes the groups take. It is called after
	// every few thousand rows, so it should not visit every group.
	Size() int
}

// overColumn makes an aggregator of one column, of one of the kinds.
func overColumn(name, columnName string, bind func(batch.Field) Aggregation, kinds ...batch.Kind) Aggregator {
	return Aggregator{Name: name, Bind: func(in batch.Schema) (Aggregation, error) {
		i, err := column(in, columnName, kinds...)
		if err != nil {
			return Aggregation{}, fmt.Errorf("%s(%s): %w", name, columnName, err)
		}
		a := bind(in[i])
		a.Signature, a.Reads = signature(name, columnName, in[i].Type), []int{i}
		return a, nil
	}}
}

func signature(name, columnName string, typ batch.Type) string {
	return fmt.Sprintf("%s(%s %v)", name, columnName, typ)
}
