package format

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/ledger"
	"github.com/galestream/gale/batch/internal/tag"
)

// MaxDepth is the deepest nesting of objects and arrays that a JSON record may have.
const MaxDepth = 1000

// Field declares one column of a JSON or CSV format.
type Field struct {
	// Name is the column's name.
	Name string
	// Path is the key to read; by default, Name. Dots reach into nested objects,
	// and also match keys that have dots in them. Fields may share a path.
	// In CSV it is the name in the header.
	Path string
	Type batch.Type
	// AsWritten lets a string field take a number or a boolean, as the record spells it.
	AsWritten bool
	// RoundFloats lets a decimal field take what a binary float prints, such as
	// 54.900000000000006. A number with 15 to 17 significant digits and more places
	// than the scale is rounded to it, halves away from zero. No other number is.
	RoundFloats bool
	// DateOrder and, in CSV, DecimalMark settle the values that can be read in two ways.
	DateOrder   DateOrder
	DecimalMark DecimalMark

	// neverNull makes an empty cell an empty string.
	neverNull bool
}

// JSONFields returns the format in which each record is one JSON object.
//
// A missing or null value is null. Keys match exactly or else ignoring case, and
// of equal matches the last wins. Numbers are exact or refused, apart from
// Field.RoundFloats. Blank records and tombstones are skipped. A record is refused
// if any part of it is not JSON or any field has a wrong value, whichever columns
// are in use.
func JSONFields(fields ...Field) batch.Format {
	return &jsonFormat{fields: lo.Map(fields, func(f Field, _ int) Field {
		f.Path = cmp.Or(f.Path, f.Name)
		return f
	})}
}

// JSON is JSONFields for the columns that batch.SchemaOf finds in the struct T.
// A nested struct, or a name with dots as in `gale:"geo.city"`, is a nested path.
// Where a field has a json tag beside a gale name without dots, the json tag is
// the key to read.
func JSON[T any](options ...Option) batch.Format {
	s := settingsOf(options)
	schema, err := batch.SchemaOf[T]()
	if err = errors.Join(err, s.checkJSON()); err != nil {
		return &jsonFormat{err: err}
	}
	return JSONFields(lo.Map(tag.Fields(reflect.TypeFor[T]()), func(f tag.Field, i int) Field {
		return Field{Name: schema[i].Name, Path: f.JSONPath, Type: schema[i].Type, DateOrder: s.order}
	})...)
}

// JSONKeys returns the key that JSON reads for each column of the struct T.
func JSONKeys[T any]() ([]string, error) {
	f := JSON[T]().(*jsonFormat)
	return lo.Map(f.fields, func(f Field, _ int) string { return f.Path }), f.err
}

type jsonFormat struct {
	fields []Field
	err    error
}

func schemaOf(fields []Field) batch.Schema {
	return lo.Map(fields, func(f Field, _ int) batch.Field { return batch.Field{Name: f.Name, Type: f.Type} })
}

func (f *jsonFormat) Schema() (batch.Schema, error) {
	if err := errors.Join(f.err, checkFields("JSON", f.fields)); err != nil {
		return nil, err
	}
	return schemaOf(f.fields), nil
}

func checkFields(format string, fields []Field) error {
	var mistakes []error
	for i, field := range fields {
		if err := field.check(fields[:i]); err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s field %q: %w", format, field.Name, err))
		}
	}
	return errors.Join(mistakes...)
}

func (f Field) check(earlier []Field) error {
	switch {
	case f.Name == "":
		return errors.New("it needs a name")
	case slices.ContainsFunc(earlier, func(e Field) bool { return e.Name == f.Name }):
		return errors.New("two fields have this name; rename one and set its Path")
	case f.Type == batch.Type{}:
		return errors.New("it needs a type")
	case f.AsWritten && f.Type != batch.String:
		return fmt.Errorf("AsWritten is for string fields, not %v", f.Type)
	case f.RoundFloats && f.Type.Kind != batch.KindDecimal:
		return fmt.Errorf("RoundFloats is for decimal fields, not %v", f.Type)
	case f.DateOrder > MonthFirst || f.DecimalMark != 0 && markNames[f.DecimalMark] == "":
		return errors.New("its DateOrder or DecimalMark is none of this package's constants")
	default:
		return f.Type.Check()
	}
}

func (f *jsonFormat) NewDecoder(columns []int) batch.Decoder {
	paths := lo.Uniq(lo.Map(f.fields, func(f Field, _ int) string { return f.Path }))
	d := &jsonDecoder{schema: schemaOf(f.fields), wanted: slices.Clone(columns), scanner: newScanner(paths)}
	d.shapes.credit, d.reach = maxCredit, maxRun
	for i, field := range f.fields {
		slot := slices.Index(paths, field.Path)
		d.slots = append(d.slots, slot)
		d.columns = append(d.columns, newColumn(field, &d.scanner.found[slot], slices.Contains(columns, i)))
	}
	return d
}

// jsonDecoder takes two steps for each record. The scanner validates it and finds
// the value at each path, and then each column converts its value. So a value
// that loses to a duplicate is never judged. Records of a shape that the scanner
// has passed before take the same two steps in runs.
type jsonDecoder struct {
	schema  batch.Schema
	wanted  []int
	scanner *scanner
	shapes  shapes
	columns []column
	// slots has each column's place in what the scanner finds.
	slots []int
	// reach is the length of the next run. What follows a bad value in a run is work
	// lost, so reach then falls to 1, and grows only by the records that are taken.
	reach  int
	ledger ledger.Ledger
}

func (d *jsonDecoder) Decode(records *batch.Records) (batch.Decoded, error) {
	d.ledger.Open(records)
	for i := range d.columns {
		d.columns[i].begin(records)
	}
	for i := 0; i < len(records.Items); {
		n := d.appendRun(records, i)
		if n == 0 {
			d.decodeOne(records, i)
			n = 1
		}
		d.shapes.earn(n)
		i += n
	}
	d.scanner.release()
	return d.ledger.Close(d.schema, finishAll(d.columns), d.wanted), nil
}

func (d *jsonDecoder) decodeOne(records *batch.Records, i int) {
	value := records.Items[i].Value
	if !d.ledger.Admit(i, value) {
		return
	}
	var cause error
	switch d.scanner.scan(records.Data, value) {
	case blank:
		return
	case tooDeep:
		cause = errTooDeep
	case notObject:
		cause = explain(records.Value(i))
	case oneObject:
		cause = d.appendRow()
	}
	if cause != nil {
		d.ledger.Refuse(i, cause)
		return
	}
	d.ledger.Accept(i)
	d.shapes.learn(d.scanner)
}

// appendRow converts the values just found: all of them or, with an error, none.
func (d *jsonDecoder) appendRow() error {
	text := d.scanner.text
	for i := range d.columns {
		c := &d.columns[i]
		if c.found.class&c.sure != 0 {
			continue
		}
		if err := c.convert(text); err != nil {
			takeBack(d.columns[:i], len(d.ledger.Accepted()))
			return fmt.Errorf("field %q: %w", c.Path, err)
		}
	}
	return nil
}
