package format

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/custom"
	"github.com/galestream/gale/batch/format/internal/jsonscan"
	"github.com/galestream/gale/batch/format/internal/lex"
	"github.com/galestream/gale/batch/format/internal/locale"
	"github.com/galestream/gale/batch/format/internal/times"
	"github.com/galestream/gale/batch/internal/epoch"
	"github.com/galestream/gale/batch/internal/exact"
	"github.com/galestream/gale/internal/zone"
)

// column converts the values of one field. A column that is not wanted has no
// builder, and makes the same checks.
type column struct {
	Field
	found *jsonscan.Value
	out   *batch.Builder
	// custom is set if the field's type reads itself.
	custom *custom.Column
	// nested is set for any other list, map or struct.
	nested  *nested
	reading *reading
	// rules is set if the field has a Zone.
	rules *zone.Rules
	// sure has the classes that need no work: they cannot be wrong and are not wanted.
	sure jsonscan.Class
	// usual has those of the others that convert has a short way for.
	usual jsonscan.Class
	// rowSize is the content per row of the last batch, as a guess for the next.
	rowSize          int
	unescaped, bytes []byte
	spans            []batch.Span
	lastTime         parsedTime
	// lacking has the rows of this batch whose records do not have the field, if it is wanted.
	lacking []int32
}

// target says where a field's values go.
type target struct {
	// path is the field's from the record.
	path string
	// out is nil if they are not wanted.
	out *batch.Builder
	// unread has the members that are not wanted, as paths of batch.Member.
	unread [][]int
}

// targetsOf gives a builder to each of a format's columns that is wanted.
func targetsOf(fields []Field, wanted []int) []target {
	targets := make([]target, len(fields))
	for i, f := range fields {
		targets[i].path = f.Path
		if slices.Contains(wanted, i) {
			targets[i].out = batch.NewBuilder(f.Type)
		}
	}
	return targets
}

// reading is what all the columns of a decoder share.
type reading struct {
	customs custom.Columns
	// values counts those in the lists and maps of the record at hand.
	values int
	// spellings has the keys that unsure fields have had, of which some are from before the record at hand.
	spellings        []batch.Spelling
	earlierSpellings int
	// inWrapper is set while the record at hand is the payload of Kafka Connect's wrapper.
	inWrapper bool
}

// begin starts on a record.
func (r *reading) begin() {
	r.values = 0
	r.earlierSpellings = len(r.spellings)
}

// takeBack forgets the record at hand.
func (r *reading) takeBack() {
	r.values = 0
	r.spellings = r.spellings[:r.earlierSpellings]
}

// count adds to the record's values, and refuses too many.
func (r *reading) count(values int) error {
	r.values += values
	if r.values > batch.MaxValues {
		return errManyValues
	}
	return nil
}

func newColumn(f Field, found *jsonscan.Value, to target, r *reading) column {
	c := column{Field: f, found: found, out: to.out, reading: r, sure: jsonscan.Null}
	if f.Zone != nil && f.Type == batch.Time {
		c.rules = zone.RulesOf(f.Zone)
	}
	switch kind := f.Type.Kind; {
	case f.unmarshaler != nil: // no value is sure to be good
		c.custom, c.sure = r.customs.New(f.unmarshaler, f.Type), 0
	case f.Type.IsNested():
		c.nested, c.sure = newNested(f, to, r), 0
	case to.out != nil:
		c.sure = 0
	case f.takesScalars():
		c.sure |= jsonscan.ASCIIString | jsonscan.AnyNumber | jsonscan.Boolean
	case kind == batch.KindString:
		c.sure |= jsonscan.ASCIIString
	case kind == batch.KindBool:
		c.sure |= jsonscan.Boolean
	case kind != batch.KindBytes && kind != batch.KindTime:
		c.sure |= jsonscan.ShortInteger
	}
	if f.unmarshaler == nil {
		c.usual = usualClasses[f.Type.Kind] &^ c.sure
	}
	return c
}

func (c *column) begin(records *batch.Records) {
	if c.out != nil {
		rows := len(records.Items)
		c.lacking = make([]int32, 0, len(c.lacking)) // the last one is the caller's
		c.out.Grow(rows, min(rows*c.rowSize, len(records.Data)))
	}
	c.truncate(0)
}

