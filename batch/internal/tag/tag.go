// Package tag reads the struct tags that batch and its formats share.
package tag

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/galestream/gale/batch/internal/epoch"
	"github.com/galestream/gale/batch/internal/methods"
	"github.com/galestream/gale/batch/internal/names"
)

// Field is a struct field that stands for a column.
type Field struct {
	// StructField has its Offset and its Index counted from the outermost struct.
	reflect.StructField
	// Column is the column's name.
	Column string
	// JSONPath is where a JSON record holds the value.
	JSONPath string
	// Keys is JSONPath, name by name.
	Keys names.Path
	// Options follow the name in the gale tag.
	Options []string
	// Omitted is set if a tag of the field, or of a struct that is flattened around it, has omitempty or omitzero.
	Omitted bool
	// From is the part of a record that a format reads the field from. Its options are not in Options.
	From Part

	// unmarshalers are outermost first.
	unmarshalers []Unmarshaler
}

// Unit returns the unit that the option unit= gives, or zero. batch.SchemaOf refuses a wrong one.
func (f Field) Unit() epoch.Unit {
	var unit epoch.Unit
	for _, option := range f.Options {
		if text, ok := strings.CutPrefix(strings.TrimSpace(option), "unit="); ok {
			unit, _ = epoch.ParseUnit(text)
		}
	}
	return unit
}

// Rounds reports whether the field has the option round.
func (f Field) Rounds() bool {
	return slices.ContainsFunc(f.Options, func(option string) bool { return strings.TrimSpace(option) == "round" })
}

// HasScale reports whether the tag states a decimal's scale.
func (f Field) HasScale() bool {
	return slices.ContainsFunc(f.Options, func(option string) bool { return strings.HasPrefix(strings.TrimSpace(option), "scale=") })
}

// Omits reports whether an option of a gale or a json tag says that the zero value is left out.
func Omits(option string) bool {
	option = strings.TrimSpace(option)
	return option == "omitempty" || option == "omitzero"
}

// Fields lists the fields of a struct in order, with those of embedded structs
// in their place, and those of nested structs under dotted names. A struct that is
// itself a value, such as time.Time, stays one field.
// Unexported fields are listed only if they have a gale tag, which is a mistake.
func Fields(t reflect.Type) []Field { return fieldsOf(t, true) }

// Members is Fields for a struct inside a list, a map or a pointer. Nested structs stay whole there,
// and the methods of t itself are not regarded: see [Of].
func Members(t reflect.Type) []Field { return fieldsInside(t, false) }

// Of describes a value that is no field, such as the element of a list.
func Of(t reflect.Type) Field {
	f := Field{StructField: reflect.StructField{Type: t}}
	f.within(unmarshalerOf(t))
	return f
}

func fieldsOf(t reflect.Type, flatten bool) []Field {
	fields := fieldsInside(t, flatten)
	whole := Unmarshaler{Set: methods.Set{JSON: methods.Own(t).JSON}, Type: t}
	for i := range fields {
		whole.Inner = fields[i].Index
		fields[i].within(whole)
	}
	return fields
}

// fieldsInside is fieldsOf without regard to the methods of t itself.
func fieldsInside(t reflect.Type, flatten bool) []Field {
	var fields []Field
	for f := range t.Fields() {
		gale, tagged := f.Tag.Lookup("gale")
		json := f.Tag.Get("json")
		if gale == "-" || json == "-" && !tagged {
			continue
		}
		parts := strings.Split(gale, ",")
		key, jsonOptions, _ := strings.Cut(json, ",")
		if json == "-" {
			key = ""
		}
		name := cmp.Or(parts[0], key)
		from, options := CutPart(slices.DeleteFunc(slices.Clone(parts[1:]), Omits))
		if f.Anonymous && f.Type.Kind() == reflect.Struct && name == "" && !isValue(f.Type) {
			for _, inner := range fieldsOf(f.Type, flatten) {
				inner.Offset += f.Offset
				inner.Index = slices.Concat(f.Index, inner.Index)
				inner.takeFrom(from, 0, true)
				fields = append(fields, inner)
			}
			continue
		}
		if !f.IsExported() && !tagged && !embedsStruct(f) {
			continue
		}
		untagged := name == ""
		name = cmp.Or(name, f.Name)
		if key == "" || strings.Contains(name, ".") {
			key = name
		}
		keys := names.Split(key)
		keys[0].AnyCase = untagged
		omitted := slices.ContainsFunc(slices.Concat(parts[1:], strings.Split(jsonOptions, ",")), Omits)
		field := Field{StructField: f, Column: name, JSONPath: key, Keys: keys, Options: options, Omitted: omitted}
		for _, leaf := range leaves(field, flatten) {
			leaf.takeFrom(from, len(keys), len(leaf.Keys) > len(keys))
			fields = append(fields, leaf)
		}
	}
	return fields
}

// leaves returns the fields inside a nested struct, or else f itself.
func leaves(f Field, flatten bool) []Field {
	var inner []Field
	_, wraps := Wrapped(f.Type)
	if flatten && f.Type.Kind() == reflect.Struct && !isValue(f.Type) && !wraps && (f.IsExported() || f.Anonymous) && len(f.Options) == 0 {
		inner = fieldsInside(f.Type, true)
	}
	whole := unmarshalerOf(f.Type)
	whole.Tag = f.Tag
	if len(inner) == 0 {
		whole.Keys = f.Keys
		f.within(whole)
		return []Field{f}
	}
	for i := range inner {
		leaf := &inner[i]
		whole.Inner = leaf.Index
		leaf.within(whole)
		for u := range leaf.unmarshalers {
			leaf.unmarshalers[u].Keys = slices.Concat(f.Keys, leaf.unmarshalers[u].Keys)
		}
		leaf.Index = slices.Concat(f.Index, leaf.Index)
		leaf.From.outside += len(f.Keys)
		leaf.Offset += f.Offset
		leaf.Omitted = leaf.Omitted || f.Omitted
		leaf.Column, leaf.JSONPath = f.Column+"."+leaf.Column, f.JSONPath+"."+leaf.JSONPath
		leaf.Keys = slices.Concat(f.Keys, leaf.Keys)
		if f.IsExported() {
			leaf.Name = f.Name + "." + leaf.Name
		}
	}
	return inner
}

// embedsStruct reports whether f may promote exported fields, whatever its own name.
func embedsStruct(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.Anonymous && t.Kind() == reflect.Struct
}
