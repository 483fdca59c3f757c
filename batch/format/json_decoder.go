package format

import (
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/ledger"
)

// jsonDecoder takes two steps for each record. The scanner validates it and finds
// the value at each path, and then each column converts its value. So a value
// that loses to a duplicate is never judged. Records of a shape that the scanner
// has passed before take the same two steps in runs.
type jsonDecoder struct {
	schema  batch.Schema
	wanted  []int
	scanner *scanner
	shapes  shapes
	columns []column
	// slots has each column's place in what the scanner finds.
	slots []int
	// reach is the length of the next run. What follows a bad value in a run is work
	// lost, so reach then falls to 1, and grows only by the records that are taken.
	reach  int
	ledger ledger.Ledger
	// unsure has the fields that could mix two keys, and spellings the keys that they have had.
	unsure    []unsureField
	spellings []batch.Spelling
}

func (d *jsonDecoder) Decode(records *batch.Records) (batch.Decoded, error) {
	d.ledger.Open(records)
	for i := range d.columns {
		d.columns[i].begin(records)
	}
	for i := 0; i < len(records.Items); {
		n := d.appendRun(records, i)
		if n == 0 {
			d.decodeOne(records, i)
			n = 1
		}
		d.shapes.earn(n)
		i += n
	}
	d.scanner.release()
	decoded := d.ledger.Close(d.schema, finishAll(d.columns), d.wanted)
	decoded.Lacking = make([][]int32, len(d.wanted))
	for i, c := range d.wanted {
		decoded.Lacking[i] = d.columns[c].lacking
	}
	decoded.Spellings = d.spellings
	return decoded, nil
}

func (d *jsonDecoder) decodeOne(records *batch.Records, i int) {
	value := records.Items[i].Value
	if !d.ledger.Admit(i, value) {
		return
	}
	var cause error
	switch d.scanner.scan(records.Data, value) {
	case blank:
		return
	case tooDeep:
		cause = errTooDeep
	case notObject:
		cause = explain(records.Value(i))
	case oneObject:
		cause = d.appendRow()
	}
	if cause != nil {
		d.ledger.Refuse(i, cause)
		return
	}
	d.ledger.Accept(i)
	for i := range d.unsure {
		d.noteSpelling(&d.unsure[i])
	}
	d.shapes.learn(d.scanner)
}

// appendRow converts the values just found: all of them or, with an error, none.
func (d *jsonDecoder) appendRow() error {
	if len(d.scanner.deadEnds) > 0 {
		if err := d.scanner.checkDeadEnds(); err != nil {
			return err
		}
	}
	text := d.scanner.text
	for i := range d.columns {
		c := &d.columns[i]
		if c.found.class&c.sure != 0 {
			continue
		}
		if err := c.convert(text); err != nil {
			takeBack(d.columns[:i], len(d.ledger.Accepted()))
			if c.Path == "" { // the whole record was being read
				return err
			}
			return fmt.Errorf("field %q: %w", c.Path, err)
		}
	}
	return nil
}
