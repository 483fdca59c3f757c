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
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/internal/envelope"
	"github.com/galestream/gale/batch/format/internal/lineage"
	"github.com/galestream/gale/batch/format/registry"
	"github.com/galestream/gale/batch/internal/names"
	"github.com/galestream/gale/batch/internal/tag"
)

const (
	headerSize = 5
	maxReaders = 4096
)

// Reader reads a payload of one schema into row, which has a null for every column.
// Its error refuses the record. It is called from many goroutines.
type Reader func(payload []byte, row *Row) error

// Encoding says how the payloads of one type of schema are read.
type Encoding struct {
	// Type is the registry's name for the type.
	Type string
	// Check, if set, finds the mistakes in the columns that are known before any record is.
	Check func([]Column) error
	// Compile prepares for a writer's schema. Its error refuses every record of that schema,
	// unless it is ErrNeedsHistory.
	Compile func(*registry.Schema, []Column) (Reader, error)
	// Fields lists the dotted names of a record's fields, and may stop at MaxListed.
	Fields func(schema *registry.Schema, payload []byte) []string
	// Keys, if set, is the encoding of the struct's fields that are read from records' keys.
	Keys *Encoding
}

// ErrNeedsHistory has Compile called again, with the schema's History.
var ErrNeedsHistory = errors.New("the other versions of the schema are needed")

// Format returns the format that fills the columns of the struct T.
func Format[T any](client *registry.Client, encoding Encoding) batch.Format {
	schema, err := batch.SchemaOf[T]()
	if err != nil {
		return &schemaFormat{settings: settings{err: err}}
	}
	fields := tag.Fields(reflect.TypeFor[T]())
	columns := lo.Reject(StructColumns(schema, fields), func(_ Column, i int) bool { return fields[i].FromRecord() })
	return format.WithRecord[T](newFormat(client, encoding, columns))
}

// Fields returns the format that fills the columns that a caller declares.
func Fields(client *registry.Client, encoding Encoding, fields []format.Field) batch.Format {
	// The fields have the same rules and the same types as in JSON.
	schema, err := format.JSONFields(fields...).Schema()
	if i := slices.IndexFunc(fields, func(f format.Field) bool { return f.Path == "." }); i >= 0 && err == nil {
		err = fmt.Errorf(`field %q: only a member can have the path "."; name a field of the record`, fields[i].Name)
	}
	if err != nil {
		return &schemaFormat{settings: settings{err: err}}
	}
	columns := lo.Reject(FieldColumns(schema, fields), func(_ Column, i int) bool { return fields[i].From != "" })
	return format.WithRecordFields(newFormat(client, encoding, columns), fields...)
}

func newFormat(client *registry.Client, encoding Encoding, columns []Column) *schemaFormat {
	f := &schemaFormat{settings: settings{client: client, encoding: encoding, columns: columns, subjectSuffix: "-value", seen: new(sync.Map)}}
	if client == nil {
		f.err = errors.New("the format needs a client of the schema registry; make one with registry.New")
	} else if encoding.Check != nil {
		f.err = encoding.Check(columns)
	}
	return f
}

// settings is the part of a format that never changes, and that its variants copy.
type settings struct {
	client   *registry.Client
	encoding Encoding
	columns  []Column
	unread   []batch.Member
	err      error
	// subjectSuffix makes a subject's name from a topic's.
	subjectSuffix string
	// seen has the schema that each id last stood for, from which FieldsOf lists names.
	seen *sync.Map
}

type schemaFormat struct {
	settings

	mu sync.Mutex
	// readers has nil for a schema that needs its history.
	readers map[*registry.Schema]Reader
}

func (f *schemaFormat) Schema() (batch.Schema, error) {
	if f.err != nil {
		return nil, f.err
	}
	return f.schema(), nil
}

func (f *schemaFormat) schema() batch.Schema {
	return lo.Map(f.columns, func(c Column, _ int) batch.Field { return c.Field })
}

func (f *schemaFormat) AsOf(version int) batch.Format {
	if version > 1 {
		return f
	}
	older := &schemaFormat{settings: f.settings}
	older.columns = slices.Clone(f.columns)
	for i, c := range older.columns {
		older.columns[i].Keys = c.Keys.InAnyCase()
	}
	return older
}

