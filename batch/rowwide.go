package batch

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/galestream/gale/batch/internal/exact"
)

// In a row, a wide decimal that has at most nine places is written as a decimal(9) would be, which
// is four bytes shorter. So a stored decimal(9) also reads as the wide decimal of the same value.
// Any other is in its own units, and has fineFlag added to its size.
const (
	coarseUnit  = 1_000_000_000
	fineFlag    = 0x40
	maxWideSize = 33
)

func putWide(dst *[maxWideSize]byte, v *decimal256.Num) (size int) {
	words := v.Array()
	// Nearly always it is coarse, and fits 64 bits so. Dividing by 10^9 with no remainder is shifting
	// out 2^9 and multiplying by the inverse of 5^9. Multiplying back shows whether there was none.
	const inverse = 0x8e47ce423a2e9c6d
	n := int64((words[0]>>9 | words[1]<<55) * inverse)
	hi, lo := timesCoarseUnit(n)
	sign := uint64(n >> 63)
	if lo != words[0] || hi != words[1] || sign != words[2] || sign != words[3] {
		return putAnyWide(dst, *v)
	}
	zigzag := uint64(n<<1) ^ sign
	binary.LittleEndian.PutUint64(dst[1:], zigzag)
	size = 1 + (bits.Len64(zigzag)+7)>>3
	dst[0] = byte(size)
	return size
}

func putAnyWide(dst *[maxWideSize]byte, v decimal256.Num) (size int) {
	w, negative := exact.SplitWide(v)
	flag := byte(fineFlag)
	if coarse, rest := w.Div(coarseUnit); rest == 0 {
		w = coarse
		flag = 0
	}
	words := w.Signed(negative).Array()
	sign := uint64(int64(words[3]) >> 63)
	carried := uint64(0)
	for i, word := range words {
		zigzag := (word<<1 | carried) ^ sign
		carried = word >> 63
		binary.LittleEndian.PutUint64(dst[1+8*i:], zigzag)
		if zigzag != 0 {
			size = 1 + 8*i + (bits.Len64(zigzag)+7)>>3
		}
	}
	dst[0] = byte(size) | flag
	return size
}

func (d *rowDecoder) wides(c *Column) int {
	c.wides = spareWides.grow(c.wides, c.n)[:c.n]
	data := d.encoded.data
	for row, at := range d.next {
		src := data[at:d.ends[row]]
		if len(src) == 0 || src[0] == 0 {
			c.wides[row] = decimal256.Num{}
			if !d.null(c, row) {
				return row
			}
			continue
		}
		size := int(src[0] &^ fineFlag)
		if size == 0 || size > min(maxWideSize, len(src)) || src[size-1] == 0 {
			return row
		}
		d.next[row] = at + int32(size)
		fine := src[0]&fineFlag != 0
		if rest := data[at+1:]; !fine && size <= 9 && len(rest) >= 8 { // nearly always
			zigzag := binary.LittleEndian.Uint64(rest) & (1<<(8*uint(size-1)) - 1)
			sign := -(zigzag & 1)
			hi, lo := timesCoarseUnit(int64(zigzag>>1 ^ sign))
			c.wides[row] = decimal256.New(sign, sign, hi, lo)
			continue
		}
		var ok bool
		c.wides[row], ok = readWide(src[1:size], fine)
		if !ok {
			return row
		}
	}
	return c.n
}

// timesCoarseUnit returns the product in 128 bits.
func timesCoarseUnit(n int64) (hi, lo uint64) {
	hi, lo = bits.Mul64(uint64(n), coarseUnit)
	return hi - uint64(n>>63)&coarseUnit, lo
}

// readWide reports false for bytes that putWide cannot have written.
func readWide(zigzag []byte, fine bool) (decimal256.Num, bool) {
	var padded [40]byte
	copy(padded[:], zigzag)
	sign := -uint64(padded[0] & 1)
	word := func(i int) uint64 {
		return (binary.LittleEndian.Uint64(padded[8*i:])>>1 | uint64(padded[8*i+8])<<63) ^ sign
	}
	n := decimal256.New(word(3), word(2), word(1), word(0))
	w, negative := exact.SplitWide(n)
	if fine {
		_, rest := w.Div(coarseUnit)
		return n, rest != 0
	}
	w, ok := w.Mul(coarseUnit)
	return w.Signed(negative), ok
}
