package ops

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/galestream/gale/batch"
)

// MinBy keeps a column's value in the row where another column, by, is smallest,
// into a column named "min_by". With the event time as by, that is the first value
// in time. Of tied rows it keeps the smallest value. Rows with a null in either are skipped.
func MinBy(name, by string) Aggregator { return pickBy("min_by", name, by, KeepsSmallest) }

// MaxBy is like [MinBy] for the largest, into a column named "max_by".
func MaxBy(name, by string) Aggregator { return pickBy("max_by", name, by, KeepsLargest) }

func pickBy(what, name, by string, kind Kind) Aggregator {
	return Aggregator{Name: what, Bind: func(in batch.Schema) (Aggregation, error) {
		value, valueErr := in.Index(name)
		order, orderErr := column(in, by, ordered...)
		if err := errors.Join(valueErr, orderErr); err != nil {
			return Aggregation{}, fmt.Errorf("%s(%s, %s): %w", what, name, by, err)
		}
		return Aggregation{
			Signature: fmt.Sprintf("%s(%s %v, %s %v)", what, name, in[value].Type, by, in[order].Type),
			Kind:      kind,
			Reads:     []int{value, order}, State: []batch.Type{in[value].Type, batch.Bytes},
			ForChanges:     extremeOfMembers(in[value], kind == KeepsLargest),
			NewAccumulator: func() Accumulator { return &byPicker{schema: in[value : value+1], largest: kind == KeepsLargest} },
		}, nil
	}}
}

// byPicker keeps, for each group, an encoded value and bytes that sort the best row first.
type byPicker struct {
	schema        batch.Schema
	largest       bool
	values, ranks [][]byte
	// pinned is the size of the columns that those point into.
	pinned int
}

func (p *byPicker) Size() int { return sizeOf(p.values) + sizeOf(p.ranks) + p.pinned }

func (p *byPicker) Init(n int) {
	p.values, p.ranks = grown(p.values, n), grown(p.ranks, n)
}

func (p *byPicker) Load(state []*batch.Column) error { return loadByMerge(p, state) }

func (p *byPicker) Add(groups []uint32, in *batch.Batch) error {
	return p.Merge(groups, []*batch.Column{in.Column(0), ranksOf(in.Column(0), in.Column(1), p.largest)})
}

// ranksOf returns bytes that sort rows by one column, and then by their value. They are null where either is.
func ranksOf(value, by *batch.Column, descending bool) *batch.Column {
	ranks := batch.NewBuilder(batch.Bytes)
	var rank []byte
	for row := range value.Len() {
		if value.IsNull(row) || by.IsNull(row) {
			ranks.AppendNull()
			continue
		}
		rank = value.AppendOrdered(by.AppendOrdered(rank[:0], row, descending), row, descending)
		ranks.AppendBytes(rank)
	}
	return ranks.Finish()
}

func (p *byPicker) Merge(groups []uint32, state []*batch.Column) error {
	values, ranks := batch.EncodeRows(state[:1], len(groups)), state[1]
	p.pinned += values.Size() + ranks.Size()
	for row, g := range groups {
		if !ranks.IsNull(row) && (p.ranks[g] == nil || bytes.Compare(ranks.Bytes(row), p.ranks[g]) < 0) {
			p.values[g], p.ranks[g] = values.Bytes(row), ranks.Bytes(row)
		}
	}
	return nil
}

func (p *byPicker) State() ([]*batch.Column, error) {
	values, err := batch.DecodeRows(p.schema, batch.BytesColumn(p.values))
	ranks := batch.BytesColumn(p.ranks)
	p.values, p.ranks = nil, nil
	p.pinned = 0
	return append(values, ranks), err
}