// end completes the builders inside the column, and lets go of what the records have left in it.
func (c *column) end() {
	c.unescaped, c.bytes = lex.TrimScratch(c.unescaped), lex.TrimScratch(c.bytes)
	if c.nested != nil {
		c.nested.end()
	}
}

func (c *column) finish() *batch.Column {
	c.end()
	if c.out == nil {
		return nil
	}
	done := c.out.Finish()
	if done.Len() > 0 {
		const offsetSize = 4
		c.rowSize = max(done.Size()/done.Len()-offsetSize, 0) + 1
	}
	return done
}

func finishAll(columns []column) []*batch.Column {
	done := make([]*batch.Column, len(columns))
	for i := range columns {
		done[i] = columns[i].finish()
	}
	return done
}

// takeBack drops what a bad row has added to columns that had the given rows.
func takeBack(columns []column, rows int) {
	for i := range columns {
		columns[i].truncate(rows)
	}
}

// truncate drops the values from a row on, also one that is nested and not whole.
func (c *column) truncate(rows int) {
	if c.out == nil {
		return
	}
	c.out.Truncate(rows)
	kept, _ := slices.BinarySearch(c.lacking, int32(rows))
	c.lacking = c.lacking[:kept]
	if c.nested != nil {
		c.nested.truncateInside()
	}
}

// convert checks the value found in a record, and appends it if it is wanted. A nested
// column reads its own kind of value by other means, so here that is null or wrong.
func (c *column) convert(record []byte) error {
	v := c.found
	switch v.Class & c.usual {
	case jsonscan.ASCIIString:
		c.appendASCII(record)
		return nil
	case jsonscan.ShortInteger:
		if c.convertShort(v.Short(record)) {
			return nil
		}
	case jsonscan.OtherNumber:
		if n, places, ok := v.ShortFraction(record); ok && c.appendShort(int64(n), places, false) {
			return nil
		}
	}
	return c.convertAny(record)
}

func (c *column) appendASCII(record []byte) {
	v := c.found
	c.out.AppendPrefix(record[v.Start+1:], int(v.End-v.Start-2))
}

// usualClasses has, by kind, the classes for which convert has a short way.
var usualClasses = map[batch.Kind]jsonscan.Class{
	batch.KindInt:     jsonscan.AnyNumber,
	batch.KindUint:    jsonscan.AnyNumber,
	batch.KindFloat:   jsonscan.AnyNumber,
	batch.KindDecimal: jsonscan.AnyNumber,
	batch.KindString:  jsonscan.ASCIIString,
	batch.KindTime:    jsonscan.ShortInteger,
}

func (c *column) convertAny(record []byte) error {
	v := c.found
	if c.custom != nil && v.Class != 0 {
		return c.unmarshal(record)
	}
	if v.Class == 0 || v.Class == jsonscan.Null && !c.keepsNull {
		if v.Class != jsonscan.Null && c.out != nil {
			c.lacking = append(c.lacking, int32(c.out.Len()))
		}
		c.appendNull()
		return nil
	}
	text := record[v.Start:v.End]
	if c.Type.Kind == batch.KindJSON {
		return c.convertJSON(text)
	}
	switch v.Class {
	case jsonscan.ASCIIString:
		text = text[1 : len(text)-1]
	case jsonscan.WideString, jsonscan.EscapedString:
		var err error
		if text, err = c.unquote(text); err != nil {
			return err
		}
	}
	if problem := c.convertScalar(text); problem != nil {
		return c.mismatch(record, problem)
	}
	return nil
}

