package kafka

import (
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/recordkey"
	"github.com/galestream/gale/kafka/internal/writer"
)

// partBytes is the weight of the records that a sink encodes before it sends them.
const partBytes = 8 << 20

// rowEncoder makes records of rows.
type rowEncoder struct {
	spec         coordinator.SinkSpec
	keys, values batch.Encoder
	// stringKey is set if the key is a single string.
	stringKey bool
	// data holds the keys and values of records. It is never nil, so an empty one is not taken for null.
	data    []byte
	records []writer.Record
}

func newRowEncoder(spec coordinator.SinkSpec, values batch.Encoder) *rowEncoder {
	e := &rowEncoder{spec: spec, keys: format.JSONEncoder(), values: values, data: []byte{}}
	e.stringKey = len(spec.Keys) == 1 && spec.Schema[spec.Keys[0]].Type.Kind == batch.KindString
	return e
}

// encode passes the rows' records to send a part at a time, with the index of each part's first row.
func (e *rowEncoder) encode(batches []*batch.Batch, send func(first int, records []writer.Record) error) error {
	first, size := 0, 0
	flush := func() error {
		err := send(first, e.records)
		first, size = first+len(e.records), 0
		clear(e.records)
		e.data, e.records = e.data[:0], e.records[:0]
		return err
	}
	for _, rows := range batches {
		keys := rows.Select(e.spec.Keys)
		for row := range rows.Len() {
			record, err := e.record(rows, keys, row)
			if err != nil {
				return &coordinator.RefusedRow{Index: first + len(e.records), Cause: fmt.Errorf("it cannot be encoded: %w", err)}
			}
			e.records = append(e.records, record)
			size += weight(record.Key, record.Value)
			if size >= partBytes {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	return flush()
}

func (e *rowEncoder) record(rows, keys *batch.Batch, row int) (record writer.Record, err error) {
	start := len(e.data)
	if e.spec.Keyed {
		if e.data, err = e.appendKey(e.data, keys, row); err != nil {
			return record, err
		}
		record.Key, start = e.data[start:], len(e.data)
	}
	if e.data, err = e.values.AppendRow(e.data, rows, row); err != nil {
		return record, err
	}
	record.Value = e.data[start:]
	return record, nil
}

// appendKey writes a single string as it is. A null has to be an object, and so
// has a string that looks like an encoded key: compaction must never take two keys for the same.
func (e *rowEncoder) appendKey(dst []byte, keys *batch.Batch, row int) ([]byte, error) {
	if e.stringKey && !keys.Column(0).IsNull(row) {
		if text := keys.Column(0).Bytes(row); !recordkey.LooksEncoded(text) {
			return append(dst, text...), nil
		}
	}
	return e.keys.AppendRow(dst, keys, row)
}
