package framed

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/registry"
)

// KeyFormat returns the format of records' keys that hold one of the columns. A key is flat,
// so a nested column goes by its last name. In Avro a key may also be the bare value.
func (f *format) KeyFormat(column int) batch.Format {
	key := f.columns[column]
	key.Path = key.Path[len(key.Path)-1:]
	key.Keys = key.Keys[len(key.Keys)-1:]
	encoding := f.encoding
	encoding.Compile = func(schema *registry.Schema, columns []Column) (Reader, error) {
		return f.encoding.Compile(asRecord(schema, key.Path[0]), columns)
	}
	return &format{
		client: f.client, encoding: encoding, schema: batch.Schema{key.Field}, columns: []Column{key},
		subjectSuffix: "-key", readers: map[*registry.Schema]Reader{},
	}
}

// asRecord puts a bare Avro type into a record of one field, whose bytes are the same.
func asRecord(schema *registry.Schema, field string) *registry.Schema {
	if schema.Type != "AVRO" || !isBare(json.RawMessage(schema.Text)) {
		return schema
	}
	record := *schema
	record.Text = fmt.Sprintf(`{"type":"record","name":"Key","fields":[{"name":%q,"type":%s}]}`, field, schema.Text)
	return &record
}

// isBare reports whether an Avro type is a string, bytes, a whole number or an enum, or a union with one.
func isBare(text json.RawMessage) bool {
	var name string
	var union []json.RawMessage
	var object struct{ Type json.RawMessage }
	switch {
	case json.Unmarshal(text, &name) == nil:
		return slices.Contains([]string{"string", "bytes", "fixed", "int", "long", "enum"}, name)
	case json.Unmarshal(text, &union) == nil:
		return slices.ContainsFunc(union, isBare)
	}
	return json.Unmarshal(text, &object) == nil && isBare(object.Type)
}
