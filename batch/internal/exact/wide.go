package exact

import (
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
)

// A wide decimal has up to WideDigits digits, WideScale of them after the point.
const (
	WideDigits = 76
	WideScale  = 18
)

// Wide is an unsigned 256-bit integer, lowest word first.
type Wide [4]uint64

// SplitWide returns the size and the sign of n.
func SplitWide(n decimal256.Num) (size Wide, negative bool) {
	if int64(n.Array()[3]) < 0 {
		return n.Negate().Array(), true
	}
	return n.Array(), false
}

// Signed undoes SplitWide.
func (w Wide) Signed(negative bool) decimal256.Num {
	n := decimal256.New(w[3], w[2], w[1], w[0])
	if negative {
		return n.Negate()
	}
	return n
}

// Mul returns w × k, and whether that is below 2^255.
func (w Wide) Mul(k uint64) (product Wide, ok bool) {
	var carry uint64
	for i, word := range w {
		hi, lo := bits.Mul64(word, k)
		var over uint64
		product[i], over = bits.Add64(lo, carry, 0)
		carry = hi + over
	}
	return product, carry == 0 && int64(product[3]) >= 0
}

// Div returns w / k and the remainder.
func (w Wide) Div(k uint64) (quotient Wide, remainder uint64) {
	if w[3]|w[2] == 0 && w[1] < k { // nearly always
		quotient[0], remainder = bits.Div64(w[1], w[0], k)
		return quotient, remainder
	}
	for i := len(w) - 1; i >= 0; i-- {
		quotient[i], remainder = bits.Div64(remainder, w[i], k)
	}
	return quotient, remainder
}

// Widen returns the wide decimal that equals n at a scale of at most WideScale.
func Widen(n decimal128.Num, scale int) decimal256.Num {
	m, negative := split(n)
	w, _ := Wide{m.lo, m.hi}.Mul(powers[WideScale-scale]) // at most 188 bits
	return w.Signed(negative)
}

// Narrow returns a wide decimal in 128 bits, at the largest scale at which it has at most
// MaxDigits digits. It fails if that would drop a digit that is not zero.
func Narrow(n decimal256.Num) (unscaled decimal128.Num, scale int, ok bool) {
	w, negative := SplitWide(n)
	for scale = WideScale; scale >= 0; scale-- {
		m := magnitude{w[1], w[0]}
		if w[3]|w[2] == 0 && m.fits() {
			return m.signed(negative), scale, true
		}
		var digit uint64
		w, digit = w.Div(10)
		if digit != 0 {
			break
		}
	}
	return decimal128.Num{}, 0, false
}

// AppendWide appends a wide decimal in plain digits, without zeros at the end of its fraction.
func AppendWide(dst []byte, n decimal256.Num) []byte {
	w, negative := SplitWide(n)
	if negative {
		dst = append(dst, '-')
	}
	whole, fraction := w.Div(powers[WideScale])
	if whole[3]|whole[2]|whole[1] == 0 {
		dst = Append(dst, decimal128.FromU64(whole[0]), 0)
	} else {
		dst = whole.Signed(false).BigInt().Append(dst, 10)
	}
	if fraction == 0 {
		return dst
	}
	var buffer [2 + WideScale]byte
	trimmed, scale := Trim(decimal128.FromU64(fraction), WideScale)
	return append(dst, Append(buffer[:0], trimmed, scale)[len("0"):]...)
}
