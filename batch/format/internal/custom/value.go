package custom

import (
	"encoding"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/internal/methods"
)

// value is what a column is to hold: nil for null, or else a bool, int64, uint64, float64, Decimal, string or []byte.
type value struct{ held any }

// valueOf returns what batch.Writer would write for a field of a column's type.
func valueOf(field reflect.Value, typ batch.Type) (value, error) {
	if field.Kind() == reflect.Pointer {
		if field.IsNil() {
			return value{}, nil
		}
		field = field.Elem()
	}
	switch typ.Kind {
	case batch.KindBool:
		return value{field.Bool()}, nil
	case batch.KindInt:
		return value{field.Int()}, nil
	case batch.KindUint:
		return value{field.Uint()}, nil
	case batch.KindFloat:
		return value{field.Float()}, nil
	case batch.KindBytes:
		return value{field.Bytes()}, nil
	case batch.KindTime:
		return timeValue(unwrap[time.Time](field))
	case batch.KindString:
		return textValue(field)
	default:
		d, err := unwrap[batch.Decimal](field).Rescale(typ.Scale)
		return value{d}, err
	}
}

// unwrap takes a named type of T, or a struct that embeds one.
func unwrap[T any](field reflect.Value) T {
	if !field.CanConvert(reflect.TypeFor[T]()) {
		field = field.Field(0)
	}
	return field.Convert(reflect.TypeFor[T]()).Interface().(T)
}

func timeValue(t time.Time) (value, error) {
	if t.IsZero() {
		return value{}, nil
	}
	nanos, ok := batch.Nanos(t)
	if !ok {
		return value{}, fmt.Errorf("%s is outside the years 1678 to 2261", t.Format(time.RFC3339))
	}
	return value{nanos}, nil
}

func textValue(field reflect.Value) (value, error) {
	text := field.String()
	if field.Kind() != reflect.String {
		err := methods.Call(field.Type(), "MarshalText", func() error {
			written, err := field.Addr().Interface().(encoding.TextMarshaler).MarshalText()
			text = string(written)
			return err
		})
		if err != nil {
			return value{}, err
		}
	}
	if !utf8.ValidString(text) {
		return value{}, fmt.Errorf("%.60q is not UTF-8", text)
	}
	return value{text}, nil
}

func (v value) appendTo(out *batch.Builder) {
	switch held := v.held.(type) {
	case bool:
		out.AppendBool(held)
	case int64:
		out.AppendInt(held)
	case uint64:
		out.AppendUint(held)
	case float64:
		out.AppendFloat(held)
	case batch.Decimal:
		out.AppendDecimal(held.Unscaled())
	case string:
		out.AppendString(held)
	case []byte:
		out.AppendBytes(held)
	default:
		out.AppendNull()
	}
}
