package batch

import (
	"bytes"
	"encoding/binary"
	"math"
)

// AppendOrdered appends bytes that sort as value i does, so that the bytes of
// several columns in a row sort by all of them. NaN comes before other floats,
// strings go by their bytes, and nulls come last in both directions.
func (c *Column) AppendOrdered(dst []byte, i int, descending bool) []byte {
	if c.IsNull(i) {
		return append(dst, 1)
	}
	dst = append(dst, 0)
	start := len(dst)
	const sign = 1 << 63
	switch c.typ.Kind {
	case KindBool:
		dst = append(dst, 0)
		if c.Bool(i) {
			dst[start] = 1
		}
	case KindInt, KindTime:
		dst = binary.BigEndian.AppendUint64(dst, uint64(c.ints[i])^sign)
	case KindUint:
		dst = binary.BigEndian.AppendUint64(dst, c.uints[i])
	case KindFloat:
		dst = binary.BigEndian.AppendUint64(dst, orderedFloat(c.floats[i]))
	case KindDecimal:
		dst = binary.BigEndian.AppendUint64(dst, uint64(c.decimals[i].HighBits())^sign)
		dst = binary.BigEndian.AppendUint64(dst, c.decimals[i].LowBits())
	case KindWideDecimal:
		words := c.wides[i].Array()
		for _, word := range [...]uint64{words[3] ^ sign, words[2], words[1], words[0]} {
			dst = binary.BigEndian.AppendUint64(dst, word)
		}
	case KindString, KindBytes:
		// Zero bytes are escaped, so that the two which end the value sort before any more of it.
		for rest, found := c.Bytes(i), true; found; {
			var part []byte
			if part, rest, found = bytes.Cut(rest, []byte{0}); found {
				dst = append(append(dst, part...), 0, 0xff)
			} else {
				dst = append(append(dst, part...), 0, 0)
			}
		}
	}
	if descending {
		for j := start; j < len(dst); j++ {
			dst[j] = ^dst[j]
		}
	}
	return dst
}

func orderedFloat(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return 0
	case f < 0:
		return ^math.Float64bits(f)
	default:
		return math.Float64bits(f) | 1<<63 // which makes the two zeros one
	}
}
