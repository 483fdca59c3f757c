package codec

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"
)

// A value is one of these tags and a payload, and comes back with the Go type that it had.
// Whole numbers are varints, and a length or count goes before what it measures. New tags go last.
const (
	wireNil byte = iota
	wireFalse
	wireTrue
	wireInt
	wireInt8
	wireInt16
	wireInt32
	wireInt64
	wireUint
	wireUint8
	wireUint16
	wireUint32
	wireUint64
	wireFloat32 // 4 bytes, little-endian
	wireFloat64 // 8 bytes
	wireString
	wireBytes
	wireStrings
	wireTime // as time.Time marshals it: the instant and the zone's offset
	wireDuration
	wireTaskID
	wireList
	wireMap  // keys and values in turn, in the order of the keys
	wireUser // the codec's name, then its bytes

	// These two leave their bytes out, to go beside the tuple.
	wireLargeBytes
	wireLargeUser // the codec's name

	wireNilOf // the tag of a slice or map type; it is not the same as an empty one
)

// wireNils has what follows wireNilOf.
var wireNils = map[byte]any{wireBytes: []byte(nil), wireStrings: []string(nil), wireList: []any(nil), wireMap: map[string]any(nil)}

// minLarge is the size from which bytes are worth a message of their own, which
// spares both sides a copy.
const minLarge = 32 << 10

// Attachments are the large parts of some values, in order. A nil one takes none.
type Attachments [][]byte

func (a *Attachments) takes(data []byte) bool {
	if a == nil || len(data) < minLarge {
		return false
	}
	*a = append(*a, data)
	return true
}

// maxNesting bounds lists and maps within each other, and so stops at a cycle.
const maxNesting = 100

var errTooDeep = fmt.Errorf("lists and maps are nested more than %d deep", maxNesting)

// wireNumbers has the whole numbers but int and int64, which are too common to look up.
var wireNumbers = map[reflect.Type]byte{
	reflect.TypeFor[uint](): wireUint, reflect.TypeFor[uint64](): wireUint64,
	reflect.TypeFor[int8](): wireInt8, reflect.TypeFor[uint8](): wireUint8,
	reflect.TypeFor[int16](): wireInt16, reflect.TypeFor[uint16](): wireUint16,
	reflect.TypeFor[int32](): wireInt32, reflect.TypeFor[uint32](): wireUint32,
	reflect.TypeFor[time.Duration](): wireDuration,
}

// AppendValue encodes a value. Callers pass 0 for the depth. If large is not nil, it takes the long byte strings.
func (s *Set) AppendValue(b []byte, value any, depth int, large *Attachments) (_ []byte, err error) {
	if depth > maxNesting {
		return nil, errTooDeep
	}
	switch v := value.(type) {
	case nil:
		return append(b, wireNil), nil
	case bool:
		if v {
			return append(b, wireTrue), nil
		}
		return append(b, wireFalse), nil
	case int:
		return binary.AppendVarint(append(b, wireInt), int64(v)), nil
	case int64:
		return binary.AppendVarint(append(b, wireInt64), v), nil
	case float32:
		return binary.LittleEndian.AppendUint32(append(b, wireFloat32), math.Float32bits(v)), nil
	case float64:
		return binary.LittleEndian.AppendUint64(append(b, wireFloat64), math.Float64bits(v)), nil
	case string:
		return AppendSized(append(b, wireString), v), nil
	case []byte:
		if v == nil {
			return append(b, wireNilOf, wireBytes), nil
		}
		if large.takes(v) {
			return append(b, wireLargeBytes), nil
		}
		return AppendSized(append(b, wireBytes), v), nil
	case time.Time:
		data, err := v.MarshalBinary()
		return AppendSized(append(b, wireTime), data), err
	case []string:
		if v == nil {
			return append(b, wireNilOf, wireStrings), nil
		}
		b = binary.AppendUvarint(append(b, wireStrings), uint64(len(v)))
		for _, item := range v {
			b = AppendSized(b, item)
		}
		return b, nil
	case []any:
		if v == nil {
			return append(b, wireNilOf, wireList), nil
		}
		b = binary.AppendUvarint(append(b, wireList), uint64(len(v)))
		for _, item := range v {
			if b, err = s.AppendValue(b, item, depth+1, large); err != nil {
				return nil, err
			}
		}
		return b, nil
	case map[string]any:
		if v == nil {
			return append(b, wireNilOf, wireMap), nil
		}
		b = binary.AppendUvarint(append(b, wireMap), uint64(len(v)))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if b, err = s.AppendValue(AppendSized(b, key), v[key], depth+1, large); err != nil {
				return nil, err
			}
		}
		return b, nil
	}

	v := reflect.ValueOf(value)
	switch tag, isNumber := wireNumbers[v.Type()]; {
	case isNumber && v.CanInt():
		return binary.AppendVarint(append(b, tag), v.Int()), nil
	case isNumber:
		return binary.AppendUvarint(append(b, tag), v.Uint()), nil
	case v.Type() == s.TaskID:
		return binary.AppendVarint(append(b, wireTaskID), v.Int()), nil
	}
	c, ok := s.byType[v.Type()]
	if !ok {
		return nil, fmt.Errorf("there is no codec for %T; register one with Builder.Codec", value)
	}
	data, err := c.Encode(value)
	if err != nil {
		return nil, fmt.Errorf("codec %q cannot encode this %T: %w", c.Name, value, err)
	}
	if large.takes(data) {
		return AppendSized(append(b, wireLargeUser), c.Name), nil
	}
	return AppendSized(AppendSized(append(b, wireUser), c.Name), data), nil
}

// AppendSized appends a length and then the bytes.
func AppendSized[S string | []byte](b []byte, s S) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}
