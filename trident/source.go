package trident

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/plan"
)

// Stream reads a source, and decodes its records with a format.
func (t *Topology) Stream(name string, from coordinator.Source, format batch.Format) *Stream {
	return t.stream(t.plan.Add(callSite(), &plan.Source{Name: name, From: from, Format: format}))
}

// Table reads a source of upserts or of a database's changes, and keeps the newest whole row for
// each value of the key's columns, nulls included. A record without a value deletes its key, and one
// with a null in its key is a dead letter. A key's records must all be in one partition.
//
// A row of the table is the key, then the format's other columns. [Table.Changes] goes on from it.
func (t *Topology) Table(name string, from coordinator.Source, format batch.Format, key ...string) *Table {
	return t.table(t.plan.AddTable(callSite(), name, from, format, key))
}

// Preload is [Stream.Preload] for a table that [Topology.Table] made.
func (t *Table) Preload() *Table {
	t.built().Preload(callSite())
	return t
}

// KeyFormat is [Stream.KeyFormat] for a table that [Topology.Table] made. Without it, a key
// of one string or integer is read as in [Stream.Tombstones], and any other in the rows' format.
func (t *Table) KeyFormat(keys batch.Format) *Table {
	t.built().SetKeyFormat(callSite(), keys)
	return t
}

// Preload has this stream read to the end that it had at the start before any
// other stream begins, so that a table which it fills is complete when they look rows up in it.
func (s *Stream) Preload() *Stream {
	s.node.Preload(callSite())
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
	s.node.SetTombstones(callSite(), column)
	return s
}

// KeyFormat has [Stream.Tombstones] decode every key with a format that has its column, and not go by
// how the key looks. Use it for Protobuf keys, for a field that has another name in the key, and
// format.Text for keys that are the value itself even where they look like JSON.
func (s *Stream) KeyFormat(keys batch.Format) *Stream {
	s.node.SetKeyFormat(callSite(), keys)
	return s
}
