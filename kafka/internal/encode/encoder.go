package encode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/recordkey"
	"github.com/galestream/gale/kafka/internal/recordbatch"
)

const (
	// chunkBytes is the size of the records that are encoded before any is sent.
	chunkBytes = 8 << 20
	// recordOverhead is about what a record takes on its way besides its content.
	recordOverhead = 256
)

// keyStyle is how a key's columns become bytes.
type keyStyle int

const (
	// encoded leaves it to the key's encoder.
	encoded keyStyle = iota
	// asText is the text of the one column that kafka.Key names.
	asText
	// asTableString is the one string that a stream is keyed by.
	asTableString
)

// header is a Header whose column has been found.
type header struct {
	name    string
	column  column
	entries bool
}

// Encoder makes the records of one stream. It is for one goroutine at a time.
type Encoder struct {
	// key and time are nil if the records have none.
	key, value *part
	headers    []header
	time       *column

	keyStyle keyStyle
	// singleKey is set if kafka.Key names one column.
	singleKey bool
	spec      coordinator.SinkSpec

	// data holds the content of records, and text one header's value. Neither
	// is ever nil, so an empty key or value is not taken for null.
	data, text []byte
	records    []recordbatch.Record
}

// HasKey reports whether records are given keys.
func (e *Encoder) HasKey() bool { return e.key != nil }

// HasTime reports whether records are given times of their own.
func (e *Encoder) HasTime() bool { return e.time != nil }

// Register registers the schemas of the encoders that have one. It comes before Encode.
func (e *Encoder) Register(ctx context.Context, topic string) error {
	if e.key != nil {
		if err := e.key.register(ctx, topic, true); err != nil {
			return fmt.Errorf("the schema of its keys: %w", err)
		}
	}
	if err := e.value.register(ctx, topic, false); err != nil {
		return fmt.Errorf("the schema of its values: %w", err)
	}
	return nil
}

// Encode passes the rows' records to send, in order and a chunk at a time, with the index of
// each chunk's first row. They are valid until send returns. A row that makes no record is a *coordinator.RefusedRow.
func (e *Encoder) Encode(batches []*batch.Batch, send func(first int, records []recordbatch.Record) error) error {
	defer e.reset()
	first := 0
	for _, rows := range batches {
		columns := e.columnsOf(rows)
		for row := range rows.Len() {
			e.records = append(e.records, recordbatch.Record{})
			if err := e.fill(&e.records[len(e.records)-1], &columns, row); err != nil {
				return &coordinator.RefusedRow{Index: first + len(e.records) - 1, Cause: fmt.Errorf("it cannot be encoded: %w", err)}
			}
			if len(e.data)+recordOverhead*len(e.records) < chunkBytes {
				continue
			}
			if err := send(first, e.records); err != nil {
				return err
			}
			first += len(e.records)
			e.reset()
		}
	}
	return send(first, e.records)
}

func (e *Encoder) reset() {
	clear(e.records)
	e.records = e.records[:0]
	e.data = e.data[:0]
}

// recordColumns has the columns of one batch, by the part of a record that they make.
type recordColumns struct {
	all, key, value *batch.Batch
	headers         []headerColumns
	time            *batch.Column
}

// headerColumns has one header's values, or those of a map's entries with their names.
type headerColumns struct {
	name   string
	values *batch.Column
	// These are nil unless the column is a map.
	names   *batch.Column
	offsets []int32
}

func (e *Encoder) columnsOf(rows *batch.Batch) recordColumns {
	columns := recordColumns{all: rows, value: e.value.of(rows)}
	if e.key != nil {
		columns.key = e.key.of(rows)
	}
	for _, h := range e.headers {
		columns.headers = append(columns.headers, h.columnsOf(rows))
	}
	if e.time != nil {
		columns.time = e.time.of(rows)
	}
	return columns
}

func (h header) columnsOf(rows *batch.Batch) headerColumns {
	c := h.column.of(rows)
	if !h.entries {
		return headerColumns{name: h.name, values: c}
	}
	const (
		entryKey   = 0
		entryValue = 1
	)
	return headerColumns{names: c.Elements().Field(entryKey), values: c.Elements().Field(entryValue), offsets: c.Offsets()}
}

func (e *Encoder) fill(record *recordbatch.Record, columns *recordColumns, row int) error {
	if columns.key != nil && !e.lacksKey(columns.key, row) {
		data, err := e.appendKey(e.data, columns.key, row)
		if err != nil {
			return fmt.Errorf("its key: %w", err)
		}
		record.Key = e.keep(data)
	}

	if !e.spec.IsDeleted(columns.all, row) {
		data, err := e.value.encoder.AppendRow(e.data, columns.value, row)
		if err != nil {
			return err
		}
		record.Value = e.keep(data)
	}

	if len(columns.headers) > 0 {
		record.Headers = e.keep(e.appendHeaders(e.data, columns.headers, row))
	}

	if columns.time != nil && !columns.time.IsNull(row) {
		nanos := columns.time.Ints()[row]
		if nanos < 0 {
			return errBefore1970
		}
		record.Millis = nanos / int64(time.Millisecond)
		record.HasTime = true
	}
	return nil
}

// Java's clients refuse to write a negative time, and read -1 as none.
var errBefore1970 = errors.New("its time is before 1970, which a Kafka record's cannot be")

// keep takes data after an append, and returns what was appended.
func (e *Encoder) keep(data []byte) []byte {
	added := data[len(e.data):]
	e.data = data
	return added
}

// lacksKey holds for a null, as in any producer. But among upserts null is a
// key like any other, whose records must keep their order and be compacted.
func (e *Encoder) lacksKey(key *batch.Batch, row int) bool {
	return e.singleKey && !e.spec.Keyed && key.Column(0).IsNull(row)
}

// appendKey writes a single column as its text, unless that could be taken for
// another key. It is then an object, as a null is: compaction must never take two keys for the same.
func (e *Encoder) appendKey(dst []byte, key *batch.Batch, row int) ([]byte, error) {
	if e.keyStyle != encoded && !key.Column(0).IsNull(row) {
		withText := appendText(dst, key.Column(0), row)
		if !e.isAmbiguous(withText[len(dst):]) {
			return withText, nil
		}
	}
	return e.key.encoder.AppendRow(dst, key, row)
}

func (e *Encoder) isAmbiguous(text []byte) bool {
	if e.keyStyle == asTableString {
		return recordkey.LooksEncoded(text)
	}
	return e.spec.Keyed && bytes.HasPrefix(text, []byte(`{"`)) && bytes.HasSuffix(text, []byte(`":null}`))
}

// appendHeaders leaves out the header of a null column. A map's entry whose value is null is a header with a null value.
func (e *Encoder) appendHeaders(dst batch.Headers, headers []headerColumns, row int) batch.Headers {
	for _, h := range headers {
		switch {
		case h.names != nil:
			for entry := int(h.offsets[row]); entry < int(h.offsets[row+1]); entry++ {
				dst = e.appendHeader(dst, h.names.Text(entry), h.values, entry)
			}
		case !h.values.IsNull(row):
			dst = e.appendHeader(dst, h.name, h.values, row)
		}
	}
	return dst
}

func (e *Encoder) appendHeader(dst batch.Headers, name string, values *batch.Column, i int) batch.Headers {
	if values.IsNull(i) {
		return dst.Append(name, nil)
	}
	e.text = appendText(e.text[:0], values, i)
	return dst.Append(name, e.text)
}
