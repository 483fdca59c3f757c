package ops

import (
	"cmp"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/galestream/gale/batch"
)

// Min finds a column's smallest value, into a column named "min". It is null
// for a group with no values. Strings are ordered by their bytes, false comes
// before true, and NaN before every other float.
func Min(name string) Aggregator {
	return pickOf("min", name, KeepsSmallest, rule{less: true}, ordered...)
}

// Max finds a column's largest value, into a column named "max", in the order of [Min].
func Max(name string) Aggregator {
	return pickOf("max", name, KeepsLargest, rule{greater: true}, ordered...)
}

// First keeps a column's first value that is not null, into a column named
// "first". Rows come in the order of their source partition, so it is well defined
// for a key that stays in one partition. For the first by time, use [MinBy].
func First(name string) Aggregator { return pickOf("first", name, KeepsFirst, rule{}) }

// Last keeps a column's newest value that is not null, into a column named "last". See [First].
func Last(name string) Aggregator { return pickOf("last", name, KeepsLast, rule{always: true}) }

// rule says when a value replaces the one that is kept: if it is less, if it is greater, always, or never.
type rule struct{ less, greater, always bool }

func pickOf(name, columnName string, kind Kind, r rule, kinds ...batch.Kind) Aggregator {
	return overColumn(name, columnName, func(in batch.Field) Aggregation {
		a := Aggregation{Kind: kind, State: []batch.Type{in.Type}, Forgets: !isText(in), NewAccumulator: func() Accumulator { return newPicker(in.Type, r) }}
		if r.less || r.greater {
			a.ForChanges = extremeOfMembers(in, r.greater)
		}
		return a
	}, kinds...)
}

func newPicker(typ batch.Type, r rule) Accumulator {
	switch typ.Kind {
	case batch.KindBool:
		return pickerOf(bools, typ, r, func(a, b bool) bool { return !a && b })
	case batch.KindInt, batch.KindTime:
		return pickerOf(ints, typ, r, cmp.Less)
	case batch.KindUint:
		return pickerOf(uints, typ, r, cmp.Less)
	case batch.KindFloat:
		return pickerOf(floats, typ, r, cmp.Less)
	case batch.KindDecimal:
		return pickerOf(decimals, typ, r, decimal128.Num.Less)
	case batch.KindWideDecimal:
		return pickerOf(wides, typ, r, decimal256.Num.Less)
	case batch.KindList, batch.KindMap, batch.KindStruct:
		return &nestedPicker{Sizer: pickerOf(texts, batch.Bytes, r, nil), typ: typ}
	default:
		return pickerOf(texts, typ, r, cmp.Less)
	}
}

// nestedPicker has a picker of bytes keep nested values in the row encoding.
type nestedPicker struct {
	Sizer
	typ batch.Type
}

var encodedSchema = batch.Schema{{Name: "encoded", Type: batch.Bytes}}

// encodeValues returns a column whose nulls are those of c.
func encodeValues(c *batch.Column) *batch.Column {
	encoded := batch.EncodeRows([]*batch.Column{c}, c.Len())
	values := make([][]byte, c.Len())
	for row := range values {
		if !c.IsNull(row) {
			values[row] = encoded.Bytes(row)
		}
	}
	return batch.BytesColumn(values)
}

func (p *nestedPicker) Load(state []*batch.Column) error {
	return p.Sizer.Load([]*batch.Column{encodeValues(state[0])})
}

func (p *nestedPicker) Add(groups []uint32, in *batch.Batch) error {
	return p.Sizer.Add(groups, batch.New(encodedSchema, []*batch.Column{encodeValues(in.Column(0))}, in.Len()))
}

func (p *nestedPicker) State() ([]*batch.Column, error) {
	encoded, err := p.Sizer.State()
	if err != nil {
		return nil, err
	}
	return batch.DecodeRows(batch.Schema{{Name: "value", Type: p.typ}}, encoded[0])
}

func pickerOf[T any](access access[T], typ batch.Type, r rule, less func(a, b T) bool) Sizer {
	p := picker[T]{cells: cells[T]{access: access, typ: typ}, beats: func(T, T) bool { return r.always }}
	switch {
	case r.less:
		p.beats = less
	case r.greater:
		p.beats = func(a, b T) bool { return less(b, a) }
	default:
		return &p
	}
	return &extreme[T]{p}
}

// picker keeps one of each group's values.
type picker[T any] struct {
	cells[T]
	beats func(a, b T) bool
	// pinned is the size of the columns that kept strings point into.
	pinned int
}

func (p *picker[T]) Size() int { return p.cells.Size() + p.pinned }

func (p *picker[T]) Load(state []*batch.Column) error {
	p.pin(state[0])
	return p.cells.Load(state)
}

func (p *picker[T]) State() ([]*batch.Column, error) {
	p.pinned = 0
	return p.cells.State()
}

func (p *picker[T]) pin(c *batch.Column) {
	if isText(batch.Field{Type: p.typ}) {
		p.pinned += c.Size()
	}
}

func (p *picker[T]) Add(groups []uint32, in *batch.Batch) error {
	p.offer(groups, in.Column(0))
	return nil
}

func (p *picker[T]) offer(groups []uint32, c *batch.Column) {
	p.pin(c)
	for row, v := range p.access.values(c) {
		if g := groups[row]; !c.IsNull(row) && (!p.set[g] || p.beats(v, p.values[g])) {
			p.values[g], p.set[g] = v, true
		}
	}
}

// extreme is a picker that does not depend on the order of the rows.
type extreme[T any] struct{ picker[T] }

func (e *extreme[T]) Merge(groups []uint32, state []*batch.Column) error {
	e.offer(groups, state[0])
	return nil
}
