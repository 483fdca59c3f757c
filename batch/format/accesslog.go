package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/jsonscan"
	"github.com/galestream/gale/batch/format/internal/lex"
	"github.com/galestream/gale/batch/format/internal/lineage"
	"github.com/galestream/gale/batch/format/internal/times"
)

// The fields of a line, in the order of accessLogFields.
const (
	logIP = iota
	logUser
	logTime
	logMethod
	logPath
	logStatus
	logBytes
	logReferrer
	logAgent
	logFieldCount
)

var accessLogFields = [logFieldCount]Field{
	{Name: "ip", Type: batch.String}, {Name: "user", Type: batch.String}, {Name: "time", Type: batch.Time},
	{Name: "method", Type: batch.String}, {Name: "path", Type: batch.String},
	{Name: "status", Type: batch.Int}, {Name: "bytes", Type: batch.Int},
	{Name: "referrer", Type: batch.String}, {Name: "agent", Type: batch.String},
}

// AccessLog returns the format in which each record is a line of Apache's or nginx's common or combined log. Its
// columns are the strings ip and user, the time, the strings method and path, the integers status and bytes,
// and the strings referrer and agent. A dash is null. Text stays as it was logged, with any escapes.
func AccessLog() batch.Format { return AccessLogFields(accessLogFields[:]...) }

// AccessLogFields is [AccessLog] with only some of its fields, or with other types. Each is converted as a JSON string would be.
func AccessLogFields(fields ...Field) batch.Format { return withRecord(fields, newAccessLog) }

func newAccessLog(fields []Field) batch.Format {
	f := &accessLog{fields: withDefaults(fields)}
	names := lo.Map(accessLogFields[:], func(field Field, _ int) string { return field.Name })
	for _, field := range f.fields {
		place := slices.Index(names, strings.ToLower(field.Path))
		if place < 0 {
			f.err = errors.Join(f.err, fmt.Errorf("an access log has no field %q; its fields are %s", field.Path, strings.Join(names, ", ")))
		} else if !field.Type.CanBeKey() {
			f.err = errors.Join(f.err, fmt.Errorf("an access log has no lists, maps or JSON, so %q cannot be a %v", field.Path, field.Type))
		}
		f.places = append(f.places, place)
	}
	return f
}

type accessLog struct {
	fields []Field
	// places has each field's place in a line.
	places []int
	err    error
}

func (f *accessLog) Schema() (batch.Schema, error) {
	if err := errors.Join(f.err, checkFields("access log", f.fields)); err != nil {
		return nil, err
	}
	return schemaOf(f.fields), nil
}

func (f *accessLog) NewDecoder(columns []int) batch.Decoder {
	d := &accessLogDecoder{schema: schemaOf(f.fields), wanted: slices.Clone(columns), places: f.places}
	for i, to := range targetsOf(f.fields, columns) {
		d.columns = append(d.columns, newColumn(f.fields[i], &jsonscan.Value{Class: jsonscan.WideString}, to, &d.reading))
	}
	return d
}

type accessLogDecoder struct {
	schema  batch.Schema
	wanted  []int
	places  []int
	columns []column
	reading reading
	lineage lineage.Tracker
	// lastDate is the last text that isDate passed.
	lastDate []byte
}

func (d *accessLogDecoder) Decode(records *batch.Records) (batch.Decoded, error) {
	d.lineage.Open(records)
	for i := range d.columns {
		d.columns[i].begin(records)
	}
	for i, item := range records.Items {
		if !d.lineage.Admit(i, item.Value) {
			continue
		}
		text := bytes.TrimSpace(records.Value(i))
		if len(text) == 0 {
			continue
		}
		if err := d.appendRow(text); err != nil {
			takeBack(d.columns, len(d.lineage.Accepted()))
			d.lineage.Refuse(i, err)
		} else {
			d.lineage.Accept(i)
		}
	}
	return d.lineage.Close(d.schema, finishAll(d.columns), d.wanted), nil
}

