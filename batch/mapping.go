package batch

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/internal/epoch"
	"github.com/galestream/gale/batch/internal/methods"
	"github.com/galestream/gale/batch/internal/tag"
)

// binding ties a column to a place in a Go value. All reflection happens while
// bindings are made. Their layout is what makes the accesses in access.go safe.
type binding struct {
	Field
	goType reflect.Type // without the pointer
	// A value of goType, or a pointer to one, lies at offset and takes size bytes.
	offset  uintptr
	size    uintptr
	pointer bool
	// asText is set if the column holds what MarshalText makes of the value.
	asText bool
}

var (
	timeType    = reflect.TypeFor[time.Time]()
	decimalType = reflect.TypeFor[Decimal]()
)

// columnType returns the type of the column that holds values of a Go type.
func columnType(t reflect.Type) (Type, bool) {
	switch t.Kind() {
	case reflect.Bool:
		return Bool, true
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return Int, true
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return Uint, true
	case reflect.Float32, reflect.Float64:
		return Float, true
	case reflect.String:
		return String, true
	case reflect.Slice:
		return Bytes, t.Elem().Kind() == reflect.Uint8
	case reflect.Struct:
		if inner, ok := tag.Wrapped(t); ok {
			t = inner
		}
		if t.ConvertibleTo(timeType) {
			return Time, true
		}
		return DecimalType(DefaultScale), t.ConvertibleTo(decimalType)
	default:
		return Type{}, false
	}
}

// bindValue binds a column to a whole Go value, if t is a column type or a pointer to one.
func bindValue(name string, t reflect.Type) (binding, bool) {
	pointer := t.Kind() == reflect.Pointer
	if pointer {
		t = t.Elem()
	}
	typ, ok := columnType(t)
	asText := tag.IsOpaque(t)
	if asText {
		typ = String
		ok = true
	}
	return binding{Field: Field{name, typ}, goType: t, size: t.Size(), pointer: pointer, asText: asText}, ok
}

func isValue(t reflect.Type) bool {
	_, ok := bindValue("", t)
	return ok
}

const valueTypes = "a bool, integer, float, string, []byte, time.Time or batch.Decimal, or a pointer to one"

// bindStruct binds a column to each field of a struct, and reports every mistake.
func bindStruct(t reflect.Type) ([]binding, error) {
	if t.Kind() != reflect.Struct || isValue(t) {
		return nil, fmt.Errorf("%v is not a struct of columns; each of its fields must be %s", t, valueTypes)
	}
	fields := tag.Fields(t)
	if len(fields) == 0 && t.NumField() > 0 {
		return nil, fmt.Errorf("%v has no field for a column; start the fields' names with a capital letter", t)
	}
	var bindings []binding
	var mistakes []error
	owners := map[string]string{}
	for _, f := range fields {
		b, err := bindField(f)
		if owner, taken := owners[f.Column]; taken && err == nil {
			err = fmt.Errorf("field %s is the column %q already; rename one with a gale tag", owner, f.Column)
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", fieldName(t, f.Name), err))
		}
		owners[f.Column] = f.Name
		bindings = append(bindings, b)
	}
	return bindings, errors.Join(mistakes...)
}

func fieldName(t reflect.Type, name string) string {
	if t.Name() == "" {
		return "field " + name
	}
	return fmt.Sprintf("field %s of %v", name, t)
}

func bindField(f tag.Field) (binding, error) {
	b, ok := bindValue(f.Column, f.Type)
	b.offset = f.Offset
	isStruct := b.goType.Kind() == reflect.Struct
	switch {
	case !ok && isStruct && f.Anonymous && b.pointer:
		return b, fmt.Errorf("an embedded pointer cannot be flattened; embed %v itself", b.goType)
	case !ok && isStruct && b.pointer:
		return b, fmt.Errorf("a pointer to a struct cannot be flattened; use %v itself, with pointers for its fields that may be null", b.goType)
	case !ok && isStruct:
		return b, errors.New(`a nested struct must be exported, have an exported field and have no tag option, or else have MarshalText and UnmarshalText; or skip it with gale:"-"`)
	case !ok:
		return b, fmt.Errorf(`a column cannot hold %v; use %s, or a type with MarshalText and UnmarshalText, or skip the field with gale:"-"`, f.Type, valueTypes)
	case !f.IsExported():
		return b, errors.New("it is not exported; start its name with a capital letter")
	}
	for _, option := range f.Options {
		if err := b.setOption(option, f); err != nil {
			return b, err
		}
	}
	return b, b.Type.Check()
}

