package format

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/ledger"
	"github.com/galestream/gale/internal/permanent"
)

type csvDecoder struct {
	schema  batch.Schema
	wanted  []int
	columns []column
	// bare is the layout of records that come without one.
	bare   *csvLayout
	row    row
	ledger ledger.Ledger
}

var (
	errNoColumns = errors.New("the CSV records come with no header: name their cells with format.Columns (--columns)")
	errManyLines = errors.New("the record has a line break outside quotes, but one row a record is expected")
)

func (d *csvDecoder) Decode(records *batch.Records) (batch.Decoded, error) {
	l, inFile := records.Layout.(*csvLayout)
	if !inFile {
		l = d.bare
	}
	d.ledger.Open(records)
	for i := range d.columns {
		d.columns[i].begin(records)
	}
	stop := d.appendRows(records, l, inFile)
	d.row = row{ends: d.row.ends, unquoted: trimScratch(d.row.unquoted)}
	if decoded := d.ledger.Close(d.schema, finishAll(d.columns), d.wanted); stop == nil {
		return decoded, nil
	}
	return batch.Decoded{}, permanent.Mark(stop)
}

// appendRows stops at what puts the rest of a file in doubt. Then nothing is lost,
// and an option lets the job go on. A topic's records are each on their own.
func (d *csvDecoder) appendRows(records *batch.Records, l *csvLayout, inFile bool) error {
	for i := range records.Items {
		item := &records.Items[i]
		if !d.ledger.Admit(i, item.Value) {
			continue
		}
		text := bytes.TrimPrefix(records.Value(i), byteOrderMark)
		if !inFile {
			if text = bytes.TrimRight(text, "\r\n"); len(bytes.TrimSpace(text)) == 0 {
				continue
			} else if l == nil {
				return errNoColumns
			}
		}
		switch cause := d.appendRow(l, text, item.Offset, inFile); {
		case cause == nil:
			d.ledger.Accept(i)
		case errors.Is(cause, errSkip):
		case inFile && (errors.Is(cause, ErrAmbiguous) || errors.Is(cause, errReordered)):
			return fmt.Errorf("line %d of %s: %w", item.Offset, records.Partition, cause)
		default:
			d.ledger.Refuse(i, cause)
		}
	}
	return nil
}

// appendRow converts one record's cells: all of them or, with an error, none.
func (d *csvDecoder) appendRow(l *csvLayout, text []byte, line int64, inFile bool) (err error) {
	r := &d.row
	if r.text = text; bytes.IndexByte(text, '"') < 0 && (inFile || bytes.IndexByte(text, '\n') < 0) {
		r.ends, err = l.splitPlain(r.ends[:0], text, maxColumns)
	} else {
		r.ends, err = l.split(r.ends[:0], text, maxColumns)
	}
	switch {
	case inFile && line <= l.line:
		return l.above(r, line)
	case errors.Is(err, errManyCells):
		return fmt.Errorf("the row has more than %d cells", maxColumns)
	case err != nil:
		return fmt.Errorf("cell %d: %w", len(r.ends)+1, err)
	case int(r.ends[len(r.ends)-1]) < len(text):
		return errManyLines
	}
	if err := l.furniture(r, line); err != nil {
		return err
	}
	if len(r.ends) != len(l.names) {
		return l.wrongWidth(len(r.ends))
	}
	for i := range d.columns {
		c := &d.columns[i]
		if err := c.convertCell(r.cell(l.places[i]), l, l.habits[i]); err != nil {
			takeBack(d.columns[:i], len(d.ledger.Accepted()))
			return fmt.Errorf("column %q: %w", c.Path, err)
		}
	}
	return nil
}

func (l *csvLayout) wrongWidth(cells int) error {
	if cells < len(l.names) {
		return fmt.Errorf("the row has too few cells: %d for %d columns", cells, len(l.names))
	}
	return fmt.Errorf("the row has too many cells: %d for %d columns; a value with %q in it needs quotes", cells, len(l.names), l.separator)
}