// InEnvelope implements envelope.Rows.
func (f *schemaFormat) InEnvelope(parts []envelope.Part, texts ...string) batch.Format {
	opened := &schemaFormat{settings: f.settings}
	opened.columns = nil
	for _, part := range parts {
		for _, i := range part.Columns {
			c := f.columns[i].ofChangeEvent()
			if part.Member == "" {
				opened.subjectSuffix = "-key"
			} else {
				c.Name = part.Member + "." + c.Name
				c.dotted = part.Member + "." + c.dotted
				c.Path = append([]string{part.Member}, c.Path...)
				c.Keys = slices.Concat(names.Split(part.Member), c.Keys)
			}
			opened.columns = append(opened.columns, c)
		}
	}
	for _, name := range texts {
		opened.columns = append(opened.columns, Column{}.declaredField(batch.Field{Name: name, Type: batch.String}, format.Field{}))
	}
	return opened
}

func (f *schemaFormat) Without(unread []batch.Member) batch.Format {
	pruned := &schemaFormat{settings: f.settings}
	pruned.unread = slices.Concat(f.unread, unread)
	return pruned
}

func (f *schemaFormat) reader(schema *registry.Schema) Reader {
	f.mu.Lock()
	defer f.mu.Unlock()
	if read, ok := f.readers[schema]; ok {
		return read
	}
	read, err := f.compile(schema)
	if err != nil && !errors.Is(err, ErrNeedsHistory) {
		read = func([]byte, *Row) error { return err }
	}
	if f.readers == nil || len(f.readers) == maxReaders {
		f.readers = map[*registry.Schema]Reader{}
	}
	f.readers[schema] = read
	return read
}

func (f *schemaFormat) compile(schema *registry.Schema) (Reader, error) {
	if schema.Type != f.encoding.Type {
		return nil, fmt.Errorf("it is of type %.20s, want %s", schema.Type, f.encoding.Type)
	}
	if rule, found := schema.PayloadRule(); found {
		return nil, fmt.Errorf("its rule %.100q encrypts or encodes whole records, which Gale cannot undo; read a plain copy of the topic", rule)
	}
	return f.encoding.Compile(schema, f.columns)
}

// Encrypted is the cause for a field that a rule of the schema encrypts.
func Encrypted(rule string) error {
	return fmt.Errorf("the schema's rule %.100q encrypts it, and Gale does not decrypt; leave the field out of the struct, or read a decrypted copy of the topic", rule)
}

// clientFor returns the client for the subject of a Kafka partition, whose name is like "orders/3".
func (f *schemaFormat) clientFor(partition string) *registry.Client {
	topic, number, _ := strings.Cut(partition, "/")
	if _, err := strconv.Atoi(number); err != nil {
		return f.client
	}
	return f.client.ForSubject(topic + f.subjectSuffix)
}

// readersFor returns a reader for each registered id among the records.
func (f *schemaFormat) readersFor(ctx context.Context, records *batch.Records) (map[int32]Reader, error) {
	counts := map[int32]int{}
	// Records come in runs of one id, so the map is touched once a run.
	var runID int32
	runLength := 0
	endRun := func() {
		if runLength > 0 {
			counts[runID] += runLength
		}
	}
	var admitted lineage.Tracker
	admitted.Open(records)
	for i, item := range records.Items {
		if !admitted.Admit(i, item.Value) {
			continue
		}
		id, err := schemaID(records.Value(i))
		if err != nil {
			continue
		}
		if id != runID {
			endRun()
			runID, runLength = id, 0
		}
		runLength++
	}
	endRun()
	commonFirst := slices.SortedFunc(maps.Keys(counts), func(a, b int32) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	client := f.clientFor(records.Partition)
	schemas, err := client.Lookup(ctx, commonFirst)
	if err != nil {
		return nil, err
	}
	readers := make(map[int32]Reader, len(schemas))
	for id, schema := range schemas {
		f.seen.Store(id, schema)
		readers[id] = f.reader(schema)
		if readers[id] != nil {
			continue
		}
		schema, err = client.WithHistory(ctx, schema)
		if err != nil {
			return nil, err
		}
		readers[id] = f.reader(schema)
	}
	return readers, nil
}
