package stage

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
)

// Codecs carry what stages send each other between workers. Raw records are not
// among that: they are decoded on the worker that read them.
var Codecs = []core.Codec{
	core.NewCodec("rows", encodeData, decodeData),
	core.NewCodec("end", encodeEnd, decodeEnd),
	core.NewCodec("refill", func(r refill) ([]byte, error) { return json.Marshal(r) }, func(b []byte) (r refill, err error) {
		err = json.Unmarshal(b, &r)
		return r, err
	}),
	core.NewCodec("refilled", func(r refilled) ([]byte, error) { return encodeData(data{Batch: r.Batch, Rows: r.Rows}) }, func(b []byte) (refilled, error) {
		d, err := decodeData(b)
		return refilled{d.Batch, d.Rows}, err
	}),
}

func appendHeader(dst []byte, id protocol.BatchID, numbers ...int) []byte {
	for _, n := range []uint64{id.Txid, id.Attempt.Epoch, id.Attempt.Counter} {
		dst = binary.AppendVarint(dst, int64(n))
	}
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, int64(n))
	}
	return dst
}

func (f *fields) batchID() protocol.BatchID {
	return protocol.BatchID{Txid: uint64(f.number()), Attempt: protocol.Attempt{Epoch: uint64(f.number()), Counter: uint64(f.number())}}
}

var errMalformedTuple = errors.New("a tuple from another worker is malformed")

func (f *fields) malformed() error {
	if f.err != nil {
		return errMalformedTuple
	}
	return nil
}

func encodeEnd(e end) ([]byte, error) { return appendHeader(nil, e.Batch, e.Count), nil }

func decodeEnd(b []byte) (end, error) {
	f := fields{rest: b}
	return end{Batch: f.batchID(), Count: int(f.number())}, f.malformed()
}

func encodeData(d data) ([]byte, error) {
	if d.Records != nil {
		return nil, errors.New("raw records cannot leave the worker that read them")
	}
	combined, size := 0, 1024 // for the frame's own description
	if d.Combined {
		combined = 1
	}
	for _, c := range d.Rows.Columns() {
		size += c.Size() + 256
	}
	b, err := batch.AppendFrame(appendHeader(make([]byte, 0, size), d.Batch, d.Place.Task, d.Place.Seq, d.Side, combined), d.Rows)
	if err != nil || d.Marks == nil {
		return b, err
	}
	return batch.AppendFrame(b, batch.New(marksSchema, []*batch.Column{d.Marks}, d.Marks.Len()))
}

func decodeData(b []byte) (d data, err error) {
	f := fields{rest: b}
	d = data{Batch: f.batchID(), Place: place{int(f.number()), int(f.number())}, Side: int(f.number()), Combined: f.number() != 0}
	if f.err != nil {
		return d, errMalformedTuple
	}
	d.Rows, b, err = batch.ReadFrame(f.rest)
	if err != nil || len(b) == 0 {
		return d, err
	}
	marks, _, err := batch.ReadFrame(b)
	if err != nil {
		return d, err
	}
	if !slices.Equal(marks.Schema(), marksSchema) || marks.Len() != d.Rows.Len() {
		return d, errMalformedTuple
	}
	d.Marks = marks.Column(0)
	return d, nil
}