func (b *binding) setOption(option string, f tag.Field) error {
	name, value, hasValue := strings.Cut(strings.TrimSpace(option), "=")
	rounds := name == "round" && !hasValue
	scale, err := strconv.Atoi(value)
	switch {
	case name == "unit" && b.Type != Time:
		return fmt.Errorf("only a time.Time has a unit, not %v", f.Type)
	case name == "unit" && f.InOthers() != nil:
		return fmt.Errorf("%v reads itself, so a unit would have no effect; drop it", f.InOthers().Type)
	case name == "unit":
		_, err = epoch.ParseUnit(value)
		return err
	case rounds && b.Type.Kind != KindDecimal:
		return fmt.Errorf("only a batch.Decimal can be rounded, not %v", f.Type)
	case rounds && f.InOthers() != nil:
		return fmt.Errorf("%v reads itself, so round would have no effect; drop it", f.InOthers().Type)
	case rounds:
		return nil
	case name != "scale" || err != nil:
		return fmt.Errorf("the gale tag has the option %q; the only ones are scale=N, round and unit=U", option)
	case b.Type.Kind != KindDecimal:
		return fmt.Errorf("only a batch.Decimal has a scale, not %v", f.Type)
	}
	b.Type.Scale = scale
	return nil
}

func schemaOf(bindings []binding) Schema {
	return lo.Map(bindings, func(b binding, _ int) Field { return b.Field })
}

// SchemaOf returns a column for each exported field of the struct T, or an
// error that lists every mistake in T.
//
// A column is named by the field's gale tag, else its json tag, else the field.
// The tag "-" skips a field, and embedded structs are flattened. So are nested
// ones, with dotted names such as "geo.city". Any other field is a
// bool, integer, float, string, []byte, time.Time or Decimal, a named type of
// one, or a pointer to one, which can be null. A Decimal has DefaultScale
// unless its tag states another, as in `gale:"amount,scale=2"`. With the
// option round, JSON and CSV round a finer number to it. A time's tag
// may say what formats are to make of a number, as in `gale:"day,unit=days"`; the
// units are s, ms, us, ns, days and date.
//
// A type that is none of these but has MarshalText and UnmarshalText, such as
// netip.Addr, is a string column. A struct that only embeds a time.Time or a Decimal,
// and has its own UnmarshalJSON or UnmarshalText, is a column of that.
func SchemaOf[T any]() (Schema, error) {
	bindings, err := bindStruct(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return schemaOf(bindings), nil
}

// bind takes a struct, or a column type, whose column then has the given name.
func bind(t reflect.Type, name string) ([]binding, error) {
	if b, ok := bindValue(name, t); ok {
		return []binding{b}, nil
	}
	return bindStruct(t)
}

// A type such as netip.Addr has no value that a column could hold, so a string column holds its text.

func (b *binding) writeAsText(out *Builder, at fieldPointer) error {
	var text []byte
	err := methods.Call(b.goType, "MarshalText", func() (err error) {
		text, err = at.pointerTo(b.goType).Interface().(encoding.TextMarshaler).MarshalText()
		return err
	})
	if err != nil {
		return err
	}
	return out.appendText(string(text))
}

func (f *readField) setFromText(at fieldPointer, text string) error {
	fresh := reflect.New(f.goType)
	err := methods.Call(f.goType, "UnmarshalText", func() error {
		return fresh.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	})
	switch {
	case err != nil:
		return fmt.Errorf("column %q: %w", f.source.Name, err)
	case f.pointer:
		at.pointerTo(fresh.Type()).Elem().Set(fresh)
	default:
		at.pointerTo(f.goType).Elem().Set(fresh.Elem())
	}
	return nil
}
