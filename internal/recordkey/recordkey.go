// Package recordkey reads the value of one column from a record's key.
//
// Nothing in a key says how it was written, so its first bytes decide. That is safe
// for what Gale writes: a sink wraps every string for which [LooksEncoded] holds.
package recordkey

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Kind is the type of a key's column.
type Kind int

// The kinds of column that a key can fill.
const (
	String Kind = iota
	Bytes
	Int
)

// A Column is what a key is read for.
type Column struct {
	Name string
	Kind Kind
}

// A Builder takes the value that was read. Package batch has one.
type Builder interface {
	AppendBytes([]byte)
	AppendInt(int64)
	AppendNull()
}

// frameSize is that of a schema registry's frame: a zero, and the schema's id in four bytes.
const frameSize = 5

const jsonSpace = " \t\r\n"

// LooksEncoded reports whether a text would not be read as itself if it were a key.
func LooksEncoded(text []byte) bool {
	_, isStruct := structBody(text)
	return isBinary(text) || isObject(text) || isString(text) || isStruct
}

// isBinary holds for a key that begins with a control character other than a tab. Frames do, and so
// do small Java numbers and most Protobuf messages and Avro strings, which may well be valid UTF-8.
func isBinary(key []byte) bool { return len(key) > 0 && key[0] < ' ' && key[0] != '\t' }

// Framed reports whether a key may be in a schema registry's frame. No schema has the id 0.
func Framed(key []byte) bool {
	return len(key) > frameSize && key[0] == 0 && int32(binary.BigEndian.Uint32(key[1:])) > 0
}

// isObject also holds for an object that is damaged, but not for other text in braces, such as a GUID.
func isObject(key []byte) bool {
	rest, opens := bytes.CutPrefix(bytes.TrimLeft(key, jsonSpace), []byte("{"))
	rest = bytes.TrimLeft(rest, jsonSpace)
	return opens && len(rest) > 0 && (rest[0] == '"' || rest[0] == '}')
}

func isString(key []byte) bool {
	key = bytes.TrimLeft(key, jsonSpace)
	return len(key) > 0 && key[0] == '"' && json.Valid(key)
}

// structBody returns the fields of a key as Kafka Connect's StringConverter prints them: Struct{id=7}.
func structBody(key []byte) ([]byte, bool) {
	body, opens := bytes.CutPrefix(key, []byte("Struct{"))
	body, closes := bytes.CutSuffix(body, []byte("}"))
	return body, opens && closes
}

// Append adds a key's value for a column to a builder. After an error it has added nothing.
func Append(to Builder, column Column, key []byte) error {
	switch {
	case Framed(key) && (isObject(key[frameSize:]) || isString(key[frameSize:])) && json.Valid(key[frameSize:]):
		return appendJSON(to, column, key[frameSize:])
	case column.Kind == Bytes && isObject(key) && json.Valid(key):
		return appendJSON(to, column, key)
	case column.Kind == Bytes:
		to.AppendBytes(key)
		return nil
	case column.Kind == Int && isJavaInteger(key):
		to.AppendInt(javaInteger(key))
		return nil
	case Framed(key):
		return errors.New("it is in a schema registry's frame, which the stream's format does not read")
	case utf8.Valid(key) && (isObject(key) || isString(key)):
		return appendJSON(to, column, key)
	case isBinary(key), !utf8.Valid(key):
		return errors.New("it is not text")
	}
	if body, isStruct := structBody(key); isStruct {
		return appendStruct(to, column, string(body))
	}
	return appendText(to, column, key)
}

// isJavaInteger reports whether a key is as Java's IntegerSerializer or LongSerializer writes it.
// Printable text of that length is not: it is digits, or a mistake.
func isJavaInteger(key []byte) bool {
	unprintable := func(b byte) bool { return b < ' ' || b > '~' }
	return (len(key) == 4 || len(key) == 8) && slices.ContainsFunc(key, unprintable) && !isPaddedNumber(key)
}

