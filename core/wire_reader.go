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

var errMalformed = errors.New("the encoded tuple is malformed")

var wireNumberTypes = lo.Invert(wireNumbers)

// decodeTuple undoes appendTuple. The result shares no memory with data.
func (t *Topology) decodeTuple(data []byte) (Tuple, error) {
	r := wireReader{rest: data, codecs: &t.codecs}
	task, index := TaskID(r.uvarint()), r.uvarint()
	c, ok := lo.Find(t.components, func(c *component) bool { return task >= c.Tasks[0] && task <= c.Tasks[len(c.Tasks)-1] })
	if r.err != nil || !ok || index >= uint64(len(c.outputs)) {
		return Tuple{}, errMalformed
	}
	s := c.outputs[index]
	values := make([]any, len(s.Fields))
	for i, field := range s.Fields {
		if values[i] = r.value(0); r.err != nil {
			return Tuple{}, fmt.Errorf("field %q: %w", field, r.err)
		}
	}
	if len(r.rest) > 0 {
		return Tuple{}, errMalformed
	}
	tuple := Tuple{from: &origin{stream: s, task: task}}
	tuple.fill(values)
	return tuple, nil
}

// A wireReader keeps its first error, after which it has nothing more to read.
type wireReader struct {
	rest   []byte
	codecs *codecSet
	err    error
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
	case wireFloat32:
		return math.Float32frombits(binary.LittleEndian.Uint32(r.take(4)))
	case wireFloat64:
		return math.Float64frombits(binary.LittleEndian.Uint64(r.take(8)))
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
		return r.user()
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
		n := readVarint(r, binary.Varint)
		v.SetInt(n)
		ok = v.Int() == n
	} else {
		n := r.uvarint()
		v.SetUint(n)
		ok = v.Uint() == n
	}
	if !ok {
		r.fail(errMalformed)
	}
	return v.Interface()
}

func (r *wireReader) user() any {
	name, data := string(r.sized()), r.sized()
	c, ok := r.codecs.byName[name]
	if !ok {
		r.fail(fmt.Errorf("there is no codec named %q; register it with Builder.Codec", name))
	}
	if r.err != nil {
		return nil
	}
	v, err := c.decode(bytes.Clone(data))
	if err != nil {
		r.fail(fmt.Errorf("codec %q cannot decode its bytes: %w", name, err))
	}
	return v
}
