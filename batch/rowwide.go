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

func putWide(dst *[maxWideSize]byte, v decimal256.Num) (size int) {
	w, negative := exact.SplitWide(v)
	flag := byte(fineFlag)
	if coarse, rest := w.Div(coarseUnit); rest == 0 {
		w, flag = coarse, 0
	}
	if w[3]|w[2]|w[1]|w[0]>>63 == 0 { // nearly always
		zigzag := w[0] << 1
		if negative {
			zigzag--
		}
		binary.LittleEndian.PutUint64(dst[1:], zigzag)
		size = 1 + (bits.Len64(zigzag)+7)>>3
		dst[0] = byte(size) | flag
		return size
	}
	words := w.Signed(negative).Array()
	sign, carried := uint64(int64(words[3])>>63), uint64(0)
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
			c.wides[row] = fromCoarse(int64(zigzag>>1) ^ -int64(zigzag&1))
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

// fromCoarse returns n × coarseUnit.
func fromCoarse(n int64) decimal256.Num {
	sign := uint64(n >> 63)
	hi, lo := bits.Mul64(uint64(n), coarseUnit)
	return decimal256.New(sign, sign, hi-sign&coarseUnit, lo)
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
