package task

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/codec"
)

// Codecs carry parts and ends between workers.
var Codecs = []core.Codec{
	core.NewCodec("rows", EncodePart, DecodePart),
	core.NewCodec("end", encodeEnd, decodeEnd),
}

// JSONCodec carries a small message between workers.
func JSONCodec[T Message](name string) core.Codec {
	encode := func(m T) ([]byte, error) { return json.Marshal(m) }
	return core.NewCodec(name, encode, func(data []byte) (m T, err error) {
		err = json.Unmarshal(data, &m)
		return m, err
	})
}

var errMalformedTuple = errors.New("a tuple from another worker is malformed")

// The flags of a part. Those from flagSlots on say which slots it has.
const (
	flagOversize = 1 << iota
	flagCombined
	flagSlots
)

func appendHeader(dst []byte, id protocol.BatchID, numbers ...int64) []byte {
	for _, n := range append([]int64{int64(id.Txid), int64(id.Attempt.Epoch), int64(id.Attempt.Counter)}, numbers...) {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func readBatchID(r *codec.Reader) protocol.BatchID {
	return protocol.BatchID{Txid: uint64(r.Int()), Attempt: protocol.Attempt{Epoch: uint64(r.Int()), Counter: uint64(r.Int())}}
}

func flagIf(set bool, flag int64) int64 {
	if set {
		return flag
	}
	return 0
}

func encodeEnd(e End) ([]byte, error) {
	return appendHeader(nil, e.Batch, int64(e.Senders), int64(e.Parts), e.Hold, flagIf(e.Oversize, flagOversize)), nil
}

func decodeEnd(data []byte) (End, error) {
	r := codec.Reader{Rest: data}
	e := End{Batch: readBatchID(&r), Senders: int(r.Int()), Parts: int(r.Int()), Hold: r.Int(), Oversize: r.Int() != 0}
	if r.Err != nil {
		return End{}, errMalformedTuple
	}
	return e, nil
}

// EncodePart writes a header, and one frame with the slots before the rows' columns.
func EncodePart(p Part) ([]byte, error) {
	if p.Local != nil {
		return nil, errors.New("raw records cannot leave the worker that read them")
	}
	flags := flagIf(p.Oversize, flagOversize) | flagIf(p.Combined, flagCombined)
	var schema batch.Schema
	var columns []*batch.Column
	for i, slot := range p.slots() {
		if *slot != nil {
			flags |= flagSlots << i
			schema = append(schema, slotSchema[i])
			columns = append(columns, *slot)
		}
	}
	all := batch.New(append(schema, p.Rows.Schema()...), append(columns, p.Rows.Columns()...), p.Len())
	const frameOverhead, columnOverhead = 1024, 256
	data := make([]byte, 0, p.Size()+frameOverhead+columnOverhead*len(all.Columns()))
	return batch.AppendFrame(appendHeader(data, p.Batch, int64(p.Place.Task), int64(p.Place.Seq), int64(p.Side), flags), all)
}

// DecodePart reads what EncodePart wrote.
func DecodePart(data []byte) (Part, error) {
	r := codec.Reader{Rest: data}
	p := Part{Batch: readBatchID(&r), Place: Place{Task: int(r.Int()), Seq: int(r.Int())}, Side: int(r.Int())}
	flags := r.Int()
	if r.Err != nil {
		return Part{}, errMalformedTuple
	}
	p.Oversize = flags&flagOversize != 0
	p.Combined = flags&flagCombined != 0
	all, _, err := batch.ReadFrame(r.Rest)
	if err != nil {
		return Part{}, err
	}
	schema, columns := all.Schema(), all.Columns()
	for i, slot := range p.slots() {
		if flags&(flagSlots<<i) == 0 {
			continue
		}
		if len(schema) == 0 || schema[0] != slotSchema[i] {
			return Part{}, errMalformedTuple
		}
		*slot = columns[0]
		schema, columns = schema[1:], columns[1:]
	}
	p.Rows = batch.New(schema, columns, all.Len())
	return p, nil
}
