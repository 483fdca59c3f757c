package codec

import (
	"encoding"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/zeebo/xxh3"
)

// A fields grouping hashes each value as one of these tags and a payload.
// Workers of different releases must agree on a key's task, so neither the
// tags nor the payloads may ever change.
const (
	tagNil      = 0
	tagFalse    = 1
	tagTrue     = 2
	tagNatural  = 3 // 8 bytes, little-endian
	tagNegative = 4 // the same, in two's complement
	tagFloat    = 5 // IEEE 754 double, with one zero and one NaN
	tagBytes    = 6 // 8 bytes of length, then the bytes
	tagTime     = 7 // 8 bytes of Unix seconds, then 4 of nanoseconds

	canonicalNaN = 0x7ff8000000000000
)

// A KeyHasher hashes chosen values of tuples, reusing one buffer.
type KeyHasher struct {
	buf    []byte
	Codecs Set
}

// Hash returns the hash of the values at the positions.
func (h *KeyHasher) Hash(values []any, positions []int) (uint64, error) {
	b := h.buf[:0]
	for _, i := range positions {
		var err error
		if b, err = h.AppendKey(b, values[i]); err != nil {
			return 0, err
		}
	}
	h.buf = b
	return xxh3.Hash(b), nil
}

// AppendKey appends the bytes that are hashed for one value.
func (h *KeyHasher) AppendKey(b []byte, value any) ([]byte, error) {
	v := reflect.ValueOf(value)
	if value == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return append(b, tagNil), nil
	}
	switch {
	case v.Kind() == reflect.String:
		return append(appendWord(b, tagBytes, uint64(v.Len())), v.String()...), nil
	case v.CanInt() && v.Int() < 0:
		return appendWord(b, tagNegative, uint64(v.Int())), nil
	case v.CanInt():
		return appendWord(b, tagNatural, uint64(v.Int())), nil
	case v.CanUint():
		return appendWord(b, tagNatural, v.Uint()), nil
	case v.CanFloat():
		return appendWord(b, tagFloat, floatBits(v.Float())), nil
	case v.Kind() == reflect.Bool && v.Bool():
		return append(b, tagTrue), nil
	case v.Kind() == reflect.Bool:
		return append(b, tagFalse), nil
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return append(appendWord(b, tagBytes, uint64(v.Len())), v.Bytes()...), nil
	}
	switch value := value.(type) {
	case time.Time: // its binary form includes the zone, and equal instants must meet
		b = appendWord(b, tagTime, uint64(value.Unix()))
		return binary.LittleEndian.AppendUint32(b, uint32(value.Nanosecond())), nil
	case *time.Time:
		return h.AppendKey(b, *value)
	case encoding.BinaryMarshaler:
		data, err := value.MarshalBinary()
		if err != nil {
			return nil, fmt.Errorf("cannot group by this %T: %w", value, err)
		}
		return h.AppendKey(b, data)
	}
	if c, ok := h.Codecs.byType[v.Type()]; ok {
		data, err := c.Encode(value)
		if err != nil {
			return nil, fmt.Errorf("codec %q cannot encode this %T: %w", c.Name, value, err)
		}
		return h.AppendKey(b, data)
	}
	return nil, fmt.Errorf("cannot group by a %T; emit a number, string or byte slice, or give the type a codec or a MarshalBinary method", value)
}

func appendWord(b []byte, tag byte, word uint64) []byte {
	return binary.LittleEndian.AppendUint64(append(b, tag), word)
}

func floatBits(f float64) uint64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return canonicalNaN
	}
	return math.Float64bits(f)
}
