package core

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/samber/lo"
)

var errMalformed = errors.New("the encoding is malformed")

var wireNumberTypes = lo.Invert(wireNumbers)

// decodeTuple undoes appendTuple. The result shares no memory with data.
func (t *Topology) decodeTuple(data []byte) (tuple Tuple, err error) {
	r := wireReader{rest: data, topology: t}
	r.tuple(&tuple)
	if len(r.rest) > 0 {
		r.fail(errMalformed)
	}
	if r.err != nil {
		return Tuple{}, r.err
	}
	return tuple, nil
}

// A wireReader keeps its first error, after which it has nothing more to read.
type wireReader struct {
	rest     []byte
	large    attachments // it gives these away
	topology *Topology
	values   []any // scratch
	err      error
}

// tuple fills an empty tuple, unless it fails.
func (r *wireReader) tuple(t *Tuple) {
	t.from = r.origin()
	if r.err != nil {
		return
	}
	r.values = r.values[:0]
	for _, field := range t.from.stream.Fields {
		r.values = append(r.values, r.value(0))
		if r.err != nil {
			r.err = fmt.Errorf("field %q: %w", field, r.err)
			return
		}
	}
	t.fill(r.values)
	clear(r.values)
}

func (r *wireReader) origin() *origin {
	outputs := r.topology.origins[r.task()]
	i := r.below(len(outputs))
	if r.err == nil {
		return &outputs[i]
	}
	return nil
}

// task reads the id of a spout's or a bolt's task, or fails and returns zero.
func (r *wireReader) task() TaskID {
	id := TaskID(r.below(1 + r.topology.tasks))
	r.require(id != 0)
	return id
}

// below reads a number under limit, or fails and returns zero.
func (r *wireReader) below(limit int) int {
	if n := r.uvarint(); r.require(n < uint64(limit)) {
		return int(n)
	}
	return 0
}

// require fails unless ok, and reports whether all is still well.
func (r *wireReader) require(ok bool) bool {
	if !ok {
		r.fail(errMalformed)
	}
	return r.err == nil
}

func (r *wireReader) word() uint64 { return binary.LittleEndian.Uint64(r.take(8)) }

func (r *wireReader) flag() bool { return r.below(2) == 1 }

func (r *wireReader) varint() int64 { return readVarint(r, binary.Varint) }

func (r *wireReader) attachment() (data []byte) {
	if r.require(len(r.large) > 0) {
		data, r.large[0] = r.large[0], nil
		r.large = r.large[1:]
	}
	return data
}

func (r *wireReader) fail(err error) {
	if r.err == nil && err != nil {
		r.rest, r.err = nil, err
	}
}

func (r *wireReader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(errMalformed)
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *wireReader) uvarint() uint64 { return readVarint(r, binary.Uvarint) }

func readVarint[N int64 | uint64](r *wireReader, parse func([]byte) (N, int)) N {
	v, n := parse(r.rest)
	if n <= 0 {
		r.fail(errMalformed)
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// count reads a length, or a number of items that each take a byte at least.
func (r *wireReader) count() int {
	n := r.uvarint()
	if n > uint64(len(r.rest)) {
		r.fail(errMalformed)
		return 0
	}
	return int(n)
}

func (r *wireReader) sized() []byte { return r.take(r.count()) }

// items reads a count and calls read that many times. Callers grow their result
// as they go, so that a false count costs no memory.
func (r *wireReader) items(read func()) {
	for n := r.count(); n > 0 && r.err == nil; n-- {
		read()
	}
}

func (r *wireReader) value(depth int) any {
	if depth > maxNesting {
		r.fail(errTooDeep)
	}
	switch tag := r.take(1)[0]; tag {
	case wireNil:
		return nil
	case wireFalse, wireTrue:
		return tag == wireTrue
	case wireInt:
		n := r.varint()
		r.require(int64(int(n)) == n)
		return int(n)
	case wireInt64:
		return r.varint()
	case wireFloat32:
		return math.Float32frombits(binary.LittleEndian.Uint32(r.take(4)))
	case wireFloat64:
		return math.Float64frombits(r.word())
	case wireString:
		return string(r.sized())
	case wireBytes:
		return bytes.Clone(r.sized())
	case wireTime:
		var t time.Time
		r.fail(t.UnmarshalBinary(r.sized()))
		return t
	case wireStrings:
		list := []string{}
		r.items(func() { list = append(list, string(r.sized())) })
		return list
	case wireList:
		list := []any{}
		r.items(func() { list = append(list, r.value(depth+1)) })
		return list
	case wireMap:
		m := map[string]any{}
		r.items(func() {
			key := string(r.sized())
			m[key] = r.value(depth + 1)
		})
		return m
	case wireUser:
		return r.user(r.sized(), bytes.Clone(r.sized()))
	case wireNilOf:
		v, ok := wireNils[r.take(1)[0]]
		r.require(ok)
		return v
	case wireLargeBytes:
		return r.attachment()
	case wireLargeUser:
		return r.user(r.sized(), r.attachment())
	default:
		return r.number(tag)
	}
}

func (r *wireReader) number(tag byte) any {
	t, ok := wireNumberTypes[tag]
	if !ok {
		r.fail(errMalformed)
		return nil
	}
	v := reflect.New(t).Elem()
	if v.CanInt() {
		n := r.varint()
		v.SetInt(n)
		ok = v.Int() == n
	} else {
		n := r.uvarint()
		v.SetUint(n)
		ok = v.Uint() == n
	}
	r.require(ok)
	return v.Interface()
}

func (r *wireReader) user(name, data []byte) any {
	c, ok := r.topology.codecs.byName[string(name)]
	if !ok {
		r.fail(fmt.Errorf("there is no codec named %q; register it with Builder.Codec", name))
	}
	if r.err != nil {
		return nil
	}
	v, err := c.decode(data)
	if err != nil {
		r.fail(fmt.Errorf("codec %q cannot decode its bytes: %w", name, err))
	}
	return v
}
