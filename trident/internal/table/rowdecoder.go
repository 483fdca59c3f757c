package table

import (
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/col"
)

// RowDecoder makes a row of one entry of a plain table, with all that does not depend on the entry worked out ahead.
type RowDecoder struct {
	// stored is the keys and then the state, and shown has the indexes in it of schema's columns.
	stored, schema batch.Schema
	shown          []int
	keyed          bool
}

// RowDecoder returns the layout's decoder. That of a layout without keys ignores them.
func (l *Layout) RowDecoder() RowDecoder {
	d := RowDecoder{stored: slices.Concat(l.Keys, l.State), shown: lo.Range(len(l.Keys)), keyed: len(l.Keys) > 0}
	for _, i := range l.Results {
		d.shown = append(d.shown, len(l.Keys)+i)
	}
	d.schema = d.stored.Select(d.shown)
	return d
}

// joined returns the key and the value side by side, which is the encoding of one wider row.
func (d *RowDecoder) joined(key, value []byte) []byte {
	if d.keyed {
		return slices.Concat(key, value)
	}
	return value
}

// ReadRow reads an entry with a reader of the decoder's rows.
func ReadRow[T any](d *RowDecoder, reader *batch.Reader[T], key, value []byte, dst *T) error {
	return reader.ReadEncoded(d.stored, d.shown, d.joined(key, value), dst)
}

// Decode returns an entry as a batch of one row.
func (d *RowDecoder) Decode(key, value []byte) (*batch.Batch, error) {
	all, err := batch.DecodeRows(d.stored, col.One(d.joined(key, value)))
	if err != nil {
		return nil, err
	}
	columns := make([]*batch.Column, len(d.shown))
	for i, index := range d.shown {
		columns[i] = all[index]
	}
	return batch.New(d.schema, columns, 1), nil
}
