package sqlsink

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
)

// typeFor returns the type of a column that the sink creates.
func typeFor(t batch.Type) string {
	if t.IsNested() || t == batch.JSON {
		return "jsonb"
	}
	return map[batch.Kind]string{
		batch.KindBool: "boolean", batch.KindInt: "bigint", batch.KindUint: "numeric(20)", batch.KindFloat: "double precision",
		batch.KindDecimal: fmt.Sprintf("numeric(38, %d)", t.Scale), batch.KindString: "text", batch.KindBytes: "bytea", batch.KindTime: "timestamp with time zone",
		batch.KindWideDecimal: "numeric(76, 18)",
	}[t.Kind]
}

// binding ties one of the stream's columns to one of the table's.
type binding struct {
	column
	// from is the index of the stream's column.
	from int
	key  bool
	put  encoder
}

// An encoder appends a value that is not null, as an element of an array's literal.
// It refuses a value that the server would change in silence.
type encoder func(dst []byte, c *batch.Column, i int) ([]byte, error)

// bind finds a column for each of the stream's, and reports all that is amiss at once.
func bind(spec coordinator.SinkSpec, columns []column) ([]binding, error) {
	var errs []error
	bindings, filledBy := make([]binding, len(spec.Schema)), map[string]string{}
	for i, field := range spec.Schema {
		c, err := match(field, columns)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if other, taken := filledBy[c.Name]; taken {
			errs = append(errs, fmt.Errorf("the stream's %s and %s would both go to column %q; rename one", other, field.Name, c.Name))
		}
		key := slices.Contains(spec.Keys, i)
		filledBy[c.Name], bindings[i] = field.Name, binding{c, i, key, encoderFor(field.Type, c, key)}
		if bindings[i].put == nil {
			errs = append(errs, fmt.Errorf("column %q is %s, which cannot hold the stream's %v; make it %s", c.Name, c.Declared, field, typeFor(field.Type)))
		}
	}
	for _, c := range columns {
		if _, filled := filledBy[c.Name]; !filled && c.NotNull && !c.HasDefault {
			errs = append(errs, fmt.Errorf("column %q is NOT NULL and the stream has nothing for it; give it a default", c.Name))
		}
	}
	return bindings, coordinator.Permanent(errors.Join(errs...))
}

// match tries the name as it is, then without case, then also without underscores.
func match(field batch.Field, columns []column) (column, error) {
	bare := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	for _, fold := range []func(string) string{strings.Clone, strings.ToLower, bare} {
		switch found := lo.Filter(columns, func(c column, _ int) bool { return fold(c.Name) == fold(field.Name) }); {
		case len(found) == 1:
			return found[0], nil
		case len(found) > 1:
			return column{}, fmt.Errorf("the stream's %s could go to column %q or %q; rename it to one of them", field.Name, found[0].Name, found[1].Name)
		}
	}
	return column{}, fmt.Errorf("it has no column for the stream's %s; add %s %s, or leave it out with Project",
		field.Name, quote(strings.ToLower(field.Name)), typeFor(field.Type))
}

var textTypes = []string{"text", "character varying", "bpchar", "citext", "uuid", "json", "jsonb", "inet", "cidr"}

// encoderFor returns nil if the column cannot hold the type. A key is never
// rounded, since two keys would then share a row.
func encoderFor(t batch.Type, c column, key bool) encoder {
	scale, exact := c.scale()
	switch kind := t.Kind; {
	case c.isArray():
		return arrayEncoder(t, c)
	case (t.IsNested() || t == batch.JSON) && (c.Type == "jsonb" || c.Type == "json"), t == batch.JSON && c.Type == "text":
		return quoting(func(dst []byte, c *batch.Column, i int) ([]byte, error) { return format.AppendJSON(dst, c, i), nil })
	case kind == batch.KindBool && c.Type == "boolean":
		return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			return strconv.AppendBool(dst, c.Bool(i)), nil
		}
	case kind == batch.KindInt && exact, kind == batch.KindTime && c.Type == "bigint":
		return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			return strconv.AppendInt(dst, c.Ints()[i], 10), nil
		}
	case kind == batch.KindUint && exact:
		return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			return strconv.AppendUint(dst, c.Uints()[i], 10), nil
		}
	case kind == batch.KindDecimal && exact:
		return decimalEncoder(t.Scale, min(scale, t.Scale))
	case kind == batch.KindWideDecimal && exact:
		return wideEncoder(scale)
	case kind == batch.KindFloat && (c.Type == "double precision" || !key && (c.Type == "real" || c.Type == "numeric")):
		return putFloat
	case kind == batch.KindString && c.Type == "character varying" && c.Modifier >= 0:
		return varcharEncoder(c.Modifier - modifierHeader)
	case kind == batch.KindString && (c.Enum || slices.Contains(textTypes, c.Type)):
		return putText
	case kind == batch.KindBytes && c.Type == "bytea":
		return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			return hex.AppendEncode(append(dst, `\\x`...), c.Bytes(i)), nil
		}
	case kind == batch.KindTime && (c.Type == "timestamp with time zone" || c.Type == "timestamp without time zone"):
		return timeEncoder(lo.Ternary(c.Modifier < 0, 6, c.Modifier), key)
	}
	return nil
}

