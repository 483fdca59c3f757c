package parquet

import (
	"encoding/binary"
	"errors"
	"time"

	pq "github.com/apache/arrow/go/v17/parquet"
	pqfile "github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/galestream/gale/batch"
)

const (
	noID = -1

	decimalDigits = 38
	decimalSize   = 16
	wideDigits    = 76
	wideSize      = 32
)

var errKind = errors.New("its type is unknown")

func nodeOf(f batch.Field, unit schema.TimeUnitType) (*schema.PrimitiveNode, error) {
	var logical schema.LogicalType = schema.NoLogicalType{}
	physical, size := pq.Types.Int64, -1
	switch f.Type.Kind {
	case batch.KindBool:
		physical = pq.Types.Boolean
	case batch.KindInt:
	case batch.KindUint:
		logical = schema.NewIntLogicalType(64, false)
	case batch.KindFloat:
		physical = pq.Types.Double
	case batch.KindDecimal:
		physical, size, logical = pq.Types.FixedLenByteArray, decimalSize, schema.NewDecimalLogicalType(decimalDigits, int32(f.Type.Scale))
	case batch.KindWideDecimal:
		physical, size, logical = pq.Types.FixedLenByteArray, wideSize, schema.NewDecimalLogicalType(wideDigits, batch.MaxScale)
	case batch.KindString:
		physical, logical = pq.Types.ByteArray, schema.StringLogicalType{}
	case batch.KindBytes:
		physical = pq.Types.ByteArray
	case batch.KindTime:
		logical = schema.NewTimestampLogicalType(true, unit)
	default:
		return nil, errKind
	}
	return schema.NewPrimitiveNodeLogical(f.Name, pq.Repetitions.Optional, logical, physical, size, noID)
}

func writeColumn(chunk pqfile.ColumnChunkWriter, c *batch.Column, unit schema.TimeUnitType) error {
	if c.Len() == 0 {
		return nil
	}
	switch w := chunk.(type) {
	case *pqfile.BooleanColumnChunkWriter:
		return write(w.WriteBatch, c, c.Bool)
	case *pqfile.Int64ColumnChunkWriter:
		if c.Type() == batch.Time && unit == schema.TimeUnitMicros {
			return write(w.WriteBatch, c, func(row int) int64 { return time.Unix(0, c.Ints()[row]).UnixMicro() })
		}
		if c.Type() == batch.Uint {
			return write(w.WriteBatch, c, func(row int) int64 { return int64(c.Uints()[row]) })
		}
		return write(w.WriteBatch, c, func(row int) int64 { return c.Ints()[row] })
	case *pqfile.Float64ColumnChunkWriter:
		return write(w.WriteBatch, c, func(row int) float64 { return c.Floats()[row] })
	case *pqfile.ByteArrayColumnChunkWriter:
		return write(w.WriteBatch, c, func(row int) pq.ByteArray {
			if value := c.Bytes(row); value != nil {
				return value
			}
			// Arrow leaves nil out of the column's minimum, and a reader that trusted it would skip rows.
			return pq.ByteArray{}
		})
	case *pqfile.FixedLenByteArrayColumnChunkWriter:
		if c.Type() == batch.WideDecimal {
			return write(w.WriteBatch, c, func(row int) pq.FixedLenByteArray {
				value := make([]byte, wideSize)
				for i, word := range c.WideDecimals()[row].Array() {
					binary.BigEndian.PutUint64(value[wideSize-8*(i+1):], word)
				}
				return value
			})
		}
		all := make([]byte, 0, decimalSize*c.Len())
		return write(w.WriteBatch, c, func(row int) pq.FixedLenByteArray {
			n := c.Decimals()[row]
			all = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(all, uint64(n.HighBits())), n.LowBits())
			return all[len(all)-decimalSize:]
		})
	}
	return errKind
}

// write passes on the values that are not null, and for each row a level that says whether it has one.
func write[T any](to func(values []T, defined, repeated []int16) (int64, error), c *batch.Column, value func(row int) T) error {
	values, defined := make([]T, 0, c.Len()), make([]int16, c.Len())
	for row := range defined {
		if !c.IsNull(row) {
			values, defined[row] = append(values, value(row)), 1
		}
	}
	_, err := to(values, defined, nil)
	return err
}
