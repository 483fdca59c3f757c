package trident

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	sources "github.com/galestream/gale/trident/internal/source"
	"github.com/galestream/gale/trident/internal/task"
)

// source is what is known of a stream that reads records.
type source struct {
	node   *node
	name   string
	source coordinator.Source
	format batch.Format

	time    *eventTime
	late    *Stream
	preload bool
	// tombstones is the column that a tombstone's key stands for, and tombstonesAt where that was said.
	tombstones   task.Column
	tombstonesAt string
	// keyFormat is nil unless KeyFormat was called, at keyFormatAt.
	keyFormat   batch.Format
	keyFormatAt string
}

// Stream reads a source, and decodes its records with a format.
func (t *Topology) Stream(name string, from coordinator.Source, format batch.Format) *Stream {
	n := t.node(callSite())
	s := &source{node: n, name: name, source: from, format: format}
	n.bolt = &bolt{kind: "decode", name: name, role: decodes, source: s}
	n.bolt.factory = func(p *plan) task.Spec { return p.decode(s) }
	t.claim(n.site, "stream", name)
	var schema batch.Schema
	err := errors.New("it needs a source and a format")
	if from != nil && format != nil {
		schema, err = format.Schema()
	}
	if err != nil {
		t.fail(n, fmt.Errorf("stream %q: %w", name, err))
	}
	t.anew(n, t.newColumns(schema), "stream "+name)
	return t.add(n)
}

// sourceFor returns the stream's source, for a method that is a setting of the source.
func (s *Stream) sourceFor(site, method string) *source {
	if b := s.node.bolt; b != nil && b.source != nil {
		return b.source
	}
	s.topology.mistakeAt(site, fmt.Errorf("%s belongs directly after Topology.Stream", method))
	return &source{node: new(node)}
}

// Preload has this stream read to the end that it had at the start before any
// other stream begins, so that a table which it fills is complete when they look rows up in it.
func (s *Stream) Preload() *Stream {
	s.sourceFor(callSite(), "Preload").preload = true
	return s
}

// Tombstones says that a record's key is the value of a column, so that a record
// without a value deletes that key. It is deleted from every table that this
// stream fills directly, grouped by that column alone. The column is a string,
// bytes or an int.
//
// The key may be the value itself, a JSON string, a JSON object that has the column,
// with or without Kafka Connect's wrapper, a Java int or long, or Avro in a schema
// registry's frame if the stream is. One that cannot be read is a dead letter.
func (s *Stream) Tombstones(column string) *Stream {
	at := s.topology.node(callSite(), s)
	from, found := s.sourceFor(at.site, "Tombstones"), s.find(at, "Tombstones", []string{column})
	if len(found) == 1 && !slices.Contains([]batch.Type{batch.String, batch.Bytes, batch.Int}, found[0].Type) {
		s.topology.mistake(at, fmt.Errorf("column %q is of type %v, which a tombstone's key cannot spell", column, found[0].Type))
	} else if len(found) == 1 {
		from.tombstones, from.tombstonesAt = found[0], at.site
	}
	return s
}

// KeyFormat has [Stream.Tombstones] decode every key with a format that has its column, and not go by
// how the key looks. Use it for Protobuf keys, for a field that has another name in the key, and
// format.Text for keys that are the value itself even where they look like JSON.
func (s *Stream) KeyFormat(keys batch.Format) *Stream {
	site := callSite()
	from := s.sourceFor(site, "KeyFormat")
	from.keyFormat, from.keyFormatAt = keys, site
	if keys == nil {
		s.topology.mistakeAt(site, errors.New("KeyFormat needs a format"))
	}
	return s
}

// keyColumn returns the place of the tombstones' column in the schema of the keys' format.
func (s *source) keyColumn() (int, error) {
	if s.tombstones.ID == 0 {
		return 0, errors.New("it is for a stream with Tombstones")
	}
	schema, err := s.keyFormat.Schema()
	if err != nil {
		return 0, err
	}
	column := slices.IndexFunc(schema, func(f batch.Field) bool {
		textForBytes := f.Type == batch.String && s.tombstones.Type == batch.Bytes
		return strings.EqualFold(f.Name, s.tombstones.Name) && (f.Type == s.tombstones.Type || textForBytes)
	})
	if column < 0 {
		return 0, fmt.Errorf("it needs a column %q of type %v, as Tombstones has, but has %v", s.tombstones.Name, s.tombstones.Type, schema)
	}
	return column, nil
}

