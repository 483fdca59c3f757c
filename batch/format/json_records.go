package format

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/galestream/gale/batch"
)

// JSONRecords returns the records that [JSON] reads into the rows. A type
// that reads itself is written by encoding/json, so it may need a Marshal method.
func JSONRecords[T any](rows []T) ([]string, error) {
	f := JSON[T]().(*jsonFormat)
	if f.err != nil {
		return nil, f.err
	}
	writer, err := batch.NewWriter[T]("")
	for i := 0; i < len(rows) && err == nil; i++ {
		err = writer.Write(&rows[i])
	}
	if err != nil {
		return nil, err
	}
	written := writer.Finish()
	records := make([]string, len(rows))
	for row := range rows {
		var members [][]byte
		for i, field := range f.fields {
			member := append(appendString(nil, field.usualKey()), ':')
			if field.unmarshaler == nil {
				member = appendValue(member, written.Column(i), row)
			} else if member, err = field.marshal(member, reflect.ValueOf(&rows[row]).Elem()); err != nil {
				return nil, err
			}
			// The fields of a struct that reads itself all give the same member.
			if len(member) > 0 && !slices.ContainsFunc(members, func(m []byte) bool { return bytes.Equal(m, member) }) {
				members = append(members, member)
			}
		}
		records[row] = "{" + string(bytes.Join(members, []byte(","))) + "}"
	}
	return records, nil
}

// marshal appends to a key the value whose method reads the field. If that is the record itself, it returns its members.
func (f Field) marshal(key []byte, row reflect.Value) ([]byte, error) {
	value := row
	for _, i := range f.source.Index[:len(f.source.Index)-len(f.unmarshaler.Inner)] {
		value = value.Field(i)
	}
	// Unlike Addr, this also reaches an embedded struct whose type is not exported.
	text, err := json.Marshal(reflect.NewAt(value.Type(), value.Addr().UnsafePointer()).Interface())
	if len(f.unmarshaler.Keys) == 0 {
		return bytes.TrimSuffix(bytes.TrimPrefix(text, []byte("{")), []byte("}")), err
	}
	return append(key, text...), err
}
