package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/galestream/gale/internal/short"
)

// ErrCorrupt is wrapped by every error about damaged frames or encoded rows.
var ErrCorrupt = errors.New("corrupt data")

// DecodeRows undoes EncodeRows. A null in encoded gives a null in every column.
// For bytes that EncodeRows cannot have made from this schema, the error wraps ErrCorrupt.
func DecodeRows(schema Schema, encoded *Column) ([]*Column, error) {
	if !encoded.typ.Kind.isText() {
		return nil, fmt.Errorf("cannot decode rows from a column of type %v", encoded.typ)
	}
	d := rowDecoder{encoded: encoded, next: spareOffsets.get(encoded.n), ends: encoded.offsets[1:]}
	defer spareOffsets.put(d.next)
	copy(d.next, encoded.offsets)
	columns := make([]*Column, len(schema))
	for i := range columns {
		columns[i] = new(Column)
	}
	if err := d.decode(schema, columns); err != nil {
		return nil, err
	}
	return columns, nil
}

func (d *rowDecoder) decode(schema Schema, columns []*Column) error {
	for i, f := range schema {
		if err := f.Type.Check(); err != nil {
			return fmt.Errorf("column %q: %w", f.Name, err)
		}
		// ReadEncoded's columns keep the memory of their numbers, which are only ever copied out.
		c := columns[i]
		*c = Column{
			typ: f.Type, n: d.encoded.n, sole: true,
			ints: c.ints[:0], uints: c.uints[:0], floats: c.floats[:0], decimals: c.decimals[:0], wides: c.wides[:0],
		}
		if row := d.fill(c); row < d.encoded.n {
			return fmt.Errorf("%w: encoded row %d has no valid value for %v", ErrCorrupt, row, f)
		}
		if f.Type.IsNested() && !c.unpack() {
			return fmt.Errorf("%w: an encoded row has no valid value inside %v", ErrCorrupt, f)
		}
	}
	for row, end := range d.ends {
		if d.next[row] != end {
			return fmt.Errorf("%w: encoded row %d has %d bytes more than %v takes", ErrCorrupt, row, end-d.next[row], schema)
		}
	}
	return nil
}

// rowDecoder reads one column at a time, so that each loop handles one type.
// Its loops return the number of rows done, which falls short at a malformed one.
type rowDecoder struct {
	encoded *Column
	// What is unread of row i lies from next[i] to ends[i].
	next, ends []int32
}

func (d *rowDecoder) fill(c *Column) int {
	switch c.typ.Kind {
	case KindBool:
		return d.bools(c)
	case KindInt, KindTime:
		c.ints = spareInts.grow(c.ints, c.n)[:c.n]
		done := decodeUints(d, c, c.ints)
		for i, v := range c.ints {
			c.ints[i] = int64(uint64(v)>>1) ^ -(v & 1)
		}
		return done
	case KindUint:
		c.uints = spareUints.grow(c.uints, c.n)[:c.n]
		return decodeUints(d, c, c.uints)
	case KindFloat:
		return d.floats(c)
	case KindDecimal:
		return d.decimals(c)
	case KindWideDecimal:
		return d.wides(c)
	default:
		return d.strings(c)
	}
}

// null takes a row whose next byte is zero or missing, and reports whether that is a null.
func (d *rowDecoder) null(c *Column, row int) bool {
	c.markNull(row)
	if d.next[row] == d.ends[row] {
		return d.encoded.IsNull(row)
	}
	d.next[row]++
	return true
}

func (d *rowDecoder) bools(c *Column) int {
	c.data = make([]byte, (c.n+7)/8)
	for row, at := range d.next {
		switch src := d.encoded.data[at:d.ends[row]]; {
		case len(src) == 0 || src[0] == 0:
			if !d.null(c, row) {
				return row
			}
		case src[0] > 2:
			return row
		default:
			c.data[row>>3] |= (src[0] - 1) << (row & 7)
			d.next[row]++
		}
	}
	return c.n
}

