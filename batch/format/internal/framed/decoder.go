package framed

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/custom"
	"github.com/galestream/gale/batch/format/internal/lineage"
)

var errShort = errors.New("the record is shorter than the 5 bytes of a schema registry's frame")

// schemaID reads the frame: a zero, then the id in four bytes, big-endian.
func schemaID(record []byte) (int32, error) {
	switch {
	case len(record) < headerSize:
		return 0, errShort
	case record[0] != 0:
		return 0, fmt.Errorf("the record starts with byte 0x%02X, want the 0x00 of a schema registry's frame; check the producer's serializer", record[0])
	}
	id := int32(binary.BigEndian.Uint32(record[1:]))
	if id < 0 {
		return 0, fmt.Errorf("the frame has the negative schema id %d; check the producer's serializer", id)
	}
	return id, nil
}

type decoder struct {
	*format
	ctx    context.Context
	wanted []int
	row    []Value
	// customs has nil for each column whose type does not read itself.
	customs []*custom.Column
	lineage lineage.Tracker
}

// SetContext lets a task that is aborted end its wait for the registry.
func (d *decoder) SetContext(ctx context.Context) { d.ctx = ctx }

func (d *decoder) Decode(records *batch.Records) (batch.Decoded, error) {
	readers, err := d.readersFor(d.ctx, records)
	if err != nil {
		return batch.Decoded{}, err
	}
	builders := make([]*batch.Builder, len(d.wanted))
	for i, c := range d.wanted {
		builders[i] = batch.NewBuilder(d.schema[c].Type)
		builders[i].Grow(len(records.Items), 0)
	}
	lacking := make([][]int32, len(d.wanted))
	d.lineage.Open(records)
	for i, item := range records.Items {
		if !d.lineage.Admit(i, item.Value) {
			continue
		}
		if cause := d.readRow(records.Value(i), readers); cause != nil {
			d.lineage.Refuse(i, cause)
			continue
		}
		d.lineage.Accept(i)
		for j, c := range d.wanted {
			if d.row[c].lacking() {
				lacking[j] = append(lacking[j], int32(len(d.lineage.Accepted())-1))
			}
			if d.row[c].kind == readByMethod {
				d.customs[c].AppendTo(builders[j])
			} else {
				d.row[c].appendTo(builders[j])
			}
		}
	}
	clear(d.row)
	columns := make([]*batch.Column, len(d.schema))
	for i, c := range d.wanted {
		columns[c] = builders[i].Finish()
	}
	decoded := d.lineage.Close(d.schema, columns, d.wanted)
	decoded.Lacking = lacking
	return decoded, nil
}

// readRow converts every column, wanted or not, so that pruning changes no refusal.
func (d *decoder) readRow(record []byte, readers map[int32]Reader) error {
	id, err := schemaID(record)
	if err != nil {
		return err
	}
	read := readers[id]
	if read == nil {
		return fmt.Errorf("schema %d is not in the registry; check that the producer uses the same registry and context", id)
	}
	clear(d.row)
	if err := read(record[headerSize:], d.row); err != nil {
		return fmt.Errorf("schema %d: %w", id, err)
	}
	for i := range d.row {
		c := &d.columns[i]
		if d.row[i].fits(c.Type) && c.unmarshaler == nil {
			continue
		}
		if c.unmarshaler == nil && (c.Type.Kind != batch.KindTime || d.row[i].kind == batch.KindTime) {
			err = d.row[i].convert(c.Type)
		} else {
			err = c.convert(&d.row[i], d.customs[i])
		}
		if err != nil {
			return fmt.Errorf("schema %d: %w", id, d.columns[i].Wrap(err))
		}
	}
	return nil
}

// Wrap names the column's field in an error.
func (c Column) Wrap(err error) error {
	return fmt.Errorf("field %q: %w", strings.Join(c.Path, "."), err)
}
