// Package framed has what the formats of a schema registry share: the frame, the
// look-up of schemas, and the exact conversion of values to columns.
// Applications use package avro or protobuf.
package framed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/ledger"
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
	var admitted ledger.Ledger
	admitted.Open(records)
	for i, item := range records.Items {
		if !admitted.Admit(i, item.Value) {
			continue
		}
		if id, err := schemaID(records.Value(i)); err == nil {
			counts[id]++
		}
	}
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