// convertScalar takes the text of the value found, without quotes or escapes. Its problem needs wording by fault.
func (c *column) convertScalar(text []byte) (problem error) {
	class := c.found.Class
	if c.lacksConnectSchema() {
		text, class, problem = c.connectScalar(text)
		if problem != nil {
			return problem
		}
	}
	switch kind := c.Type.Kind; {
	case class&takes[kind] == 0 && (!c.takesScalars() || class&(jsonscan.Object|jsonscan.Array) != 0):
		problem = errWrongType
	case kind == batch.KindString:
		if c.AsKey && class == jsonscan.OtherNumber {
			c.bytes = exact.AppendCanonical(c.bytes[:0], text)
			text = c.bytes
		}
		if c.out != nil {
			c.out.AppendBytes(text)
		}
	case kind == batch.KindBool:
		if c.out != nil {
			c.out.AppendBool(text[0] == 't')
		}
	case kind == batch.KindTime:
		problem = c.convertTime(text, nil)
	case kind == batch.KindFloat:
		problem = c.convertFloat(text)
	case kind == batch.KindBytes:
		problem = c.convertBytes(text)
	default:
		problem = c.convertExact(text)
	}
	return problem
}

// takes has the classes that each kind of column may be made from.
var takes = [batch.KindStruct + 1]jsonscan.Class{
	batch.KindBool:    jsonscan.Boolean,
	batch.KindInt:     jsonscan.AnyNumber | jsonscan.AnyString,
	batch.KindUint:    jsonscan.AnyNumber | jsonscan.AnyString,
	batch.KindFloat:   jsonscan.AnyNumber | jsonscan.AnyString,
	batch.KindDecimal: jsonscan.AnyNumber | jsonscan.AnyString,
	batch.KindString:  jsonscan.AnyString,
	batch.KindBytes:   jsonscan.AnyString,
	batch.KindTime:    jsonscan.AnyNumber | jsonscan.AnyString,
}

var errWrongType = errors.New("wrong type")

func (c *column) appendNull() {
	if c.out != nil {
		c.out.AppendNull()
	}
}

// convertJSON keeps a value as it is written.
func (c *column) convertJSON(text []byte) error {
	if !utf8.Valid(text) {
		return notUTF8(text, int(c.found.Start))
	}
	if c.out != nil {
		c.out.AppendBytes(text)
	}
	return nil
}

// unquote refuses what encoding/json would turn into U+FFFD, since that could make two keys one.
func (c *column) unquote(quoted []byte) ([]byte, error) {
	content, offset := quoted[1:len(quoted)-1], int(c.found.Start)+1
	if !utf8.Valid(content) {
		return nil, notUTF8(content, offset)
	}
	if c.found.Class != jsonscan.EscapedString {
		return content, nil
	}
	var lone int
	if c.unescaped, lone = jsonscan.Unescape(c.unescaped[:0], content); lone >= 0 {
		return nil, fmt.Errorf("%s at byte %d is half of a surrogate pair, and no character", content[lone:lone+6], offset+lone+1)
	}
	return c.unescaped, nil
}

// convertShort reports whether it could take a short integer without further checks.
func (c *column) convertShort(n uint64) bool {
	switch kind := c.Type.Kind; {
	case kind == batch.KindTime:
		nanos, ok := c.shortTime(n)
		if !ok {
			return false
		}
		if c.out != nil {
			c.out.AppendInt(nanos)
		}
	case c.out == nil:
		return false
	case kind == batch.KindInt:
		c.out.AppendInt(int64(n))
	case kind == batch.KindDecimal:
		c.out.AppendDecimal(exact.Whole(n, c.Type.Scale))
	case kind == batch.KindFloat:
		c.out.AppendFloat(float64(n))
	default:
		c.out.AppendUint(n)
	}
	return true
}

// appendShort reports whether it could take up to 15 digits, of which some places follow the point, without further checks.
func (c *column) appendShort(n int64, places int, negative bool) bool {
	switch kind := c.Type.Kind; {
	case kind == batch.KindUint && negative || kind != batch.KindFloat && places > c.Type.Scale:
		return false
	case c.out == nil:
	case kind == batch.KindFloat:
		// Both operands are exact floats, so the division rounds once.
		f := float64(n) / math.Pow10(places)
		if negative {
			f = -f
		}
		c.out.AppendFloat(f)
	case kind == batch.KindUint:
		c.out.AppendUint(uint64(n))
	case kind == batch.KindInt && negative:
		c.out.AppendInt(-n)
	case kind == batch.KindInt:
		c.out.AppendInt(n)
	case negative:
		c.out.AppendDecimal(exact.Whole(uint64(n), c.Type.Scale-places).Negate())
	default:
		c.out.AppendDecimal(exact.Whole(uint64(n), c.Type.Scale-places))
	}
	return true
}