func (c column) isArray() bool { return strings.HasSuffix(c.Type, "[]") }

// arrayEncoder gives a list as the text of an array's literal. It returns nil unless the column's elements can hold the list's.
func arrayEncoder(t batch.Type, c column) encoder {
	if t.Kind != batch.KindList {
		return nil
	}
	c.Type = strings.TrimSuffix(c.Type, "[]")
	put := encoderFor(t.Elem(), c, false)
	if put == nil {
		return nil
	}
	return quoting(func(dst []byte, lists *batch.Column, i int) (_ []byte, err error) {
		dst = append(dst, '{')
		first := int(lists.Offsets()[i])
		for e := first; e < int(lists.Offsets()[i+1]) && err == nil; e++ {
			if e > first {
				dst = append(dst, ',')
			}
			dst, err = put.orNull(dst, lists.Elements(), e)
		}
		return append(dst, '}'), err
	})
}

func (put encoder) orNull(dst []byte, c *batch.Column, i int) ([]byte, error) {
	if c.IsNull(i) {
		return append(dst, "NULL"...), nil
	}
	return put(dst, c, i)
}

// quoting makes one element of whatever spell appends. Like a writer, it is for one goroutine.
func quoting(spell encoder) encoder {
	var text []byte
	return func(dst []byte, c *batch.Column, i int) (_ []byte, err error) {
		text, err = spell(text[:0], c, i)
		return appendQuoted(dst, text), err
	}
}

// modifierHeader is added to the length or precision in the modifier of a varchar or numeric.
const modifierHeader = 4

// scale returns how many digits the column keeps after the point, and whether it keeps all before it.
func (c column) scale() (digits int, exact bool) {
	switch {
	case c.Type != "numeric":
		return 0, c.Type == "smallint" || c.Type == "integer" || c.Type == "bigint"
	case c.Modifier < 0:
		return math.MaxInt, true
	}
	// The modifier ends in the scale, as 11 signed bits.
	digits = int(int16((c.Modifier-modifierHeader)<<5) >> 5)
	return digits, digits >= 0
}

func decimalEncoder(from, to int) encoder {
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		value := batch.DecimalOf(c.Decimals()[i], from)
		fitted, err := value.Rescale(to)
		if err != nil {
			return dst, fmt.Errorf("%v would be rounded", value.Trim())
		}
		return append(dst, fitted.String()...), nil
	}
}

func wideEncoder(scale int) encoder {
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		with := c.AppendDigits(dst, i)
		digits := with[len(dst):]
		if _, fraction, _ := bytes.Cut(digits, []byte(".")); len(fraction) > scale {
			return dst, fmt.Errorf("%s would be rounded", digits)
		}
		return with, nil
	}
}

// putFloat relies on the server reading NaN, +Inf and -Inf as Go writes them.
func putFloat(dst []byte, c *batch.Column, i int) ([]byte, error) {
	return strconv.AppendFloat(dst, c.Floats()[i], 'g', -1, 64), nil
}

func putText(dst []byte, c *batch.Column, i int) ([]byte, error) {
	return appendQuoted(dst, c.Bytes(i)), nil
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, b := range text {
		if b == '"' || b == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return append(dst, '"')
}

// varcharEncoder refuses a text that is too long. The server would drop the excess if that is all spaces.
func varcharEncoder(length int) encoder {
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		if text := c.Bytes(i); len(text) > length && utf8.RuneCount(text) > length {
			return dst, fmt.Errorf("%d characters are too long for type character varying(%d)", utf8.RuneCount(text), length)
		}
		return putText(dst, c, i)
	}
}

// timeEncoder cuts a time to the column's digits. The server would round, which
// can carry a time into the next day.
func timeEncoder(digits int, key bool) encoder {
	unit := time.Duration(math.Pow10(9 - digits))
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		exact := time.Unix(0, c.Ints()[i]).UTC()
		cut := exact.Truncate(unit)
		if key && !cut.Equal(exact) {
			return dst, fmt.Errorf("the key %s is finer than %v, and could replace another key's row; a bigint column keeps nanoseconds", exact.Format(time.RFC3339Nano), unit)
		}
		return cut.AppendFormat(dst, time.RFC3339Nano), nil
	}
}
