package ops

import (
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/galestream/gale/batch"
)

// Sum adds up a column, into a column named "sum". It is null for a group with
// no values.
//
// Sums of integers and decimals are exact and never wrap: the result is a
// 128-bit decimal with the input's scale, which can be read into a
// [batch.Decimal], or into a Go integer where it fits. A decimal of 2^96 units
// of its scale or more is a dead letter, so that no few rows can fill the sum.
// A sum of floats is a float, and its rounding depends on the batching, but on a change
// stream it is the true sum, rounded once.
func Sum(name string) Aggregator {
	return overColumn("sum", name, func(in batch.Field) Aggregation { return removable(sumOf(in)) }, numeric...)
}

func sumOf(in batch.Field) Aggregation {
	if in.Type.Kind == batch.KindFloat {
		whole := &Aggregation{State: []batch.Type{batch.Float, batch.Bytes}, NewAccumulator: func() Accumulator { return new(wholeFloatSums) }}
		return Aggregation{State: []batch.Type{batch.Float}, Forgets: true, ForChanges: whole, NewAccumulator: func() Accumulator {
			return &floatSum{cells[float64]{access: floats, typ: batch.Float}}
		}}
	}
	typ := batch.DecimalType(in.Type.Scale)
	a := Aggregation{State: []batch.Type{typ}, Forgets: true, NewAccumulator: func() Accumulator {
		return &exactSum{cells[decimal128.Num]{access: decimals, typ: typ}}
	}}
	if in.Type.Kind == batch.KindDecimal {
		a.Check = tooLargeToSum
	}
	return a
}

func tooLargeToSum(in *batch.Batch) (refused []batch.Refusal) {
	field, advice := in.Schema()[0], "use a smaller one"
	if field.Type.Scale == batch.MaxScale {
		advice = "use ops.WideSum, or a smaller scale"
	}
	for row, v := range in.Column(0).Decimals() {
		if high := v.HighBits(); high >= 1<<32 || high < -1<<32 {
			cause := fmt.Errorf("%s is %v, which is too large to sum at this scale; %s", field.Name, batch.DecimalOf(v, field.Type.Scale), advice)
			refused = append(refused, batch.Refusal{Index: row, Cause: cause})
		}
	}
	return refused
}

// Both sums add a null's slot, which holds zero, rather than branch on it.

type exactSum struct{ cells[decimal128.Num] }

func (s *exactSum) Add(groups []uint32, in *batch.Batch) error {
	return s.Merge(groups, in.Columns())
}

func (s *exactSum) Merge(groups []uint32, state []*batch.Column) error {
	c := state[0]
	var signs int64 // negative once any addition has overflowed
	add := func(row int, v decimal128.Num) { signs |= addTo(&s.values[groups[row]], v) }
	for row, v := range c.Ints() {
		add(row, decimal128.New(v>>63, uint64(v)))
	}
	for row, v := range c.Uints() {
		add(row, decimal128.FromU64(v))
	}
	for row, v := range c.Decimals() {
		add(row, v)
	}
	markSet(s.set, groups, c)
	return overflow(signs)
}

func (s *exactSum) Spread(from, to uint32, state []*batch.Column, row int) error {
	var signs int64
	for g, v := from, state[0].Decimals()[row]; g < to && !state[0].IsNull(row); g++ {
		signs, s.set[g] = signs|addTo(&s.values[g], v), true
	}
	return overflow(signs)
}

// addTo returns a negative number if the addition overflowed.
func addTo(sum *decimal128.Num, v decimal128.Num) int64 {
	old := *sum
	*sum = old.Add(v)
	return (old.HighBits() ^ sum.HighBits()) & (v.HighBits() ^ sum.HighBits())
}

func overflow(signs int64) error {
	if signs < 0 {
		return errors.New("a sum has passed 128 bits")
	}
	return nil
}

type floatSum struct{ cells[float64] }

func (s *floatSum) Add(groups []uint32, in *batch.Batch) error {
	return s.Merge(groups, in.Columns())
}

func (s *floatSum) Merge(groups []uint32, state []*batch.Column) error {
	for row, v := range state[0].Floats() {
		s.values[groups[row]] += v
	}
	markSet(s.set, groups, state[0])
	return nil
}

func markSet(set []bool, groups []uint32, c *batch.Column) {
	for row, g := range groups {
		if !c.IsNull(row) {
			set[g] = true
		}
	}
}