func decodeUints[T int64 | uint64](d *rowDecoder, c *Column, values []T) int {
	data := d.encoded.data
	for row, at := range d.next {
		switch src := data[at:d.ends[row]]; {
		case len(src) == 0 || src[0] == 0:
			values[row] = 0
			if !d.null(c, row) {
				return row
			}
		case src[0] < 0x80:
			values[row], d.next[row] = T(src[0]-1), at+1
		default:
			v, size := longUint(src)
			if size == 0 {
				return row
			}
			values[row], d.next[row] = T(v), at+int32(size)
		}
	}
	return c.n
}

// longUint reads what putUint wrote, which the loops do themselves for one byte. The size is 0 if it is malformed.
func longUint(src []byte) (v uint64, size int) {
	const last = binary.MaxVarintLen64 - 1
	for i, b := range src {
		if i == last && b > 1 && (b != 2 || v != 0) {
			break // past 2^64
		}
		v |= uint64(b&0x7f) << (7 * i & 63)
		if b == 0 {
			break
		}
		if b < 0x80 {
			return v - 1, i + 1
		}
	}
	return 0, 0
}

func (d *rowDecoder) floats(c *Column) int {
	c.floats = spareFloats.grow(c.floats, c.n)[:c.n]
	for row, at := range d.next {
		switch src := d.encoded.data[at:d.ends[row]]; {
		case len(src) == 0 || src[0] == 0:
			c.floats[row] = 0
			if !d.null(c, row) {
				return row
			}
		case src[0] != 1 || len(src) < 9:
			return row
		default:
			v := binary.LittleEndian.Uint64(src[1:])
			c.floats[row], d.next[row] = math.Float64frombits(v), at+9
			if canonicalBits(c.floats[row]) != v {
				return row
			}
		}
	}
	return c.n
}

func (d *rowDecoder) decimals(c *Column) int {
	c.decimals = spareDecimals.grow(c.decimals, c.n)[:c.n]
	data := d.encoded.data
	for row, at := range d.next {
		src := data[at:d.ends[row]]
		if len(src) == 0 || src[0] == 0 {
			c.decimals[row] = (decimal128.Num{})
			if !d.null(c, row) {
				return row
			}
			continue
		}
		size := int(src[0])
		if size > min(maxFixedSize, len(src)) || src[size-1] == 0 {
			return row
		}
		var lo, hi uint64
		if rest := data[at+1:]; size <= 9 && len(rest) >= 8 {
			lo = binary.LittleEndian.Uint64(rest) & (1<<(8*uint(size-1)) - 1)
		} else {
			var wide [16]byte
			copy(wide[:], src[1:size])
			lo, hi = binary.LittleEndian.Uint64(wide[:]), binary.LittleEndian.Uint64(wide[8:])
		}
		sign := -(lo & 1)
		c.decimals[row], d.next[row] = decimal128.New(int64(hi>>1^sign), (lo>>1|hi<<63)^sign), at+int32(size)
	}
	return c.n
}

func (d *rowDecoder) strings(c *Column) int {
	c.offsets = spareOffsets.get(c.n + 1)
	c.offsets[0] = 0
	data := d.encoded.data
	for row, at := range d.next {
		src := data[at:d.ends[row]]
		if len(src) == 0 || src[0] == 0 {
			if !d.null(c, row) {
				return row
			}
			c.offsets[row+1] = c.offsets[row]
			continue
		}
		n := uint64(src[0] - 1)
		size := 1
		if src[0] >= 0x80 {
			n, size = longUint(src)
		}
		if size == 0 || n > uint64(len(src)-size) {
			return row
		}
		c.offsets[row+1], d.next[row] = c.offsets[row]+int32(n), at+int32(size)+int32(n)
	}
	size := int(c.offsets[c.n])
	content := spareBytes.get(size + short.Slack)
	for row, after := range d.next {
		n := c.offsets[row+1] - c.offsets[row]
		short.Copy(content[c.offsets[row]:], data[after-n:], int(n))
	}
	c.data = content[:size]
	return c.n
}
