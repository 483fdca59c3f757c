package patterns

import (
	"encoding"
	"fmt"
	"reflect"
	"time"

	"github.com/galestream/gale/core"
)

// joinKey returns a string that two tuples share exactly when a fields grouping
// takes them to be equal in the named fields.
func joinKey(in core.Tuple, fields []string) (string, error) {
	var key []byte
	for _, name := range fields {
		kind, value, err := canonical(in.Field(name))
		if err != nil {
			return "", fmt.Errorf("join on field %q from %q: %w", name, in.Source(), err)
		}
		text := fmt.Sprint(value)
		key = fmt.Appendf(key, "%s %d %s", kind, len(text), text)
	}
	return string(key), nil
}

// canonical strips from a value what must not tell keys apart: its width, its
// named type and the methods of that, its time zone, and the sign of zero.
func canonical(value any) (kind string, plain any, err error) {
	switch v := reflect.ValueOf(value); {
	case value == nil, v.Kind() == reflect.Pointer && v.IsNil():
		return "nil", nil, nil
	case v.Kind() == reflect.String:
		return "text", v.String(), nil
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return "text", string(v.Bytes()), nil
	case v.Kind() == reflect.Bool:
		return "bool", v.Bool(), nil
	case v.CanInt():
		return "integer", v.Int(), nil
	case v.CanUint():
		return "integer", v.Uint(), nil
	case v.CanFloat() && v.Float() == 0:
		return "float", 0, nil
	case v.CanFloat():
		return "float", v.Float(), nil
	}
	switch v := value.(type) {
	case time.Time:
		return "time", v.UTC(), nil
	case *time.Time:
		return "time", v.UTC(), nil
	case encoding.BinaryMarshaler:
		data, err := v.MarshalBinary()
		return "text", string(data), err
	}
	return "", nil, fmt.Errorf("a %T cannot be a key; emit a number, string or byte slice, or give the type a MarshalBinary method", value)
}
