package format

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/envelope"
	"github.com/galestream/gale/batch/format/internal/locale"
	"github.com/galestream/gale/batch/internal/names"
	"github.com/galestream/gale/batch/internal/tag"
)

// Field declares one column of a JSON or CSV format.
type Field struct {
	// Name is the column's name.
	Name string
	// Path is the key to read; by default, Name. Dots reach into nested objects,
	// and also match keys that have dots in them. Fields may share a path.
	// A number also names an element of an array, from 0, as in "a.2".
	// In CSV it is the name in the header.
	Path string
	// Type may be nested. The options below are then for the elements of its lists and the values of its maps.
	Type batch.Type
	// Members makes the field a list of structs with these fields, and stands in for Type. Their paths
	// start at an element, and "." is the element itself. They have the list's DateOrder and Zone by default.
	Members []Field
	// From, if set, is the part of the record to read in place of its value, as a tag names it: key, header=NAME,
	// headers, time, topic, partition or offset. Path then picks the member of a key that is an object.
	From string
	// Optional says that records are expected to lack the field. Otherwise a new job stops
	// if the field is a key or is aggregated or exploded, and its first rows all lack it.
	Optional bool
	// AsWritten lets a string field take a number or a boolean, as the record spells it.
	AsWritten bool
	// AsKey is AsWritten, but equal JSON numbers get one spelling: 200.0 and 2e2 are 200.
	AsKey bool
	// Round lets a decimal field take a number with more places than its scale, and
	// rounds it, halves away from zero.
	Round bool
	// RoundFloats lets a decimal field take what a binary float prints, such as
	// 54.900000000000006. A number with 15 to 17 significant digits and more places
	// than the scale is rounded to it, halves away from zero. No other number is.
	RoundFloats bool
	// DateOrder and, in CSV, DecimalMark settle the values that can be read in two ways.
	DateOrder   DateOrder
	DecimalMark DecimalMark
	// TimeUnit says what a number counts in a time field. Without it, a number must
	// be seconds, milliseconds, microseconds or nanoseconds of a time from 2001 on.
	TimeUnit TimeUnit
	// Zone is that of the times which name none, as for the option [Zone]. By default it is UTC.
	Zone *time.Location

	// source is the struct field that this one was made from, if any.
	source *tag.Field
	// fromConnect is set for a field of a change event. inEnvelope, if set, has its keys from the event's start.
	fromConnect bool
	inEnvelope  names.Path
	decimals    envelope.Decimals
	// anyCase is set in a stream from stored format 1; see names.Path.InAnyCase.
	anyCase bool
	// unmarshaler is the value whose method reads the field, if any.
	unmarshaler *tag.Unmarshaler
	// neverNull makes an empty cell an empty string.
	neverNull bool
	// keepsNull makes a JSON null the text "null", as encoding/json does for a json.RawMessage.
	keepsNull bool
}

// takesScalars reports whether a string field also takes numbers and booleans.
func (f Field) takesScalars() bool { return f.AsWritten || f.AsKey }

// fieldsOf returns a field for each column that batch.SchemaOf finds in the struct T.
func fieldsOf[T any]() ([]Field, error) {
	schema, err := batch.SchemaOf[T]()
	if err != nil {
		return nil, err
	}
	return lo.Map(tag.Fields(reflect.TypeFor[T]()), func(f tag.Field, i int) Field { return fieldOf(f, schema[i].Type) }), nil
}

func fieldOf(f tag.Field, typ batch.Type) Field {
	return Field{
		Name: f.Column, Path: f.JSONPath, Type: typ, TimeUnit: TimeUnit(f.Unit()),
		Optional: f.Type.Kind() == reflect.Pointer, Round: f.Rounds(), source: &f,
	}
}

// withDefaults fills in the paths and the types that a caller may leave out.
func withDefaults(fields []Field) []Field {
	return lo.Map(fields, func(f Field, _ int) Field {
		f.Path = cmp.Or(f.Path, f.Name)
		if len(f.Members) > 0 {
			f.Members = withDefaults(f.Members)
			f.Type = cmp.Or(f.Type, batch.ListOf(batch.StructOf(schemaOf(f.Members))))
		}
		return f
	})
}

// goType returns that of a field which was made from a struct's, without its pointer.
func (f Field) goType() reflect.Type {
	if f.source.Type.Kind() == reflect.Pointer {
		return f.source.Type.Elem()
	}
	return f.source.Type
}

// element returns the field for a list's elements or a map's values.
func (f Field) element() Field {
	element := f
	element.Type = elementType(f.Type)
	element.unmarshaler = nil
	element.inEnvelope = nil
	if f.source != nil {
		element.source = new(tag.Of(f.goType().Elem()))
		element.readBy(element.source.InJSON())
	}
	return element
}