// framedFormat is a format whose records are in a schema registry's frame, as their keys may be too.
type framedFormat interface {
	// KeyFormat returns the format of keys that hold one of the schema's columns, which is its only one.
	KeyFormat(column int) batch.Format
}

// parsingFormat is a format whose columns may have Go types that read themselves.
type parsingFormat interface {
	// KeyParser returns the function that reads a key's text as a column's type does, or nil.
	KeyParser(column int) func(to *batch.Builder, text []byte) error
}

// buried returns the tables that the source's tombstones delete from.
func (t *Topology) buried(s *source) []*node {
	return lo.Filter(t.tables(), func(n *node, _ int) bool {
		g := n.bolt.table.grouping
		return g != nil && g.Window == nil && len(g.Keys) == 1 && g.Keys[0].ID == s.tombstones.ID && n.inputs[0].head() == s.node
	})
}

func (t *Topology) checkTombstones() (errs []error) {
	for _, n := range t.sources() {
		s := n.bolt.source
		if s.tombstones.ID != 0 && len(t.buried(s)) == 0 {
			errs = append(errs, fmt.Errorf("%s: Tombstones: stream %s fills no table that is grouped by %q alone", s.tombstonesAt, s.name, s.tombstones.Name))
		}
		if s.keyFormat == nil {
			continue
		}
		if _, err := s.keyColumn(); err != nil {
			errs = append(errs, fmt.Errorf("%s: KeyFormat: %w", s.keyFormatAt, err))
		}
	}
	return errs
}

// fills returns the columns that a source's decoder must fill.
func (p *plan) fills(s *source) task.Columns {
	n := s.node
	return lo.Filter(n.columns, func(c task.Column, _ int) bool { return p.live[n][c.ID] || c.ID == n.time.ID })
}

// format returns the stream's format, which spells keys as it did when the stream was first read.
func (p *plan) format(s *source) batch.Format {
	if revised, ok := s.format.(batch.Revised); ok {
		return revised.AsOf(max(p.began[s.name], 1))
	}
	return s.format
}

func (p *plan) decode(s *source) *sources.Decode {
	n := s.node
	d := &sources.Decode{Stream: s.name, Format: p.format(s), Fills: p.fills(s), Order: p.ifLive(n, n.order), Next: p.operators(n)}
	d.Indexes = lo.Map(d.Fills, func(c task.Column, _ int) int { return slices.Index(n.columns, c) })
	d.Fields = fieldsOf(s, d.Indexes)
	if s.time != nil {
		fill := slices.IndexFunc(d.Fills, func(c task.Column) bool { return c.ID == n.time.ID })
		d.Time = &sources.EventTime{Fill: fill, Lateness: s.time.Lateness, MaxAhead: s.time.maxAhead, Deadlines: n.deadlines()}
	}
	if s.late != nil {
		d.Late = p.operators(s.late.node)
	}
	if s.tombstones.ID != 0 {
		d.Tombstones = p.tombstones(s)
	}
	return d
}

func (p *plan) tombstones(s *source) *sources.Tombstones {
	t := &sources.Tombstones{Key: s.tombstones.Field, Tables: lo.Map(p.topology.buried(s), func(n *node, _ int) string { return p.id(n) })}
	column := indexOf(s.node.columns, s.tombstones)
	if parsing, ok := s.format.(parsingFormat); ok {
		t.Parse = parsing.KeyParser(column)
	}
	framed, isFramed := s.format.(framedFormat)
	switch {
	case s.keyFormat != nil:
		t.Format, t.Column = s.keyFormat, lo.Must(s.keyColumn())
	case isFramed:
		t.Format, t.OnlyFramed = framed.KeyFormat(column), true
	}
	return t
}
