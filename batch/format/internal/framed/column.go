package framed

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/internal/names"
	"github.com/galestream/gale/batch/internal/tag"
)

// Column is a column or something inside one, and the names of the nested fields that lead to its value.
type Column struct {
	batch.Field
	// Path starts at the record, the struct or the element that holds the column. It is empty for that value itself.
	Path []string
	// Keys is Path, with the rule by which each name matches.
	Keys names.Path
	// Inner has a struct's members, a list's element, or a map's key and value.
	Inner []Column

	// dotted is the path from the record.
	dotted string
	// options has what a tag or a caller has said of the values.
	options     format.Field
	unmarshaler *tag.Unmarshaler
	// keyType is the Go type of a map's key, if the column is one.
	keyType reflect.Type
	// fromConnect is set for a column of a change event.
	fromConnect bool
}

// The places of a map's parts in Column.Inner.
const (
	MapKey   = 0
	MapValue = 1
)

// StructColumns returns the columns that a struct's fields stand for.
func StructColumns(schema batch.Schema, fields []tag.Field) []Column {
	return lo.Map(fields, func(f tag.Field, i int) Column { return Column{}.structField(schema[i], f) })
}

// FieldColumns returns the columns that a caller has declared.
func FieldColumns(schema batch.Schema, fields []format.Field) []Column {
	return lo.Map(fields, func(f format.Field, i int) Column { return Column{}.declaredField(schema[i], f) })
}

func (c Column) structField(field batch.Field, source tag.Field) Column {
	if source.Type == nil {
		// A caller has declared a field of the record's key, which may be of any type.
		return c.inside(field, source.Keys, format.Field{Name: field.Name, AsKey: field.Type == batch.String}, nil)
	}
	options := format.Field{TimeUnit: format.TimeUnit(source.Unit()), Round: source.Rounds(), Optional: source.Type.Kind() == reflect.Pointer}
	keys := source.Keys
	if u := source.InOthers(); u != nil {
		keys = u.Keys
	}
	return c.inside(field, keys, options, &source)
}

func (c Column) declaredField(field batch.Field, options format.Field) Column {
	var keys names.Path
	if options.Path != "." {
		keys = names.Split(cmp.Or(options.Path, field.Name))
	}
	options.DateOrder = cmp.Or(options.DateOrder, c.options.DateOrder)
	options.Zone = cmp.Or(options.Zone, c.options.Zone)
	return c.inside(field, keys, options, nil)
}

// inside returns a column that c holds, with those inside it in turn. The source is nil unless it stands for a Go value.
func (c Column) inside(field batch.Field, keys names.Path, options format.Field, source *tag.Field) Column {
	in := Column{Field: field, Keys: keys, options: options}
	in.Path = lo.Map(keys, func(name names.Name, _ int) string { return name.Text })
	in.dotted = strings.Trim(c.dotted+"."+keys.String(), ".")
	var goType reflect.Type
	if source != nil && field.Type != batch.JSON {
		in.unmarshaler = source.InOthers()
		goType = source.Type
		if goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
	}
	switch field.Type.Kind {
	case batch.KindStruct:
		in.Inner = in.members(goType)
	case batch.KindList:
		in.Inner = []Column{in.element(field.Type.Elem(), goType)}
	case batch.KindMap:
		key := Column{Field: batch.Field{Type: batch.String}, dotted: in.dotted, options: format.Field{AsKey: true}}
		if goType != nil {
			key.keyType = goType.Key()
		}
		in.Inner = []Column{MapKey: key, MapValue: in.element(field.Type.Elem().Fields()[MapValue].Type, goType)}
	}
	return in
}

func (c Column) element(typ batch.Type, collection reflect.Type) Column {
	var source *tag.Field
	if collection != nil {
		source = new(tag.Of(collection.Elem()))
	}
	return c.inside(batch.Field{Type: typ}, nil, c.options, source)
}

func (c Column) members(goType reflect.Type) []Column {
	var sources []tag.Field
	if goType != nil {
		sources = tag.Members(goType)
	}
	return lo.Map(c.Type.Fields(), func(member batch.Field, i int) Column {
		switch {
		case goType != nil:
			return c.structField(member, sources[i])
		case len(c.options.Members) > 0:
			return c.declaredField(member, c.options.Members[i])
		default:
			return c.declaredField(member, format.Field{})
		}
	})
}

// member returns what a batch.Member's path leads to.
func (c *Column) member(path []int) *Column {
	for _, i := range path {
		for c.Type.Kind == batch.KindList {
			c = &c.Inner[0]
		}
		c = &c.Inner[i]
	}
	return c
}

// Wrap names the column's field in an error.
func (c *Column) Wrap(err error) error { return fmt.Errorf("field %q: %w", c.dotted, err) }

// WrapsValue reports whether the column is a struct with a member for the value itself, which then need not be a record.
func (c *Column) WrapsValue() bool {
	return c.Type.Kind == batch.KindStruct && slices.ContainsFunc(c.Inner, func(member Column) bool { return len(member.Path) == 0 })
}

// TakesAnyScalar reports whether the column gets the text of whatever value it finds.
func (c *Column) TakesAnyScalar() bool {
	return c.Type == batch.JSON || c.Type == batch.String && (c.options.AsKey || c.options.AsWritten)
}

// ofChangeEvent returns the column, and all inside it, as those of a change event.
func (c Column) ofChangeEvent() Column {
	c.fromConnect = true
	c.Inner = lo.Map(c.Inner, func(inner Column, _ int) Column { return inner.ofChangeEvent() })
	return c
}

// TakesConnectTime reports whether the column is to get a time, where only Kafka Connect's name for a type says that a number is one.
func (c *Column) TakesConnectTime() bool { return c.fromConnect && !isNumber(c.Type.Kind) }

// TakesSymbol reports whether the column is to get an enum's name rather than its number.
func (c *Column) TakesSymbol() bool {
	return c.Type == batch.String || c.Type == batch.JSON || c.unmarshaler != nil
}

// Check returns an error unless the column can take single values of a kind.
func (c *Column) Check(from batch.Kind) error {
	switch {
	case c.hasMethodFor(from), c.TakesAnyScalar():
		return nil
	case c.unmarshaler != nil && len(c.unmarshaler.Inner) > 0 && c.unmarshaler.Type.NumField() > 1:
		return fmt.Errorf("found a value of type %v, want a string for the UnmarshalText of %v", from, c.unmarshaler.Type)
	case c.Type == batch.Time && (isNumber(from) || from == batch.KindString):
		return nil
	default:
		return check(from, c.Type)
	}
}

func isNumber(k batch.Kind) bool {
	return k == batch.KindInt || k == batch.KindUint || k == batch.KindFloat || k == batch.KindDecimal
}

// hasMethodFor reports whether the column's Go type reads values of a kind itself.
func (c *Column) hasMethodFor(from batch.Kind) bool {
	switch {
	case c.unmarshaler == nil:
		return false
	case from == batch.KindString, from == batch.KindBytes && c.Type != batch.Bytes:
		return true
	default:
		return c.unmarshaler.JSON && (isNumber(from) || from == batch.KindBool)
	}
}
