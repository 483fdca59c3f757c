package batch

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/galestream/gale/batch/internal/exact"
)

// This file fills Go values from the columns that reader.go has found for them.

// columnIn returns the field's source, given the columns of the row or the struct that it is part of.
func (f *readField) columnIn(columns []*Column) *Column {
	c := columns[f.column]
	for _, i := range f.path {
		c = c.children[i]
	}
	return c
}

// setAll sets the fields of one struct.
func setAll(fields []readField, at fieldPointer, columns []*Column, row int) error {
	for i := range fields {
		f := &fields[i]
		var err error
		if f.column == flattened {
			err = f.setFlattened(at.member(&f.binding), columns, row)
		} else {
			err = f.set(at.member(&f.binding), f.columnIn(columns), row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// setAllRuns is setAll for many structs, one field at a time. It stops at an error, and reports whether there was none.
func setAllRuns(fields []readField, to places, columns []*Column, from int) bool {
	for i := 0; i < len(fields) && to.count > 0; i++ {
		f := &fields[i]
		if f.column == flattened {
			for k := range to.count {
				if f.setFlattened(to.at(k).member(&f.binding), columns, from+k) != nil {
					return false
				}
			}
		} else if !f.setRun(to.member(&f.binding), f.columnIn(columns), from) {
			return false
		}
	}
	return true
}

// setRun is set for many values. It stops at an error, and reports whether there was none.
func (f *readField) setRun(to places, c *Column, from int) bool {
	direct := !f.pointer && !f.asText
	plain := direct && !c.HasNulls()
	switch {
	case plain && c.typ.Kind == KindString:
		for k := range to.count {
			store(to.at(k), c.Text(from+k))
		}
	case plain && c.typ.Kind == KindInt && f.Type.Kind == KindInt && f.size == 8:
		for k, v := range c.ints[from:][:to.count] {
			store(to.at(k), v)
		}
	case plain && c.typ.Kind == KindDecimal && f.Type.Kind == KindDecimal:
		for k, v := range c.decimals[from:][:to.count] {
			store(to.at(k), Decimal{v, c.typ.Scale})
		}
	case plain && c.typ.Kind == KindStruct:
		return setAllRuns(f.parts, to, c.children, from)
	case direct && c.typ.Kind == KindList && f.goType.Kind() == reflect.Slice:
		return f.setSlices(to, c, from)
	default:
		for k := range to.count {
			if f.set(to.at(k), c, from+k) != nil {
				return false
			}
		}
	}
	return true
}

func (f *readField) set(at fieldPointer, c *Column, row int) error {
	// The fields of a struct by value say for themselves what their nulls are.
	if c.IsNull(row) && (f.errNull == nil || c.typ.Kind != KindStruct) {
		return f.setNull(at)
	}
	if f.pointer {
		at = at.allocate(&f.binding)
	}
	var err error
	switch {
	case f.asText:
		err = unmarshalText(at.value(f.goType), c.Text(row))
	case c.typ.Kind == KindJSON:
		err = f.setFromJSON(at, c.Bytes(row))
	case c.typ.IsNested():
		return f.setNested(at, c, row)
	case !f.read(at, c, row):
		return f.misfit(c, row)
	}
	if err != nil {
		return fmt.Errorf("column %q: %w", f.source.Name, err)
	}
	return nil
}

func (f *readField) setNull(at fieldPointer) error {
	switch {
	case f.errNull != nil:
		return f.errNull
	case f.pointer:
		at.setNil()
	default:
		at.value(f.goType).SetZero()
	}
	return nil
}

// read reports whether the value fits.
func (f *readField) read(at fieldPointer, c *Column, row int) bool {
	switch f.source.Type.Kind {
	case KindBool:
		store(at, c.Bool(row))
	case KindString:
		store(at, c.Text(row))
	case KindBytes:
		store(at, slices.Clone(c.Bytes(row)))
	case KindTime:
		store(at, time.Unix(0, c.ints[row]).UTC())
	case KindFloat:
		return at.setFloat(f.size, c.floats[row])
	case KindInt:
		if f.Type.Kind == KindInt {
			return at.setInt(f.size, c.ints[row])
		}
		fallthrough
	case KindUint, KindDecimal:
		return f.setNumber(at, c.number(row))
	case KindWideDecimal:
		if f.Type.Kind == KindFloat {
			return at.setFloat(f.size, c.WideFloat(row))
		}
		unscaled, scale, ok := exact.Narrow(c.wides[row])
		return ok && f.setNumber(at, Decimal{unscaled, scale})
	default:
	}
	return true
}

// number returns a value of an int, uint or decimal column.
func (c *Column) number(row int) Decimal {
	switch c.typ.Kind {
	case KindInt:
		return Decimal{unscaled: decimal128.FromI64(c.ints[row])}
	case KindUint:
		return Decimal{unscaled: decimal128.FromU64(c.uints[row])}
	default:
		return Decimal{c.decimals[row], c.typ.Scale}
	}
}

func (f *readField) setNumber(at fieldPointer, d Decimal) bool {
	switch f.Type.Kind {
	case KindDecimal:
		store(at, d)
		return true
	case KindFloat:
		return at.setFloat(f.size, d.Float64())
	default:
		whole, err := exact.Shift(d.unscaled, -d.scale)
		if f.Type.Kind == KindInt {
			v, ok := exact.Int64(whole)
			return err == nil && ok && at.setInt(f.size, v)
		}
		v, ok := exact.Uint64(whole)
		return err == nil && ok && at.setUint(f.size, v)
	}
}

func (f *readField) misfit(c *Column, row int) error {
	var value any
	switch c.typ {
	case Float:
		value = c.floats[row]
	case WideDecimal:
		value = string(c.AppendDigits(nil, row))
	default:
		value = c.number(row).Trim()
	}
	return fmt.Errorf("column %q holds %v, which does not fit %v; read it into %s",
		f.source.Name, value, f.goType, goTypeNames[c.typ.Kind])
}

// setFlattened sets a struct whose fields are columns beside the others. A pointer to one is nil if they are all null.
func (f *readField) setFlattened(at fieldPointer, columns []*Column, row int) error {
	if (f.pointer || f.omitted) && allNull(f.parts, columns, row) {
		return f.setNull(at)
	}
	if f.pointer {
		at = at.allocate(&f.binding)
	}
	return setAll(f.parts, at, columns, row)
}

func allNull(fields []readField, columns []*Column, row int) bool {
	for i := range fields {
		f := &fields[i]
		if f.column == flattened && !allNull(f.parts, columns, row) || f.column != flattened && !f.columnIn(columns).IsNull(row) {
			return false
		}
	}
	return true
}

func (f *readField) setNested(at fieldPointer, c *Column, row int) error {
	if c.typ.Kind == KindStruct {
		return setAll(f.parts, at, c.children, row)
	}
	from := int(c.offsets[row])
	count := int(c.offsets[row+1]) - from
	switch f.goType.Kind() {
	case reflect.Map:
		return f.setMap(at.value(f.goType), c.Elements(), from, count)
	case reflect.Slice:
		at.setSlice(newPlaces(f.goType, count), 0, count)
	default:
		if count != f.goType.Len() {
			return fmt.Errorf("column %q holds %d elements, which do not fit %v; read it into a slice", f.source.Name, count, f.goType)
		}
	}
	elements, _ := at.elements(f.goType)
	for i := range count {
		if err := f.parts[0].set(elements.at(i), c.Elements(), from+i); err != nil {
			return err
		}
	}
	return nil
}

// setSlices is setRun for slices. They share one allocation.
func (f *readField) setSlices(to places, c *Column, from int) bool {
	offsets := c.offsets[from:][:to.count+1]
	first := offsets[0]
	elements := newPlaces(f.goType, int(offsets[to.count]-first))
	for k := range to.count {
		if c.IsNull(from + k) {
			store(to.at(k), sliceHeader{})
		} else {
			to.at(k).setSlice(elements, int(offsets[k]-first), int(offsets[k+1]-first))
		}
	}
	return f.parts[0].setRun(elements, c.Elements(), int(first))
}

// textMap makes the commonest kind of map, for which reflection would cost as much again.
func textMap(entries *Column, from, count int) map[string]string {
	keys, values := entries.Field(0), entries.Field(1)
	texts := make(map[string]string, count)
	for e := from; e < from+count; e++ {
		texts[keys.Text(e)] = values.Text(e)
	}
	return texts
}

func (f *readField) setMap(m reflect.Value, entries *Column, from, count int) error {
	if texts, ok := m.Addr().Interface().(*map[string]string); ok && entries.Field(1).typ == String && !entries.Field(1).HasNulls() {
		*texts = textMap(entries, from, count)
		return nil
	}
	m.Set(reflect.MakeMapWithSize(f.goType, count))
	key := reflect.New(f.goType.Key()).Elem()
	value := reflect.New(f.goType.Elem()).Elem()
	for e := from; e < from+count; e++ {
		if err := setKey(key, entries.Field(0).Text(e)); err != nil {
			return fmt.Errorf("column %q has a key that does not fit %v: %w", f.source.Name, key.Type(), err)
		}
		if err := f.parts[0].set(addressOf(value), entries.Field(1), e); err != nil {
			return err
		}
		m.SetMapIndex(key, value)
	}
	return nil
}
