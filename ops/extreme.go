package ops

import (
	"cmp"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/galestream/gale/batch"
)

// Min finds a column's smallest value, into a column named "min". It is null
// for a group with no values. Strings are ordered by their bytes, false comes
// before true, and NaN before every other float.
func Min(name string) Aggregator { return extremeOf("min", name, false) }

// Max finds a column's largest value, into a column named "max", in the order of [Min].
func Max(name string) Aggregator { return extremeOf("max", name, true) }

func extremeOf(name, columnName string, largest bool) Aggregator {
	return overColumn(name, columnName, func(in batch.Field) Aggregation {
		return Aggregation{State: []batch.Type{in.Type}, NewAccumulator: func() Accumulator {
			switch in.Type.Kind {
			case batch.KindBool:
				return newExtreme(bools, in.Type, largest, func(a, b bool) bool { return !a && b })
			case batch.KindInt, batch.KindTime:
				return newExtreme(ints, in.Type, largest, cmp.Less)
			case batch.KindUint:
				return newExtreme(uints, in.Type, largest, cmp.Less)
			case batch.KindFloat:
				return newExtreme(floats, in.Type, largest, cmp.Less)
			case batch.KindDecimal:
				return newExtreme(decimals, in.Type, largest, decimal128.Num.Less)
			default:
				return newExtreme(texts, in.Type, largest, cmp.Less)
			}
		}}
	})
}

type extreme[T any] struct {
	cells[T]
	beats func(a, b T) bool
}

func newExtreme[T any](access access[T], typ batch.Type, largest bool, less func(a, b T) bool) Accumulator {
	e := &extreme[T]{cells: cells[T]{access: access, typ: typ}, beats: less}
	if largest {
		e.beats = func(a, b T) bool { return less(b, a) }
	}
	return e
}

func (e *extreme[T]) Add(groups []uint32, in *batch.Batch) error {
	return e.Merge(groups, in.Columns())
}

func (e *extreme[T]) Merge(groups []uint32, state []*batch.Column) error {
	for row, v := range e.access.values(state[0]) {
		if g := groups[row]; !state[0].IsNull(row) && (!e.set[g] || e.beats(v, e.values[g])) {
			e.values[g], e.set[g] = v, true
		}
	}
	return nil
}
