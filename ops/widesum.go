package ops

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops/internal/wide"
)

// WideSum is [Sum] for numbers that may be very small and very large. Its column is a
// decimal of scale 18, or a wide one, and its result is a [batch.WideDecimal]. No value is
// too large for it. It goes on from the stored state of a Sum of the same column at scale 9.
func WideSum(name string) Aggregator {
	return Aggregator{Name: "sum", Bind: func(in batch.Schema) (Aggregation, error) {
		a, err := wideSumOf(name, in)
		if err != nil {
			return Aggregation{}, err
		}
		return removable(a), nil
	}}
}

func wideSumOf(name string, in batch.Schema) (Aggregation, error) {
	i, err := column(in, name)
	if err == nil && in[i].Type != batch.DecimalType(batch.MaxScale) && in[i].Type != batch.WideDecimal {
		err = fmt.Errorf("its type is %v; declare it as a decimal with scale=%d, or use Sum", in[i].Type, batch.MaxScale)
	}
	if err != nil {
		return Aggregation{}, fmt.Errorf("wide sum(%s): %w", name, err)
	}
	return Aggregation{
		Signature: signature("wide sum", name, in[i].Type),
		Continues: signature("sum", name, batch.DecimalType(9)),
		Reads:     []int{i},
		State:     []batch.Type{batch.WideDecimal},
		Forgets:   true,
		NewAccumulator: func() Accumulator {
			return &wideSum{cells[decimal256.Num]{access: wides, typ: batch.WideDecimal}}
		},
	}, nil
}

// wideSum needs no check for overflow, which would take 10^38 rows of the largest decimal.
type wideSum struct{ cells[decimal256.Num] }

func (s *wideSum) Add(groups []uint32, in *batch.Batch) error {
	return s.Merge(groups, in.Columns())
}

func (s *wideSum) Merge(groups []uint32, state []*batch.Column) error {
	c := state[0]
	for row, v := range c.Decimals() {
		sign := uint64(v.HighBits() >> 63)
		wide.Add(&s.values[groups[row]], v.LowBits(), uint64(v.HighBits()), sign, sign)
	}
	partial := c.WideDecimals()
	for row := range partial {
		v := partial[row].Array()
		wide.Add(&s.values[groups[row]], v[0], v[1], v[2], v[3])
	}
	markSet(s.set, groups, c)
	return nil
}

func (s *wideSum) Spread(from, to uint32, state []*batch.Column, row int) error {
	if state[0].IsNull(row) {
		return nil
	}
	v := state[0].WideDecimals()[row].Array()
	for g := from; g < to; g++ {
		wide.Add(&s.values[g], v[0], v[1], v[2], v[3])
		s.set[g] = true
	}
	return nil
}
