package batch

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch/internal/exact"
)

var arrowTypes = map[Kind]arrow.DataType{
	KindBool:   arrow.FixedWidthTypes.Boolean,
	KindInt:    arrow.PrimitiveTypes.Int64,
	KindUint:   arrow.PrimitiveTypes.Uint64,
	KindFloat:  arrow.PrimitiveTypes.Float64,
	KindString: arrow.BinaryTypes.String,
	KindBytes:  arrow.BinaryTypes.Binary,
	KindTime:   arrow.FixedWidthTypes.Timestamp_ns,

	KindWideDecimal: &arrow.Decimal256Type{Precision: exact.WideDigits, Scale: exact.WideScale},
}

func (t Type) arrow() arrow.DataType {
	if t.Kind == KindDecimal {
		return &arrow.Decimal128Type{Precision: exact.MaxDigits, Scale: int32(t.Scale)}
	}
	return arrowTypes[t.Kind]
}

// Arrow returns the schema as Arrow has it. Every field is nullable, and times are nanoseconds in UTC.
func (s Schema) Arrow() *arrow.Schema {
	return arrow.NewSchema(lo.Map(s, func(f Field, _ int) arrow.Field {
		return arrow.Field{Name: f.Name, Type: f.Type.arrow(), Nullable: true}
	}), nil)
}

// Arrow returns a record that shares the batch's memory, which must not be
// written to. Releasing the record is optional and does the batch no harm.
func (b *Batch) Arrow() arrow.Record {
	arrays := lo.Map(b.columns, func(c *Column, _ int) arrow.Array { return c.arrow() })
	return array.NewRecord(b.schema.Arrow(), arrays, int64(b.rows))
}

func (c *Column) arrow() arrow.Array {
	buffers := []*memory.Buffer{nil}
	nulls := 0
	if c.valid != nil {
		buffers[0], nulls = memory.NewBufferBytes(c.valid), c.n-bitutil.CountSetBits(c.valid, 0, c.n)
	}
	values := c.data
	switch c.typ.Kind {
	case KindBool:
	case KindInt, KindTime:
		values = arrow.GetBytes(c.ints)
	case KindUint:
		values = arrow.GetBytes(c.uints)
	case KindFloat:
		values = arrow.GetBytes(c.floats)
	case KindDecimal:
		values = arrow.GetBytes(c.decimals)
	case KindWideDecimal:
		values = arrow.GetBytes(c.wides)
	case KindString, KindBytes:
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(c.offsets)))
	}
	buffers = append(buffers, memory.NewBufferBytes(values))
	return array.MakeFromData(array.NewData(c.typ.arrow(), c.n, buffers, nil, nulls, 0))
}
