package framed

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/custom"
	"github.com/galestream/gale/batch/internal/epoch"
	"github.com/galestream/gale/batch/internal/exact"
	"github.com/galestream/gale/batch/internal/names"
	"github.com/galestream/gale/batch/internal/tag"
)

// Column is a column, and the names of the nested fields that lead to its value.
type Column struct {
	batch.Field
	Path []string
	// Keys is Path, with the rule by which each name matches.
	Keys names.Path

	optional    bool
	unit        epoch.Unit
	unmarshaler *tag.Unmarshaler
}

func newColumn(field batch.Field, source tag.Field) Column {
	c := Column{Field: field, Keys: source.Keys, unit: source.Unit(), unmarshaler: source.InOthers()}
	c.optional = source.Type.Kind() == reflect.Pointer
	if c.unmarshaler != nil {
		c.Keys = c.unmarshaler.Keys
	}
	c.Path = lo.Map(c.Keys, func(name names.Name, _ int) string { return name.Text })
	return c
}

// TakesSymbol reports whether the column is to get an enum's name rather than its number.
func (c *Column) TakesSymbol() bool { return c.Type == batch.String || c.unmarshaler != nil }

// Check returns an error unless the column can take values of a kind.
func (c *Column) Check(from batch.Kind) error {
	switch {
	case c.hasMethodFor(from):
		return nil
	case c.unmarshaler != nil && len(c.unmarshaler.Inner) > 0 && c.unmarshaler.Type.NumField() > 1:
		return fmt.Errorf("found a value of type %v, want a string for the UnmarshalText of %v", from, c.unmarshaler.Type)
	case c.Type == batch.Time && isNumber(from):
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

// KeyParser lets a tombstone's key be read by the same method as the column that it deletes from.
func (f *format) KeyParser(column int) func(to *batch.Builder, text []byte) error {
	return custom.KeyParser(f.columns[column].unmarshaler, f.columns[column].Type)
}

// readByMethod is the kind of a value that the column's custom.Column holds.
const readByMethod batch.Kind = math.MaxUint8

// convert changes v to what the column holds. It uses own if the Go type reads itself.
func (c *Column) convert(v *Value, own *custom.Column) error {
	if v.kind == 0 {
		return nil
	}
	if c.hasMethodFor(v.kind) {
		return v.unmarshal(own)
	}
	if err := c.Check(v.kind); err != nil {
		return err
	}
	if c.Type == batch.Time && v.kind != batch.KindTime {
		return v.toTime(c.unit)
	}
	return v.convert(c.Type)
}

func (v *Value) unmarshal(own *custom.Column) error {
	written := *v
	v.kind = readByMethod
	switch {
	case written.kind != batch.KindString && written.kind != batch.KindBytes:
		return own.FromJSON(written.appendJSON(nil))
	case !utf8.Valid(written.bytes):
		return errors.New("found bytes that are not UTF-8, want a string")
	default:
		return own.FromString(written.bytes)
	}
}

func (v *Value) toTime(unit epoch.Unit) error {
	var nanos int64
	var err error
	if v.kind == batch.KindInt {
		nanos, err = unit.Whole(int64(v.number.LowBits()))
	} else {
		nanos, err = unit.Parse(v.appendJSON(nil))
	}
	if err != nil {
		return fmt.Errorf("found the number %s, %w", v.appendJSON(nil), err)
	}
	*v = Value{kind: batch.KindTime, number: decimal128.FromI64(nanos), assumed: v.assumed}
	return nil
}

// appendJSON takes a number or a boolean.
func (v *Value) appendJSON(dst []byte) []byte {
	switch v.kind {
	case batch.KindBool:
		return strconv.AppendBool(dst, v.number.LowBits() != 0)
	case batch.KindFloat:
		return strconv.AppendFloat(dst, math.Float64frombits(v.number.LowBits()), 'f', -1, 64)
	default:
		return exact.Append(dst, v.number, v.scale)
	}
}
