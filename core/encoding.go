package core

import (
	"encoding/binary"
	"fmt"

	"github.com/galestream/gale/core/internal/codec"
)

// appendTuple encodes a tuple, apart from its place in trees and batches: its source
// task, its stream's position among that task's outputs, and a value for each field.
func (t *Topology) appendTuple(b []byte, tuple *Tuple, large *codec.Attachments) ([]byte, error) {
	s := tuple.from.stream
	b = binary.AppendUvarint(b, uint64(tuple.from.task))
	b = binary.AppendUvarint(b, uint64(s.index))
	for i, v := range tuple.values() {
		var err error
		if b, err = t.codecs.AppendValue(b, v, 0, large); err != nil {
			return nil, fmt.Errorf("field %q: %w", s.Fields[i], err)
		}
	}
	return b, nil
}

// decodeTuple undoes appendTuple. The result shares no memory with data.
func (t *Topology) decodeTuple(data []byte) (tuple Tuple, err error) {
	r := t.newReader(data)
	r.tuple(&tuple)
	if len(r.Rest) > 0 {
		r.Fail(codec.ErrMalformed)
	}
	if r.Err != nil {
		return Tuple{}, r.Err
	}
	return tuple, nil
}

// A tupleReader reads the tuples and task ids of one topology.
type tupleReader struct {
	codec.Reader
	topology *Topology
	values   []any // scratch
}

func (t *Topology) newReader(data []byte) tupleReader {
	return tupleReader{Reader: codec.Reader{Rest: data, Codecs: &t.codecs}, topology: t}
}

// tuple fills an empty tuple, unless it fails.
func (r *tupleReader) tuple(t *Tuple) {
	t.from = r.origin()
	if r.Err != nil {
		return
	}
	r.values = r.values[:0]
	for _, field := range t.from.stream.Fields {
		r.values = append(r.values, r.Value(0))
		if r.Err != nil {
			r.Err = fmt.Errorf("field %q: %w", field, r.Err)
			return
		}
	}
	t.fill(r.values)
	clear(r.values)
}

func (r *tupleReader) origin() *origin {
	outputs := r.topology.origins[r.task()]
	i := r.Below(len(outputs))
	if r.Err != nil {
		return nil
	}
	return &outputs[i]
}

// task reads the id of a spout's or a bolt's task, or fails and returns zero.
func (r *tupleReader) task() TaskID {
	id := TaskID(r.Below(1 + r.topology.tasks))
	r.Require(id != 0)
	return id
}
