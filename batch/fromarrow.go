package batch

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// FromArrow returns a copy of a record, which the caller may then release or
// change. Narrow numbers are widened, and timestamps become nanoseconds. A type
// that no column holds, or a string that is not UTF-8, is an error.
func FromArrow(record arrow.Record) (*Batch, error) {
	b := &Batch{rows: int(record.NumRows())}
	for i, values := range record.Columns() {
		name := record.ColumnName(i)
		if values.Len() < b.rows {
			return nil, fmt.Errorf("column %q has %d values for %d rows", name, values.Len(), b.rows)
		}
		// Arrow lets an array be longer than its record.
		values = array.NewSlice(values, 0, int64(b.rows))
		c, err := copyArray(values)
		values.Release()
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", name, err)
		}
		for row := 0; c.typ == String && row < c.n; row++ {
			if !utf8.Valid(c.Bytes(row)) {
				return nil, fmt.Errorf("column %q: row %d is not UTF-8; use a binary array", name, row)
			}
		}
		b.schema = append(b.schema, Field{name, c.typ})
		b.columns = append(b.columns, c)
	}
	return b, nil
}

func copyArray(values arrow.Array) (*Column, error) {
	c := &Column{n: values.Len()}
	for i, nulls := 0, values.NullN(); nulls > 0 && i < c.n; i++ {
		if values.IsNull(i) {
			c.markNull(i)
		}
	}
	switch a := values.(type) {
	case *array.Boolean:
		c.copyBools(a)
	case *array.Int8:
		c.typ = Int
		c.ints = widen[int64](c, a.Int8Values())
	case *array.Int16:
		c.typ = Int
		c.ints = widen[int64](c, a.Int16Values())
	case *array.Int32:
		c.typ = Int
		c.ints = widen[int64](c, a.Int32Values())
	case *array.Int64:
		c.typ = Int
		c.ints = widen[int64](c, a.Int64Values())
	case *array.Uint8:
		c.typ = Uint
		c.uints = widen[uint64](c, a.Uint8Values())
	case *array.Uint16:
		c.typ = Uint
		c.uints = widen[uint64](c, a.Uint16Values())
	case *array.Uint32:
		c.typ = Uint
		c.uints = widen[uint64](c, a.Uint32Values())
	case *array.Uint64:
		c.typ = Uint
		c.uints = widen[uint64](c, a.Uint64Values())
	case *array.Float32:
		c.typ = Float
		c.floats = widen[float64](c, a.Float32Values())
	case *array.Float64:
		c.typ = Float
		c.floats = widen[float64](c, a.Float64Values())
	case *array.Decimal128:
		c.typ = DecimalType(int(a.DataType().(*arrow.Decimal128Type).Scale))
		c.decimals = zeroNulls(c, slices.Clone(a.Values()))
	case *array.Decimal256:
		if a.DataType().(*arrow.Decimal256Type).Scale != MaxScale {
			return nil, fmt.Errorf("no column type holds Arrow's %v; give it the scale %d", a.DataType(), MaxScale)
		}
		c.typ = WideDecimal
		c.wides = zeroNulls(c, slices.Clone(a.Values()))
	case *array.Timestamp:
		return c, c.copyTimes(a)
	case *array.String:
		return copyStrings(c, String, a.Value)
	case *array.LargeString:
		return copyStrings(c, String, a.Value)
	case *array.Binary:
		return copyStrings(c, Bytes, a.Value)
	case *array.LargeBinary:
		return copyStrings(c, Bytes, a.Value)
	default:
		return nil, fmt.Errorf("no column type holds Arrow's %v; use a boolean, integer, float, "+
			"decimal128, string, binary or timestamp", values.DataType())
	}
	return c, c.typ.Check()
}

type number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

func widen[To, From number](c *Column, values []From) []To {
	wide := make([]To, len(values))
	for i, v := range values {
		wide[i] = To(v)
	}
	return zeroNulls(c, wide)
}

// zeroNulls clears the slots of nulls, where Arrow allows anything.
func zeroNulls[T any](c *Column, values []T) []T {
	var zero T
	for i := 0; c.valid != nil && i < c.n; i++ {
		if c.IsNull(i) {
			values[i] = zero
		}
	}
	return values
}

func (c *Column) copyBools(a *array.Boolean) {
	c.typ = Bool
	c.data = make([]byte, (c.n+7)/8)
	for i := range c.n {
		if !c.IsNull(i) && a.Value(i) {
			c.data[i>>3] |= 1 << (i & 7)
		}
	}
}

func (c *Column) copyTimes(a *array.Timestamp) error {
	c.typ = Time
	c.ints = widen[int64](c, a.TimestampValues())
	unit := int64(a.DataType().(*arrow.TimestampType).Unit.Multiplier())
	for i := 0; unit > 1 && i < c.n; i++ {
		if c.ints[i] > math.MaxInt64/unit || c.ints[i] < math.MinInt64/unit {
			return fmt.Errorf("row %d is outside the years 1678 to 2261", i)
		}
		c.ints[i] *= unit
	}
	return nil
}

func copyStrings[S string | []byte](c *Column, t Type, value func(int) S) (*Column, error) {
	c.typ = t
	c.offsets = make([]int32, c.n+1)
	size := 0
	for i := range c.n {
		if !c.IsNull(i) {
			size += len(value(i))
		}
		c.offsets[i+1] = int32(size)
	}
	if size > math.MaxInt32 {
		return nil, ErrTooLarge
	}
	c.data = make([]byte, size)
	for i := range c.n {
		copy(c.Bytes(i), value(i))
	}
	return c, nil
}