func elementType(t batch.Type) batch.Type {
	if t.Kind == batch.KindMap {
		return t.Elem().Fields()[1].Type
	}
	return t.Elem()
}

// members returns the fields of a struct.
func (f Field) members() []Field {
	members := slices.Clone(f.Members)
	types := f.Type.Fields()
	switch {
	case f.source != nil:
		for i, source := range tag.Members(f.goType()) {
			members = append(members, fieldOf(source, types[i].Type))
			members[i].readBy(source.InJSON())
		}
	case len(members) == 0:
		members = lo.Map(types, func(m batch.Field, _ int) Field { return Field{Name: m.Name, Path: m.Name, Type: m.Type} })
	}
	for i := range members {
		members[i].fromConnect = f.fromConnect
		members[i].decimals = f.decimals
	}
	for i := range members {
		members[i].DateOrder = cmp.Or(members[i].DateOrder, f.DateOrder)
		members[i].Zone = cmp.Or(members[i].Zone, f.Zone)
	}
	return members
}

// itself is the path of the value from which paths start.
const itself = "."

// joinPaths leaves out a path that stands for the value itself.
func joinPaths(outer, inner string) string {
	switch {
	case inner == "" || inner == itself:
		return outer
	case outer == "" || outer == itself:
		return inner
	case inner[0] == '[':
		return outer + inner
	default:
		return outer + "." + inner
	}
}

// keys returns the field's path, name by name.
func (f Field) keys() names.Path {
	if f.inEnvelope != nil {
		return f.inEnvelope
	}
	keys := names.Split(f.Path)
	switch {
	case f.Path == itself:
		return nil
	case f.unmarshaler != nil && f.unmarshaler.Keys.String() == f.Path:
		keys = f.unmarshaler.Keys
	case f.source != nil && f.source.JSONPath == f.Path:
		keys = f.source.Keys
	}
	if f.anyCase {
		return keys.InAnyCase()
	}
	return keys
}

func schemaOf(fields []Field) batch.Schema {
	return lo.Map(fields, func(f Field, _ int) batch.Field { return batch.Field{Name: f.Name, Type: f.Type} })
}

func checkFields(format string, fields []Field) error {
	var mistakes []error
	for i, field := range fields {
		if err := field.check(fields[:i]); err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s field %q: %w", format, field.Name, err))
		}
	}
	return errors.Join(mistakes...)
}

func (f Field) check(earlier []Field) error {
	leaf := f.Type
	for leaf.IsNested() && leaf.Kind != batch.KindStruct {
		leaf = elementType(leaf)
	}
	switch {
	case f.Name == "":
		return errors.New("it needs a name")
	case slices.ContainsFunc(earlier, func(e Field) bool { return e.Name == f.Name }):
		return errors.New("two fields have this name; rename one and set its Path")
	case f.Type == batch.Type{}:
		return errors.New("it needs a type")
	case len(f.Members) > 0 && f.Type != batch.ListOf(batch.StructOf(schemaOf(f.Members))):
		return errors.New("its Members give it a type; leave Type out")
	case holdsWideDecimals(f.Type):
		return errors.New("only sums are wide decimals; declare a decimal")
	case f.takesScalars() && leaf != batch.String:
		return fmt.Errorf("AsKey or AsWritten is for string fields, not %v", f.Type)
	case (f.Round || f.RoundFloats) && leaf.Kind != batch.KindDecimal:
		return fmt.Errorf("Round or RoundFloats is for decimal fields, not %v", f.Type) //nolint:staticcheck // it starts with a field's name
	case f.TimeUnit != 0 && leaf != batch.Time:
		return fmt.Errorf("TimeUnit is for time fields, not %v", f.Type)
	case f.Zone == time.Local:
		return errLocalZone
	case f.DateOrder > MonthFirst || f.DecimalMark != 0 && locale.Mark(f.DecimalMark).Name() == "" || f.TimeUnit > YearMonthDay:
		return errors.New("its DateOrder, DecimalMark or TimeUnit is none of this package's constants")
	default:
		return cmp.Or(checkFields("member", f.Members), f.Type.Check())
	}
}

func holdsWideDecimals(t batch.Type) bool {
	if t.IsNested() && t.Kind != batch.KindStruct {
		return holdsWideDecimals(t.Elem())
	}
	return t == batch.WideDecimal || slices.ContainsFunc(t.Fields(), func(f batch.Field) bool { return holdsWideDecimals(f.Type) })
}