// isPaddedNumber holds for digits with a line end, as a script may leave them.
func isPaddedNumber(key []byte) bool {
	_, err := strconv.ParseInt(string(bytes.TrimRight(key, "\r\n")), 10, 64)
	return err == nil
}

func javaInteger(key []byte) int64 {
	if len(key) == 4 {
		return int64(int32(binary.BigEndian.Uint32(key)))
	}
	return int64(binary.BigEndian.Uint64(key))
}

func appendText(to Builder, column Column, text []byte) error {
	if column.Kind != Int {
		to.AppendBytes(text)
		return nil
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return fmt.Errorf("%.40q is not a whole number, as column %s is", text, column.Name)
	}
	to.AppendInt(n)
	return nil
}

func appendStruct(to Builder, column Column, body string) error {
	// Values are not quoted, so where there may be several it is not known where one ends.
	name, value, _ := strings.Cut(body, "=")
	if strings.Contains(value, ",") && strings.Contains(value, "=") {
		return errors.New("it is a Struct of several fields")
	}
	if !strings.EqualFold(name, column.Name) && !strings.EqualFold(name, lastName(column.Name)) {
		return fmt.Errorf("it has no field %q", column.Name)
	}
	return appendText(to, column, []byte(value))
}

func appendJSON(to Builder, column Column, key []byte) error {
	if !json.Valid(key) {
		return errors.New("it is not valid JSON")
	}
	value := json.RawMessage(bytes.Trim(key, jsonSpace))
	wrapper := members(value)
	if len(wrapper) == 2 && wrapper["schema"] != nil && wrapper["payload"] != nil {
		value = wrapper["payload"]
	}
	if object := members(value); object != nil {
		value = find(object, column.Name)
		if value == nil {
			return fmt.Errorf("it has no field %q, only %.200q", column.Name, slices.Sorted(maps.Keys(object)))
		}
	}
	switch value[0] {
	case 'n':
		to.AppendNull()
		return nil
	case '{', '[':
		return fmt.Errorf("it has an object or an array for column %s", column.Name)
	case '"':
		return appendString(to, column, value)
	}
	// A whole number has one spelling, so it may stand for a string. 7.0 and true would match no row.
	whole := len(bytes.Trim(value, "-0123456789")) == 0
	if column.Kind == Bytes || column.Kind == String && !whole {
		return fmt.Errorf("it has no string for column %s", column.Name)
	}
	return appendText(to, column, value)
}

func appendString(to Builder, column Column, value json.RawMessage) error {
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return err
	}
	if column.Kind != Bytes {
		return appendText(to, column, []byte(text))
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return fmt.Errorf("it has no base64 for column %s: %w", column.Name, err)
	}
	to.AppendBytes(decoded)
	return nil
}

// members returns nil for anything but an object.
func members(value json.RawMessage) map[string]json.RawMessage {
	var object map[string]json.RawMessage
	if len(value) == 0 || value[0] != '{' || json.Unmarshal(value, &object) != nil {
		return nil
	}
	return object
}

// find returns a column's value, or nil. A nested column, such as after.id, may
// be there under its whole name, nested as in the record, or under its last name.
func find(object map[string]json.RawMessage, column string) json.RawMessage {
	if value := member(object, column); value != nil {
		return value
	}
	outer, inner, nested := strings.Cut(column, ".")
	if !nested {
		return nil
	}
	if within := members(member(object, outer)); within != nil {
		return find(within, inner)
	}
	return find(object, inner)
}

// member prefers the exact name, and else takes the only one that differs in case.
func member(object map[string]json.RawMessage, name string) json.RawMessage {
	if value, ok := object[name]; ok {
		return value
	}
	var found json.RawMessage
	for other, value := range object {
		if !strings.EqualFold(other, name) {
			continue
		}
		if found != nil {
			return nil
		}
		found = value
	}
	return found
}

func lastName(column string) string { return column[strings.LastIndex(column, ".")+1:] }
