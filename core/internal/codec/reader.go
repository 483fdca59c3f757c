package codec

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

// ErrMalformed is the error for bytes that no writer makes.
var ErrMalformed = errors.New("the encoding is malformed")

var numberTypes = lo.Invert(wireNumbers)

// A Reader keeps its first error, after which it has nothing more to read.
type Reader struct {
	Rest   []byte
	Large  Attachments // it gives these away
	Codecs *Set
	Err    error
}

// Below reads a number under limit, or fails and returns zero.
func (r *Reader) Below(limit int) int {
	if n := r.Uvarint(); r.Require(n < uint64(limit)) {
		return int(n)
	}
	return 0
}

// Require fails unless ok, and reports whether all is still well.
func (r *Reader) Require(ok bool) bool {
	if !ok {
		r.Fail(ErrMalformed)
	}
	return r.Err == nil
}

// Word reads 8 bytes, little-endian.
func (r *Reader) Word() uint64 { return binary.LittleEndian.Uint64(r.Take(8)) }

// Flag reads a number that is 0 or 1.
func (r *Reader) Flag() bool { return r.Below(2) == 1 }

// Varint reads a signed number.
func (r *Reader) Varint() int64 { return readVarint(r, binary.Varint) }

func (r *Reader) attachment() (data []byte) {
	if r.Require(len(r.Large) > 0) {
		data = r.Large[0]
		r.Large[0] = nil
		r.Large = r.Large[1:]
	}
	return data
}

// Fail keeps err if it is the first. It accepts nil.
func (r *Reader) Fail(err error) {
	if r.Err == nil && err != nil {
		r.Rest = nil
		r.Err = err
	}
}

// Take reads n bytes, which share the memory of the input. After a failure they are zeros.
func (r *Reader) Take(n int) []byte {
	if n > len(r.Rest) {
		r.Fail(ErrMalformed)
		return make([]byte, n)
	}
	taken := r.Rest[:n]
	r.Rest = r.Rest[n:]
	return taken
}

// Uvarint reads an unsigned number.
func (r *Reader) Uvarint() uint64 { return readVarint(r, binary.Uvarint) }

func readVarint[N int64 | uint64](r *Reader, parse func([]byte) (N, int)) N {
	v, n := parse(r.Rest)
	if n <= 0 {
		r.Fail(ErrMalformed)
		return 0
	}
	r.Rest = r.Rest[n:]
	return v
}

// count reads a length, or a number of items that each take a byte at least.
func (r *Reader) count() int {
	n := r.Uvarint()
	if n > uint64(len(r.Rest)) {
		r.Fail(ErrMalformed)
		return 0
	}
	return int(n)
}

// Sized undoes [AppendSized], without a copy.
func (r *Reader) Sized() []byte { return r.Take(r.count()) }

// Items reads a count and calls read that many times. Callers grow their result
// as they go, so that a false count costs no memory.
func (r *Reader) Items(read func()) {
	for n := r.count(); n > 0 && r.Err == nil; n-- {
		read()
	}
}

// Value undoes [Set.AppendValue]. Callers pass 0 for the depth.
func (r *Reader) Value(depth int) any {
	if depth > maxNesting {
		r.Fail(errTooDeep)
	}
	switch tag := r.Take(1)[0]; tag {
	case wireNil:
		return nil
	case wireFalse, wireTrue:
		return tag == wireTrue
	case wireInt:
		n := r.Varint()
		r.Require(int64(int(n)) == n)
		return int(n)
	case wireInt64:
		return r.Varint()
	case wireFloat32:
		return math.Float32frombits(binary.LittleEndian.Uint32(r.Take(4)))
	case wireFloat64:
		return math.Float64frombits(r.Word())
	case wireString:
		return string(r.Sized())
	case wireBytes:
		return bytes.Clone(r.Sized())
	case wireTime:
		var t time.Time
		r.Fail(t.UnmarshalBinary(r.Sized()))
		return t
	case wireStrings:
		list := []string{}
		r.Items(func() { list = append(list, string(r.Sized())) })
		return list
	case wireList:
		list := []any{}
		r.Items(func() { list = append(list, r.Value(depth+1)) })
		return list
	case wireMap:
		m := map[string]any{}
		r.Items(func() {
			key := string(r.Sized())
			m[key] = r.Value(depth + 1)
		})
		return m
	case wireUser:
		return r.user(r.Sized(), bytes.Clone(r.Sized()))
	case wireNilOf:
		v, ok := wireNils[r.Take(1)[0]]
		r.Require(ok)
		return v
	case wireLargeBytes:
		return r.attachment()
	case wireLargeUser:
		return r.user(r.Sized(), r.attachment())
	default:
		return r.number(tag)
	}
}

func (r *Reader) number(tag byte) any {
	t, ok := numberTypes[tag]
	if tag == wireTaskID {
		t = r.Codecs.TaskID
		ok = t != nil
	}
	if !ok {
		r.Fail(ErrMalformed)
		return nil
	}
	v := reflect.New(t).Elem()
	if v.CanInt() {
		n := r.Varint()
		v.SetInt(n)
		ok = v.Int() == n
	} else {
		n := r.Uvarint()
		v.SetUint(n)
		ok = v.Uint() == n
	}
	r.Require(ok)
	return v.Interface()
}

func (r *Reader) user(name, data []byte) any {
	c, ok := r.Codecs.byName[string(name)]
	if !ok {
		r.Fail(fmt.Errorf("there is no codec named %q; register it with Builder.Codec", name))
	}
	if r.Err != nil {
		return nil
	}
	v, err := c.Decode(data)
	if err != nil {
		r.Fail(fmt.Errorf("codec %q cannot decode its bytes: %w", name, err))
	}
	return v
}
