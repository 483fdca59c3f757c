package batch

import (
	"fmt"
	"reflect"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/galestream/gale/batch/internal/exact"
)

func (b *Builder) appendValue(v reflect.Value) error {
	if !v.IsValid() {
		b.AppendNull()
		return nil
	}
	want := b.col.typ
	have, ok := columnType(v.Type())
	switch {
	case ok && have.Kind.isExact() && want.Kind.isNumber():
		return b.appendNumber(numberOf(v))
	case !ok || have != want:
		return fmt.Errorf("it has type %v and cannot hold a value of type %v; pass %s", want, v.Type(), goTypeNames[want.Kind])
	case want == Bool:
		b.AppendBool(v.Bool())
	case want == Float:
		b.AppendFloat(v.Float())
	case want == Bytes:
		b.AppendBytes(v.Bytes())
	case want == String:
		return b.appendText(v.String())
	default:
		return b.appendTime(v.Convert(timeType).Interface().(time.Time))
	}
	return nil
}

func numberOf(v reflect.Value) Decimal {
	switch {
	case v.CanInt():
		return NewDecimal(v.Int(), 0)
	case v.CanUint():
		return DecimalOf(decimal128.FromU64(v.Uint()), 0)
	default:
		return v.Convert(decimalType).Interface().(Decimal)
	}
}

func (b *Builder) appendNumber(d Decimal) error {
	want := b.col.typ
	if want.Kind == KindDecimal {
		return b.appendScaled(d)
	}
	if want == WideDecimal && d.Trim().scale <= MaxScale {
		d = d.Trim()
		b.appendWide(exact.Widen(d.unscaled, d.scale))
		return nil
	}
	whole, err := exact.Shift(d.unscaled, -d.scale)
	signed, isInt := exact.Int64(whole)
	unsigned, isUint := exact.Uint64(whole)
	switch {
	case err == nil && want == Int && isInt:
		b.AppendInt(signed)
	case err == nil && want == Uint && isUint:
		b.AppendUint(unsigned)
	case err == nil && want == Float && isInt && -1<<53 <= signed && signed <= 1<<53:
		b.AppendFloat(float64(signed))
	default:
		return fmt.Errorf("it has type %v and cannot hold %v exactly", want, d)
	}
	return nil
}
