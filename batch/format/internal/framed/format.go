// Package framed has what the formats of a schema registry share: the frame, the
// accounting of records, and the exact conversion of values to columns.
// Applications use package avro or protobuf.
package framed

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/registry"
	"github.com/galestream/gale/batch/internal/tag"
)

const (
	headerSize = 5
	maxReaders = 4096
)

// Column is a column, and the names of the nested fields that lead to its value.
type Column struct {
	batch.Field
	Path []string
}

// Reader reads a payload of one schema into row, which has a null for every column.
// Its error refuses the record. It is called from many goroutines.
type Reader func(payload []byte, row []Value) error

// Encoding says how the payloads of one type of schema are read.
type Encoding struct {
	// Type is the registry's name for the type.
	Type string
	// Check, if set, finds the mistakes in the columns that are known before any record is.
	Check func([]Column) error
	// Compile prepares for a writer's schema. Its error refuses every record of that schema.
	Compile func(*registry.Schema, []Column) (Reader, error)
}

// Format returns the format that fills the columns of the struct T.
func Format[T any](client *registry.Client, encoding Encoding) batch.Format {
	f := &format{client: client, encoding: encoding, readers: map[int32]Reader{}}
	if f.schema, f.err = batch.SchemaOf[T](); f.err != nil {
		return f
	}
	f.columns = lo.Map(tag.Fields(reflect.TypeFor[T]()), func(field tag.Field, i int) Column {
		return Column{Field: f.schema[i], Path: strings.Split(field.JSONPath, ".")}
	})
	if client == nil {
		f.err = errors.New("the format needs a client of the schema registry; make one with registry.New")
	} else if encoding.Check != nil {
		f.err = encoding.Check(f.columns)
	}
	return f
}

type format struct {
	client   *registry.Client
	encoding Encoding
	schema   batch.Schema
	columns  []Column
	err      error

	mu      sync.Mutex
	readers map[int32]Reader
}

func (f *format) Schema() (batch.Schema, error) {
	if f.err != nil {
		return nil, f.err
	}
	return slices.Clone(f.schema), nil
}

func (f *format) NewDecoder(columns []int) batch.Decoder {
	return &decoder{format: f, wanted: slices.Clone(columns), row: make([]Value, len(f.columns))}
}

func (f *format) reader(id int32, schema *registry.Schema) Reader {
	f.mu.Lock()
	defer f.mu.Unlock()
	if read, ok := f.readers[id]; ok {
		return read
	}
	var read Reader
	var err error
	if schema.Type == f.encoding.Type {
		read, err = f.encoding.Compile(schema, f.columns)
	} else {
		err = fmt.Errorf("it is of type %.20s, want %s", schema.Type, f.encoding.Type)
	}
	if err != nil {
		read = func([]byte, []Value) error { return err }
	}
	if len(f.readers) == maxReaders {
		clear(f.readers)
	}
	f.readers[id] = read
	return read
}

// readersFor returns a reader for each registered id among the records.
func (f *format) readersFor(records *batch.Records) (map[int32]Reader, error) {
	counts := map[int32]int{}
	for i := range records.Items {
		if id, err := schemaID(records.Value(i)); err == nil {
			counts[id]++
		}
	}
	for _, refusal := range records.Refused {
		if id, err := schemaID(records.Value(refusal.Index)); err == nil {
			counts[id]--
		}
	}
	maps.DeleteFunc(counts, func(_ int32, n int) bool { return n == 0 })
	commonFirst := slices.SortedFunc(maps.Keys(counts), func(a, b int32) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	schemas, err := f.client.Lookup(context.Background(), commonFirst)
	readers := make(map[int32]Reader, len(schemas))
	for id, schema := range schemas {
		readers[id] = f.reader(id, schema)
	}
	return readers, err
}

var errShort = errors.New("the record is shorter than the 5 bytes of a schema registry's frame")

// schemaID reads the frame: a zero, then the id in four bytes, big-endian.
func schemaID(record []byte) (int32, error) {
	switch {
	case len(record) > batch.MaxRecordSize:
		return 0, fmt.Errorf("the record has %d bytes; the limit is %d MiB", len(record), batch.MaxRecordSize>>20)
	case len(record) < headerSize:
		return 0, errShort
	case record[0] != 0:
		return 0, fmt.Errorf("the record starts with byte 0x%02X, want the 0x00 of a schema registry's frame; check the producer's serializer", record[0])
	}
	id := int32(binary.BigEndian.Uint32(record[1:]))
	if id < 0 {
		return 0, fmt.Errorf("the frame has the negative schema id %d; check the producer's serializer", id)
	}
	return id, nil
}

type decoder struct {
	*format
	wanted  []int
	row     []Value
	origins []int32
}

func (d *decoder) Decode(records *batch.Records) (batch.Decoded, error) {
	readers, err := d.readersFor(records)
	if err != nil {
		return batch.Decoded{}, err
	}
	builders := make([]*batch.Builder, len(d.wanted))
	for i, c := range d.wanted {
		builders[i] = batch.NewBuilder(d.schema[c].Type)
		builders[i].Grow(len(records.Items), 0)
	}
	d.origins = d.origins[:0]
	var refused []batch.Refusal
	passOn := records.Refused
	for i := range records.Items {
		if len(passOn) > 0 && passOn[0].Index == i {
			refused, passOn = append(refused, passOn[0]), passOn[1:]
			continue
		}
		record := records.Value(i)
		if record == nil {
			continue
		}
		if cause := d.readRow(record, readers); cause != nil {
			refused = append(refused, batch.Refusal{Index: i, Cause: cause})
			continue
		}
		d.origins = append(d.origins, int32(i))
		for j, c := range d.wanted {
			d.row[c].appendTo(builders[j])
		}
	}
	clear(d.row)
	columns := make([]*batch.Column, len(builders))
	for i, b := range builders {
		columns[i] = b.Finish()
	}
	rows := batch.New(d.schema.Select(d.wanted), columns, len(d.origins))
	return batch.Decoded{Rows: rows, Origins: d.origins, Refused: refused}, nil
}

// readRow converts every column, wanted or not, so that pruning changes no refusal.
func (d *decoder) readRow(record []byte, readers map[int32]Reader) error {
	id, err := schemaID(record)
	if err != nil {
		return err
	}
	read := readers[id]
	if read == nil {
		return fmt.Errorf("schema %d is not in the registry; check that the producer uses the same registry", id)
	}
	clear(d.row)
	if err := read(record[headerSize:], d.row); err != nil {
		return fmt.Errorf("schema %d: %w", id, err)
	}
	for i := range d.row {
		if err := d.row[i].convert(d.columns[i].Type); err != nil {
			return fmt.Errorf("schema %d: %w", id, d.columns[i].Blame(err))
		}
	}
	return nil
}

// Blame names the column's field in an error.
func (c Column) Blame(err error) error {
	return fmt.Errorf("field %q: %w", strings.Join(c.Path, "."), err)
}
