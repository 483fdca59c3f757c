// Package encode makes Kafka records of a sink's rows.
//
// A [Layout] says by name which columns make each part of a record. [Layout.Bind] checks
// it against a stream, with no I/O, and returns the [Encoder] of that stream's rows.
package encode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
)

// SchemaEncoder is documented in package kafka.
type SchemaEncoder interface {
	batch.Encoder
	Check(columns batch.Schema) error
	Register(ctx context.Context, columns batch.Schema, topic string, key bool) (batch.Encoder, error)
}

// Layout has a sink's options. The zero value writes whole rows as JSON, under the stream's own key.
type Layout struct {
	// Key and Value are nil for the default, and so is Time.
	Key, Value []string
	Time       *string
	Headers    []Header

	KeyEncoder, ValueEncoder batch.Encoder
}

// Header makes one header of a column, or with Entries one of each entry of a map column.
type Header struct {
	Name, Column string
	Entries      bool
}

// Bind returns an encoder of a stream's rows, or all the mistakes in the layout.
func (l *Layout) Bind(spec coordinator.SinkSpec) (*Encoder, error) {
	e := &Encoder{spec: spec, data: []byte{}, text: []byte{}}
	schema := spec.RowSchema()
	err := errors.Join(l.bindKey(e, spec), l.bindValue(e, schema), l.bindHeaders(e, schema), l.bindTime(e, schema))
	if err == nil && spec.Deletes {
		err = l.checkDeletes(spec)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

// checkDeletes makes sure that a tombstone deletes just the row that is gone, and that an update replaces it.
func (l *Layout) checkDeletes(spec coordinator.SinkSpec) error {
	if !spec.Keyed {
		return errors.New("a delete is a tombstone, and this change stream has no key for one; keep the key's columns, and use Each in place of Map")
	}
	own := spec.Schema.Select(spec.Keys).Names()
	sameName := func(name string) bool {
		return slices.ContainsFunc(own, func(key string) bool { return strings.EqualFold(key, name) })
	}
	if l.Key != nil && (len(l.Key) != len(own) || !lo.EveryBy(l.Key, sameName)) {
		return fmt.Errorf("kafka.Key: a delete is a tombstone, so the records' key must be the change stream's, %q", own)
	}
	return nil
}

func (l *Layout) bindKey(e *Encoder, spec coordinator.SinkSpec) error {
	switch {
	case l.Key != nil:
		columns, err := findAll(spec.Schema, l.Key)
		if err != nil {
			return fmt.Errorf("kafka.Key: %w", err)
		}
		for _, c := range columns {
			if !c.Type.CanBeKey() {
				return fmt.Errorf("kafka.Key: column %s has the type %v, which cannot be a key; name one that has single values, or compute one", c.Name, c.Type)
			}
		}
		e.key = &part{columns: columns}
		e.singleKey = len(columns) == 1
	case spec.Keyed:
		e.key = &part{columns: whole(spec.Schema, spec.Keys)}
	case l.KeyEncoder != nil:
		return errors.New("kafka.KeyEncoder: the stream has no key; name its columns with kafka.Key")
	default:
		return nil
	}

	switch columns := e.key.columns; {
	case l.KeyEncoder != nil:
		e.keyStyle = encoded
	case e.singleKey:
		e.keyStyle = asText
	case len(columns) == 1 && columns[0].Type.Kind == batch.KindString:
		e.keyStyle = asTableString
	}
	if err := e.key.use(l.KeyEncoder); err != nil {
		return fmt.Errorf("kafka.KeyEncoder: %w", err)
	}
	return nil
}

func (l *Layout) bindValue(e *Encoder, schema batch.Schema) error {
	e.value = &part{columns: whole(schema, lo.Range(len(schema)))}
	if l.Value != nil {
		columns, err := findAll(schema, withGroups(schema, l.Value))
		if err != nil {
			return fmt.Errorf("kafka.Value: %w", err)
		}
		e.value.columns = columns
	}
	if err := e.value.use(l.ValueEncoder); err != nil {
		return fmt.Errorf("kafka.Encoder: %w", err)
	}
	return nil
}

func (l *Layout) bindHeaders(e *Encoder, schema batch.Schema) error {
	var mistakes []error
	for _, h := range l.Headers {
		c, err := find(schema, h.Column)
		switch {
		case err != nil && h.Entries:
			mistakes = append(mistakes, fmt.Errorf("kafka.Headers: %w", err))
		case err != nil:
			mistakes = append(mistakes, fmt.Errorf("kafka.Header: %w", err))
		case h.Entries && c.Type.Kind != batch.KindMap:
			mistakes = append(mistakes, fmt.Errorf("kafka.Headers: column %s has the type %v, and is no map; kafka.Header makes one header of it", c.Name, c.Type))
		case !h.Entries && (h.Name == "" || !utf8.ValidString(h.Name)):
			mistakes = append(mistakes, fmt.Errorf("kafka.Header: %q cannot name the header of column %s; give some text in UTF-8", h.Name, c.Name))
		}
		e.headers = append(e.headers, header{name: h.Name, column: c, entries: h.Entries})
	}
	return errors.Join(mistakes...)
}

func (l *Layout) bindTime(e *Encoder, schema batch.Schema) error {
	if l.Time == nil {
		return nil
	}
	c, err := find(schema, *l.Time)
	if err != nil {
		return fmt.Errorf("kafka.Time: %w", err)
	}
	if c.Type.Kind != batch.KindTime {
		return fmt.Errorf("kafka.Time: column %s has the type %v, and is no time", c.Name, c.Type)
	}
	e.time = &c
	return nil
}

// part is a record's key or its value.
type part struct {
	columns []column
	schema  batch.Schema
	encoder batch.Encoder
}

// use sets the part's encoder, once it has its columns. Nil stands for JSON.
func (p *part) use(encoder batch.Encoder) error {
	for _, c := range p.columns {
		p.schema = append(p.schema, c.Field)
	}
	p.encoder = encoder
	if encoder == nil {
		p.encoder = format.JSONEncoder()
	}
	if withSchema, ok := encoder.(SchemaEncoder); ok {
		return withSchema.Check(p.schema)
	}
	return nil
}

// register replaces an encoder that has a schema with the one that knows the schema's id.
func (p *part) register(ctx context.Context, topic string, key bool) error {
	withSchema, ok := p.encoder.(SchemaEncoder)
	if !ok {
		return nil
	}
	registered, err := withSchema.Register(ctx, p.schema, topic, key)
	if err != nil {
		return err
	}
	p.encoder = registered
	return nil
}

// of returns the part's columns of some rows.
func (p *part) of(rows *batch.Batch) *batch.Batch {
	columns := make([]*batch.Column, len(p.columns))
	for i, c := range p.columns {
		columns[i] = c.of(rows)
	}
	return batch.New(p.schema, columns, rows.Len())
}