// shortTime converts a short integer, and reports whether it is a time.
func (c *column) shortTime(n uint64) (nanos int64, ok bool) {
	unit := epoch.Unit(c.TimeUnit)
	if nanos, ok := unit.Plain(n); ok {
		return nanos, true
	}
	if c.lacksConnectSchema() && c.needsUnit(n) {
		return 0, false
	}
	nanos, err := unit.Whole(int64(n))
	if err == nil && c.rules != nil {
		return batch.Nanos(times.FromNumber(nanos, unit).Instant(c.rules))
	}
	return nanos, err == nil
}

func (c *column) convertExact(text []byte) error {
	n, err := exact.ParseAt(text, c.Type.Scale)
	if err != nil {
		n, err = c.round(text, err)
	}
	if err != nil {
		return err
	}
	signed, isInt := exact.Int64(n)
	unsigned, isUint := exact.Uint64(n)
	switch kind := c.Type.Kind; {
	case kind == batch.KindInt && !isInt, kind == batch.KindUint && !isUint:
		return exact.ErrRange
	case c.out == nil:
	case kind == batch.KindInt:
		c.out.AppendInt(signed)
	case kind == batch.KindUint:
		c.out.AppendUint(unsigned)
	default:
		c.out.AppendDecimal(n)
	}
	return nil
}

// round returns a number that has no exact form at the column's scale, if the field allows that, and otherwise the cause.
func (c *column) round(text []byte, cause error) (decimal128.Num, error) {
	if c.Round {
		return exact.RoundAt(text, c.Type.Scale)
	}
	if !c.RoundFloats {
		return decimal128.Num{}, cause
	}
	if n, err := exact.Parse(text); err == nil && n.LooksLikeFloat() {
		if rounded, err := exact.RoundAt(text, c.Type.Scale); err == nil {
			return rounded, nil
		}
	}
	return decimal128.Num{}, cause
}

func (c *column) convertFloat(text []byte) error {
	f, err := parseFloat(text, c.found.Class&jsonscan.AnyString != 0)
	if err == nil && c.out != nil {
		c.out.AppendFloat(f)
	}
	return err
}

func parseFloat(text []byte, quoted bool) (float64, error) {
	if quoted {
		switch string(text) {
		case nan:
			return math.NaN(), nil
		case infinity:
			return math.Inf(1), nil
		case "-" + infinity:
			return math.Inf(-1), nil
		}
		// ParseFloat would also take Go's own spellings, such as hex.
		if _, err := exact.Parse(text); err != nil {
			return 0, err
		}
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return 0, exact.ErrRange
	}
	return f, nil
}

func (c *column) convertBytes(text []byte) (err error) {
	c.bytes, err = base64.StdEncoding.AppendDecode(c.bytes[:0], text)
	if err == nil && c.out != nil {
		c.out.AppendBytes(c.bytes)
	}
	return err
}

// parsedTime is a text, and the time that it spells.
type parsedTime struct {
	text    []byte
	written times.Written
}

// parseTime spares the parsing of a text that the last row had too, as most lines of a log do.
func (c *column) parseTime(text []byte, learnt func() locale.Locale) (times.Written, error) {
	quoted := c.found.Class&jsonscan.AnyString != 0
	repeatable := quoted && learnt == nil && len(text) > 0
	if repeatable && bytes.Equal(text, c.lastTime.text) {
		return c.lastTime.written, nil
	}
	t, err := times.Parse(text, quoted, epoch.Unit(c.TimeUnit), locale.Order(c.DateOrder), learnt)
	if repeatable && err == nil {
		c.lastTime = parsedTime{text: append(c.lastTime.text[:0], text...), written: t}
	}
	return t, err
}

func (c *column) convertTime(text []byte, learnt func() locale.Locale) error {
	t, err := c.parseTime(text, learnt)
	if err != nil {
		return err
	}
	nanos, ok := batch.Nanos(t.Instant(c.rules))
	switch {
	case t.IsZero(): // as Go programs write a time that is not set
		c.appendNull()
	case !ok:
		return exact.ErrRange
	case c.out != nil:
		c.out.AppendInt(nanos)
	}
	return nil
}
