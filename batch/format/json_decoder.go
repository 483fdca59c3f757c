package format

import (
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/jsonscan"
	"github.com/galestream/gale/batch/format/internal/lineage"
)

// jsonDecoder takes two steps for each record. The scanner validates it and finds
// the value at each path, and then each column converts its value. So a value
// that loses to a duplicate is never judged. Records of a shape that the scanner
// has passed before take the same two steps in runs.
type jsonDecoder struct {
	schema  batch.Schema
	wanted  []int
	scanner *jsonscan.Scanner
	shapes  jsonscan.Shapes
	columns []column
	// slots has each column's place in what the scanner finds.
	slots []int
	// reach is the length of the next run. What follows a bad value in a run is work
	// lost, so reach then falls to 1, and grows only by the records that are taken.
	reach   int
	lineage lineage.Tracker
	// unsure has the fields that could mix two keys, and spellings the keys that they have had.
	unsure    []unsureField
	spellings []batch.Spelling
}

func (d *jsonDecoder) Decode(records *batch.Records) (batch.Decoded, error) {
	d.lineage.Open(records)
	for i := range d.columns {
		d.columns[i].begin(records)
	}
	for i := 0; i < len(records.Items); {
		n := d.appendRun(records, i)
		if n == 0 {
			d.decodeOne(records, i)
			n = 1
		}
		d.shapes.Earn(n)
		i += n
	}
	d.scanner.Release()
	decoded := d.lineage.Close(d.schema, finishAll(d.columns), d.wanted)
	decoded.Lacking = make([][]int32, len(d.wanted))
	for i, c := range d.wanted {
		decoded.Lacking[i] = d.columns[c].lacking
	}
	decoded.Spellings = d.spellings
	return decoded, nil
}

func (d *jsonDecoder) decodeOne(records *batch.Records, i int) {
	value := records.Items[i].Value
	if !d.lineage.Admit(i, value) {
		return
	}
	var cause error
	switch verdict := d.scanner.Scan(records.Data, value); verdict {
	case jsonscan.Blank:
	case jsonscan.NotObject:
		cause = d.decodeSeveral(records, i)
	default:
		cause = d.takeScanned(verdict)
		if cause == nil {
			d.lineage.Accept(i)
			d.shapes.Learn(d.scanner)
		}
	}
	if cause != nil {
		d.lineage.Refuse(i, cause)
	}
}

// takeScanned makes a row of the object that the scanner has been through.
func (d *jsonDecoder) takeScanned(verdict jsonscan.Verdict) error {
	if verdict == jsonscan.TooDeep {
		return errTooDeep
	}
	if err := d.appendRow(); err != nil {
		return err
	}
	for i := range d.unsure {
		d.noteSpelling(&d.unsure[i])
	}
	return nil
}

// appendRow converts the values just found: all of them or, with an error, none.
func (d *jsonDecoder) appendRow() error {
	if d.scanner.HasDeadEnds() {
		if err := d.scanner.CheckDeadEnds(describe); err != nil {
			return err
		}
	}
	text := d.scanner.Text
	for i := range d.columns {
		c := &d.columns[i]
		if c.found.Class&c.sure != 0 {
			continue
		}
		if err := c.convert(text); err != nil {
			takeBack(d.columns[:i], len(d.lineage.Accepted()))
			if c.Path == "" { // the whole record was being read
				return err
			}
			return fmt.Errorf("field %q: %w", c.Path, err)
		}
	}
	return nil
}
