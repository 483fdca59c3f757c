// Package debezium reads Debezium's change events, for trident's Topology.Table:
//
//	orders := t.Table("orders", kafka.Topic(brokers, "shop.public.orders"), debezium.JSON[Order](), "id")
//
// The struct has the database table's columns, and the key is its primary key. An insert, an update and a
// snapshot's row each replace the key's row with the event's "after". A delete and a tombstone remove it. The
// old values are the table's own, so an event that comes twice, or has no "before", does no harm.
//
// A large value that an update leaves unchanged may come as a placeholder, and then keeps its value. An event with no
// key or an unknown operation is a dead letter. A truncate stops the job: see [SkipTruncates].
package debezium

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/internal/envelope"
	"github.com/galestream/gale/internal/rowchange"
)

// JSON returns the format of events in JSON, with or without their schemas, whose rows are read as by [format.JSON].
//
// Without a schema, a decimal in Debezium's default form needs a [batch.Decimal] whose tag has the database
// column's scale, as in `gale:"amount,scale=2"`, and a date needs `gale:"day,unit=days"`.
func JSON[T any](options ...Option) batch.Format { return Events(format.JSON[T](), options...) }

// Events returns the format of events whose rows are read as another format reads
// whole records: [format.JSON], [format.JSONFields], or package avro's Format or Fields.
func Events(rows batch.Format, options ...Option) batch.Format {
	f := &events{plain: rows}
	f.rows, _ = rows.(envelope.Rows)
	for _, option := range options {
		option(f)
	}
	return f
}

// Option changes how events are read.
type Option func(*events)

// SkipTruncates has the table keep its rows when the database's is truncated, as it does while the connector
// skips those events, which is its default. Otherwise such an event stops the job. It cannot be
// applied, since it is in one partition, and nothing says which of the others' rows came before it.
func SkipTruncates() Option { return func(f *events) { f.skipsTruncates = true } }

// DecimalsInBase64 says that the connector has its default decimal.handling.mode. That matters only in JSON without
// schemas, where a few negative decimals are spelt in base64 with nothing but digits. Otherwise those are dead letters.
func DecimalsInBase64() Option { return func(f *events) { f.decimals = envelope.InBase64 } }

// DecimalsAsText says that the connector has decimal.handling.mode=string. That matters only in JSON without schemas, where a
// number such as "1500" is also base64. Otherwise it is a dead letter in a field whose tag has a scale.
func DecimalsAsText() Option { return func(f *events) { f.decimals = envelope.AsText } }

type events struct {
	plain batch.Format
	// rows is the same, or nil if it cannot read events.
	rows           envelope.Rows
	key            []int
	skipsTruncates bool
	decimals       envelope.Decimals
}

func (f *events) Schema() (batch.Schema, error) {
	if f.plain == nil {
		return nil, errors.New("debezium.Events needs the format of the rows")
	}
	schema, err := f.plain.Schema()
	if err != nil {
		return nil, err
	}
	if f.rows == nil {
		return nil, errors.New("the rows in Debezium's events are read as JSON or Avro, with no fields from a record's key, headers or position")
	}
	return append(slices.Clip(schema), batch.Field{Name: rowchange.Column, Type: batch.Bytes}), nil
}

// ForKey is for the engine. It returns the format for a table with some key columns, and that of its records' keys, which has only those.
func (f *events) ForKey(columns []int) (values, keys batch.Format) {
	keyed := *f
	keyed.key = columns
	return &keyed, f.rows.InEnvelope([]envelope.Part{{Columns: columns, Decimals: f.decimals}})
}

// FieldOf implements batch.Sparse.
func (f *events) FieldOf(column int, member ...int) (path string, optional bool) {
	if column == f.width() {
		return "op", true
	}
	return f.rows.FieldOf(column, member...)
}

// FieldsOf implements batch.Sparse. Fields are named as in the database's table.
func (f *events) FieldsOf(record []byte) []string {
	return lo.FilterMap(f.rows.FieldsOf(record), func(field string, _ int) (string, bool) { return strings.CutPrefix(field, "after.") })
}

// IsDocument implements batch.DocumentFormat.
func (f *events) IsDocument(start []byte, whole bool) (bool, error) {
	if documents, ok := f.plain.(batch.DocumentFormat); ok {
		return documents.IsDocument(start, whole)
	}
	return false, nil
}

// Lines implements batch.DocumentFormat.
func (f *events) Lines(text io.Reader) io.Reader { return f.plain.(batch.DocumentFormat).Lines(text) }

// width returns the number of the rows' own columns.
func (f *events) width() int { return len(lo.Must(f.rows.Schema())) }
