package batch

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch/internal/exact"
)

// Reader copies rows into Go values. It is safe for concurrent use.
type Reader[T any] struct {
	fields []readField
}

type readField struct {
	binding
	column int
	source Field
	// errNull is made once, since a stream may have a null in every row.
	errNull error
	// zeroTime is set if a null is to be read as the zero time.Time that it was written from.
	zeroTime bool
}

// NewReader returns a reader for batches of the schema. A struct T, as SchemaOf
// describes it, takes the columns that Schema.Index finds for its fields. A T
// that is itself a column type needs a schema of one column.
//
// Int, uint and decimal columns may be read into any integer, float or Decimal.
// Every other column needs a Go type of its own kind.
func NewReader[T any](schema Schema) (*Reader[T], error) {
	t := reflect.TypeFor[T]()
	bindings, err := bind(t, lo.FirstOrEmpty(schema).Name)
	if err != nil {
		return nil, err
	}
	if isValue(t) && len(schema) != 1 {
		return nil, fmt.Errorf("%v takes one column, not the %d of %v; use a struct", t, len(schema), schema)
	}
	r := &Reader[T]{}
	var mistakes []error
	for _, b := range bindings {
		column, err := schema.Index(b.Name)
		if err != nil {
			mistakes = append(mistakes, err)
			continue
		}
		source := schema[column]
		if from, to := source.Type.Kind, b.Type.Kind; from != to && (!from.isExact() || !to.isNumber()) {
			mistakes = append(mistakes, fmt.Errorf("column %q has type %v and cannot be read into %v; use %s",
				source.Name, source.Type, b.goType, goTypeNames[from]))
		}
		errNull := fmt.Errorf("column %q is null; read it into *%v to accept nulls", source.Name, b.goType)
		r.fields = append(r.fields, readField{binding: b, column: column, source: source, errNull: errNull})
	}
	if len(mistakes) > 0 {
		return nil, errors.Join(mistakes...)
	}
	return r, nil
}

var goTypeNames = map[Kind]string{
	KindBool: "bool", KindInt: "int64", KindUint: "uint64", KindFloat: "float64",
	KindDecimal: "batch.Decimal", KindString: "string", KindBytes: "[]byte", KindTime: "time.Time",
	KindWideDecimal: "batch.Decimal, or float64 past 38 digits",
}

func (k Kind) isExact() bool {
	return k == KindInt || k == KindUint || k == KindDecimal || k == KindWideDecimal
}

func (k Kind) isNumber() bool { return k.isExact() || k == KindFloat }

// Columns returns the indexes of the schema's columns that T uses, each once, in the order of T's fields.
func (r *Reader[T]) Columns() []int {
	return lo.Uniq(lo.Map(r.fields, func(f readField, _ int) int { return f.column }))
}

// Read sets *dst from one row of b, which must have the reader's schema. A null
// that has no pointer to go to, or a number that does not fit exactly, is an
// error that names the column; *dst is then partly set.
//
// Pointers and byte slices get fresh memory. Strings are those of Column.Text. Times are in UTC.
func (r *Reader[T]) Read(b *Batch, row int, dst *T) error {
	for i := range r.fields {
		f := &r.fields[i]
		if err := f.set(fieldPointerOf(dst, &f.binding), b.columns[f.column], row); err != nil {
			return err
		}
	}
	return nil
}

// ReadRows is Read for len(dst) rows, starting at from, and takes less time for each.
// It puts each row's error, or nil, in errs, which must be as long as dst.
func (r *Reader[T]) ReadRows(b *Batch, from int, dst []T, errs []error) {
	clear(errs)
	for i := range r.fields {
		f := &r.fields[i]
		c := b.columns[f.column]
		switch plain := !f.pointer && !f.asText && !c.HasNulls(); {
		case plain && c.typ.Kind == KindString:
			for k := range dst {
				store(fieldPointerOf(&dst[k], &f.binding), c.Text(from+k))
			}
		case plain && c.typ.Kind == KindInt && f.Type.Kind == KindInt && f.size == 8:
			for k, v := range c.ints[from:][:len(dst)] {
				store(fieldPointerOf(&dst[k], &f.binding), v)
			}
		default:
			for k := range dst {
				if errs[k] != nil {
					continue
				}
				if err := f.set(fieldPointerOf(&dst[k], &f.binding), c, from+k); err != nil {
					errs[k] = err
				}
			}
		}
	}
}

func (f *readField) set(at fieldPointer, c *Column, row int) error {
	if c.IsNull(row) {
		switch {
		case f.pointer:
			at.setNil()
		case f.zeroTime:
			store(at, time.Time{})
		default:
			return f.errNull
		}
		return nil
	}
	if f.asText {
		return f.setFromText(at, c.Text(row))
	}
	if f.pointer {
		at = at.allocate(f.Type.Kind)
	}
	if !f.read(at, c, row) {
		return f.misfit(c, row)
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
