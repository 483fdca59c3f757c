package multilang

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/galestream/gale/core"
)

// A number that fits no Go type stays a json.Number, and must reach other workers too.
func init() {
	core.RegisterCodec(core.NewCodec("json.Number",
		func(n json.Number) ([]byte, error) { return []byte(n), nil },
		func(data []byte) (json.Number, error) { return json.Number(data), nil }))
}

// fromJSON gives the numbers in a decoded value their Go types, in place.
func fromJSON(v any) any {
	switch v := v.(type) {
	case json.Number:
		return fromNumber(v)
	case []any:
		for i := range v {
			v[i] = fromJSON(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = fromJSON(v[key])
		}
	}
	return v
}

func fromNumber(n json.Number) any {
	if strings.ContainsAny(string(n), ".eE") {
		if f, err := n.Float64(); err == nil {
			return f
		}
	} else if i, err := n.Int64(); err == nil {
		return i
	} else if u, err := strconv.ParseUint(string(n), 10, 64); err == nil {
		return u
	}
	return n
}

// maxDepth is encoding/json's limit too. It also stops a value that holds itself.
const maxDepth = 10_000

// toJSON returns a copy of v that encoding/json writes without changing its
// meaning. Left alone, that makes an integer of 2.0 and replaces the bytes of a
// string that are not UTF-8. Structs and types that encode themselves are
// passed as they are.
func toJSON(v any, depth int) (any, error) {
	switch v.(type) {
	case nil, json.Marshaler, encoding.TextMarshaler:
		return v, nil
	}
	if depth > maxDepth {
		return nil, errors.New("a value is nested more than 10,000 deep")
	}
	var err error
	switch r := reflect.ValueOf(v); r.Kind() {
	case reflect.Float32, reflect.Float64:
		text, err := json.Marshal(v)
		if !bytes.ContainsAny(text, ".e") {
			text = append(text, ".0"...)
		}
		return json.RawMessage(text), err
	case reflect.String:
		if !utf8.ValidString(r.String()) {
			return nil, errors.New("a string is not UTF-8; emit it as a []byte")
		}
	case reflect.Slice:
		if r.IsNil() || r.Type().Elem().Kind() == reflect.Uint8 {
			break
		}
		fallthrough
	case reflect.Array:
		list := make([]any, r.Len())
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = toJSON(r.Index(i).Interface(), depth+1)
		}
		return list, err
	case reflect.Map:
		if r.IsNil() || r.Type().Key().Kind() != reflect.String {
			break
		}
		object := make(map[string]any, r.Len())
		for it := r.MapRange(); err == nil && it.Next(); {
			key := it.Key().String()
			if _, err = toJSON(key, depth); err == nil {
				object[key], err = toJSON(it.Value().Interface(), depth+1)
			}
		}
		return object, err
	}
	return v, nil
}
