package format

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/lineage"
)

// Text returns the format in which each record is one row, with one string
// column. An empty record is an empty string, and a tombstone is skipped. A
// record that is not UTF-8 is refused.
func Text(column string) batch.Format { return textFormat{column} }

type textFormat struct{ column string }

func (f textFormat) schema() batch.Schema { return batch.Schema{{Name: f.column, Type: batch.String}} }

func (f textFormat) Schema() (batch.Schema, error) {
	if f.column == "" {
		return nil, errors.New("the text format needs a name for its column")
	}
	return f.schema(), nil
}

func (f textFormat) NewDecoder(columns []int) batch.Decoder {
	return &textDecoder{schema: f.schema(), wanted: slices.Clone(columns)}
}

type textDecoder struct {
	schema  batch.Schema
	wanted  []int
	lineage lineage.Tracker
}

func (d *textDecoder) Decode(records *batch.Records) (batch.Decoded, error) {
	d.lineage.Open(records)
	size := 0
	for i, item := range records.Items {
		if !d.lineage.Admit(i, item.Value) {
			continue
		}
		if text := records.Value(i); utf8.Valid(text) {
			d.lineage.Accept(i)
			size += len(text)
		} else {
			d.lineage.Refuse(i, notUTF8(text, 0))
		}
	}
	lines := batch.NewBuilder(batch.String)
	if len(d.wanted) > 0 {
		lines.Grow(len(d.lineage.Accepted()), size)
		for _, i := range d.lineage.Accepted() {
			lines.AppendBytes(records.Value(int(i)))
		}
	}
	return d.lineage.Close(d.schema, []*batch.Column{lines.Finish()}, d.wanted), nil
}

// notUTF8 names the first bad byte of text, which has one, and starts at offset in its record.
func notUTF8(text []byte, offset int) error {
	for i := 0; ; {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("byte %d (0x%02X) is not UTF-8; convert the input to UTF-8", offset+i+1, text[i])
		}
		i += size
	}
}
