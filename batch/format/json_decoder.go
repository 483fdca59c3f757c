package format

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/jsonscan"
	"github.com/galestream/gale/batch/format/internal/lineage"
	"github.com/galestream/gale/batch/format/internal/unwrap"
	"github.com/galestream/gale/internal/recordkey"
)

// jsonDecoder takes two steps for each record. The scanner validates it and finds
// the value at each path, and then each column converts its value. So a value
// that loses to a duplicate is never judged. Records of a shape that the scanner
// has passed before take the same two steps in runs.
type jsonDecoder struct {
	*object
	schema  batch.Schema
	wanted  []int
	shapes  jsonscan.Shapes
	reading reading
	// reach is the length of the next run. What follows a bad value in a run is work
	// lost, so reach then falls to 1, and grows only by the records that are taken.
	reach     int
	lineage   lineage.Tracker
	unwrapper *unwrap.Unwrapper
}

func (d *jsonDecoder) Decode(records *batch.Records) (batch.Decoded, error) {
	d.lineage.Open(records)
	for i := range d.columns {
		d.columns[i].begin(records)
	}
	for i := 0; i < len(records.Items); {
		n := d.appendRun(records, i)
		if n == 0 {
			records = d.unwrapper.Unframe(records, i)
			d.decodeOne(records, i)
			n = 1
		}
		d.shapes.Earn(n)
		i += n
	}
	d.scanner.Release()
	d.unwrapper.Release()
	done := finishAll(d.columns)
	decoded := d.lineage.Close(d.schema, done, d.wanted)
	decoded.Lacking = make([][]int32, len(d.wanted))
	for i, c := range d.wanted {
		decoded.Lacking[i] = d.columns[c].lacking
		decoded.LackingMembers = d.columns[c].appendLackingMembers(decoded.LackingMembers, batch.LackingMember{Column: i}, done[c], nil)
	}
	decoded.Spellings = d.reading.spellings
	return decoded, nil
}

func (d *jsonDecoder) decodeOne(records *batch.Records, i int) {
	value := records.Items[i].Value
	if !d.lineage.Admit(i, value) {
		return
	}
	d.reading.begin()
	before := len(d.lineage.Accepted())
	verdict, form, cause := d.takeObject(records.Data, value)
	switch {
	case verdict == jsonscan.NotObject:
		d.takeBack(before)
		cause = d.decodeSeveral(records, i)
	case verdict == jsonscan.OneObject && cause == nil:
		d.lineage.Accept(i)
		if form == recordkey.Plain {
			// With parts of other shapes, one that starts as a wrapper does could make a wrapper.
			d.shapes.Learn(d.scanner, !unwrap.StartsPlain(records.Value(i)))
		}
	}
	if cause != nil {
		d.takeBack(before)
		d.lineage.Refuse(i, cause)
	}
}

// takeObject makes the next row of a text, if that is one object or a wrapper around one. An error needs takeBack.
func (d *jsonDecoder) takeObject(data []byte, span batch.Span) (jsonscan.Verdict, recordkey.Form, error) {
	text := data[span.Start:][:span.Len]
	if unwrap.StartsPlain(text) {
		verdict, err := d.takeBare(data, span)
		return verdict, recordkey.Plain, err
	}
	payload, form, err := d.unwrapper.Open(text)
	if form != recordkey.Wrapper {
		verdict, err := d.takeBare(data, span)
		return verdict, form, err
	}
	var verdict jsonscan.Verdict
	if err == nil {
		d.reading.inWrapper = true
		verdict, err = d.takeBare(payload, batch.Span{Len: int32(len(payload))})
		d.reading.inWrapper = false
	}
	if verdict == jsonscan.NotObject {
		err = explain(payload)
	}
	return jsonscan.OneObject, form, unwrap.InWrapper(err)
}

func (d *jsonDecoder) takeBare(data []byte, span batch.Span) (jsonscan.Verdict, error) {
	d.row = len(d.lineage.Accepted())
	switch verdict := d.scanner.Scan(data, span); verdict {
	case jsonscan.OneObject:
		return verdict, d.convertRow()
	case jsonscan.TooDeep:
		return verdict, errTooDeep
	default:
		return verdict, nil
	}
}

// takeBack undoes all that the record at hand has added to the given rows.
func (d *jsonDecoder) takeBack(rows int) {
	takeBack(d.columns, rows)
	d.lineage.Truncate(rows)
	d.reading.takeBack()
}
