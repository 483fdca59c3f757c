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

// Fields lists the fields of a struct in order, with those of embedded structs
// in their place, and those of nested structs under dotted names. A struct that is
// itself a value, such as time.Time, stays one field.
// Unexported fields are listed only if they have a gale tag, which is a mistake.
func Fields(t reflect.Type) []Field {
	fields := fieldsInside(t)
	whole := Unmarshaler{Set: methods.Set{JSON: methods.Own(t).JSON}, Type: t}
	for i := range fields {
		whole.Inner = fields[i].Index
		fields[i].within(whole)
	}
	return fields
}

// fieldsInside is Fields without regard to the methods of t itself.
func fieldsInside(t reflect.Type) []Field {
	var fields []Field
	for f := range t.Fields() {
		gale, tagged := f.Tag.Lookup("gale")
		json := f.Tag.Get("json")
		if gale == "-" || json == "-" && !tagged {
			continue
		}
		parts := strings.Split(gale, ",")
		key, _, _ := strings.Cut(json, ",")
		if json == "-" {
			key = ""
		}
		name := cmp.Or(parts[0], key)
		if f.Anonymous && f.Type.Kind() == reflect.Struct && name == "" && !isValue(f.Type) {
			for _, inner := range Fields(f.Type) {
				inner.Offset += f.Offset
				inner.Index = slices.Concat(f.Index, inner.Index)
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
		fields = append(fields, leaves(Field{StructField: f, Column: name, JSONPath: key, Keys: keys, Options: parts[1:]})...)
	}
	return fields
}

// leaves returns the fields inside a nested struct, or else f itself.
func leaves(f Field) []Field {
	var inner []Field
	_, wraps := Wrapped(f.Type)
	if f.Type.Kind() == reflect.Struct && !isValue(f.Type) && !wraps && (f.IsExported() || f.Anonymous) && len(f.Options) == 0 {
		inner = fieldsInside(f.Type)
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
		leaf.Offset += f.Offset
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