// appendRow converts the fields of a line. An error needs takeBack.
func (d *accessLogDecoder) appendRow(text []byte) error {
	if !utf8.Valid(text) {
		return notUTF8(text, 0)
	}
	line, err := d.splitLine(text)
	if err != nil {
		return fmt.Errorf("this is no line of a common or combined log: %w", err)
	}
	for i, place := range d.places {
		c, value := &d.columns[i], line[place]
		if value == nil || string(value) == "-" {
			c.appendNull()
		} else if problem := c.convertScalar(value); problem != nil {
			return within(c.Path, c.fault(lex.Quote(value), problem))
		}
	}
	return nil
}

// splitLine ignores what follows the agent, where servers are often set to log more:
//
//	ip identity user [time] "method path protocol" status bytes "referrer" "agent"
func (d *accessLogDecoder) splitLine(text []byte) (line [logFieldCount][]byte, _ error) {
	if bytes.IndexByte(text, '\n') >= 0 {
		return line, errors.New("it has several lines")
	}
	who, rest, _ := bytes.Cut(text, []byte(" ["))
	ip, who, _ := bytes.Cut(who, []byte(" "))
	_, user, hasUser := bytes.Cut(who, []byte(" "))
	when, rest, hasTime := bytes.Cut(rest, []byte("] "))
	if !hasUser || !hasTime {
		return line, errors.New("it does not begin with an address, two names and a time in brackets")
	}
	if bytes.HasPrefix(user, []byte("- ")) {
		return line, errors.New("it has a further field before the time, such as the name of a virtual host")
	}
	// A client chooses its user name, so a wrong split must not pass.
	if !d.isDate(when) {
		return line, errors.New("it has no time in its brackets")
	}
	line[logIP] = ip
	line[logUser] = user
	line[logTime] = when

	request, rest, ok := cutQuoted(rest)
	if !ok {
		return line, errors.New("no request in quotes follows the time")
	}
	line[logMethod], line[logPath] = splitRequest(request)
	line[logStatus], rest, _ = bytes.Cut(rest, []byte(" "))
	line[logBytes], rest, _ = bytes.Cut(rest, []byte(" "))
	if !isLoggedNumber(line[logStatus]) || !isLoggedNumber(line[logBytes]) {
		return line, errors.New("no status and size follow the request")
	}
	if !bytes.HasPrefix(rest, []byte(`"`)) {
		return line, nil
	}
	line[logReferrer], rest, ok = cutQuoted(rest)
	if ok {
		line[logAgent], _, ok = cutQuoted(rest)
	}
	if !ok {
		return line, errors.New("no referrer and agent in quotes follow the size")
	}
	return line, nil
}

func (d *accessLogDecoder) isDate(text []byte) bool {
	if len(text) > 0 && bytes.Equal(text, d.lastDate) {
		return true
	}
	if !times.IsDate(text) {
		return false
	}
	d.lastDate = append(d.lastDate[:0], text...)
	return true
}

func isLoggedNumber(text []byte) bool {
	return string(text) == "-" || len(text) > 0 && lex.AllDigits(text)
}

// cutQuoted wants a space or nothing after the closing quote. A backslash escapes the byte after it.
func cutQuoted(text []byte) (inside, rest []byte, ok bool) {
	if len(text) == 0 || text[0] != '"' {
		return nil, nil, false
	}
	for end := 1; ; end++ {
		n := bytes.IndexByte(text[end:], '"')
		if n < 0 {
			return nil, nil, false
		}
		end += n
		backslashes := 0
		for text[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			rest, spaced := bytes.CutPrefix(text[end+1:], []byte(" "))
			return text[1:end], rest, spaced || len(rest) == 0
		}
	}
}

// splitRequest returns nils for what is no HTTP request, such as the start of a TLS handshake.
func splitRequest(request []byte) (method, path []byte) {
	method, path, found := bytes.Cut(request, []byte(" "))
	if !found || len(method) == 0 || bytes.ContainsFunc(method, func(r rune) bool { return r != '-' && (r < 'A' || r > 'Z') }) {
		return nil, nil
	}
	if end := bytes.LastIndex(path, []byte(" HTTP/")); end >= 0 {
		path = path[:end]
	}
	return method, path
}
