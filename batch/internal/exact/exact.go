// Package exact does the 128-bit decimal arithmetic that batch and its formats
// share. Nothing here rounds in silence or allocates.
package exact

import (
	"cmp"
	"errors"
	"math/bits"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// MaxDigits is the precision of Arrow's decimal128.
const MaxDigits = 38

// Why a number has no exact form. Callers word these for people.
var (
	ErrSyntax = errors.New("not a number")
	ErrPlaces = errors.New("too many decimal places")
	ErrRange  = errors.New("more than 38 digits")
)

// magnitude is an unsigned 128-bit integer.
type magnitude struct{ hi, lo uint64 }

// limit is 10^MaxDigits.
var limit = magnitude{0x4b3b4ca85a86c47a, 0x098a224000000000}

const maxStep = 19

var powers = [maxStep + 1]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

func split(n decimal128.Num) (m magnitude, negative bool) {
	m = magnitude{uint64(n.HighBits()), n.LowBits()}
	if n.HighBits() < 0 {
		return m.negate(), true
	}
	return m, false
}

func (m magnitude) signed(negative bool) decimal128.Num {
	if negative {
		m = m.negate()
	}
	return decimal128.New(int64(m.hi), m.lo)
}

func (m magnitude) negate() magnitude {
	lo, borrow := bits.Sub64(0, m.lo, 0)
	return magnitude{-m.hi - borrow, lo}
}

func (m magnitude) zero() bool { return m.hi|m.lo == 0 }

func (m magnitude) fits() bool { return m.hi < limit.hi || m.hi == limit.hi && m.lo < limit.lo }

// add must not be given a sum past 128 bits.
func (m magnitude) add(k uint64) magnitude {
	lo, carry := bits.Add64(m.lo, k, 0)
	return magnitude{m.hi + carry, lo}
}

func (m magnitude) mul(k uint64) (product magnitude, ok bool) {
	carry, lo := bits.Mul64(m.lo, k)
	over, hi := bits.Mul64(m.hi, k)
	hi, carry = bits.Add64(hi, carry, 0)
	return magnitude{hi, lo}, over|carry == 0
}

func (m magnitude) div(k uint64) (quotient magnitude, remainder uint64) {
	if m.hi == 0 {
		return magnitude{0, m.lo / k}, m.lo % k
	}
	lo, remainder := bits.Div64(m.hi%k, m.lo, k)
	return magnitude{m.hi / k, lo}, remainder
}

// up multiplies by 10^places. Like down, it ends within three steps however large places is.
func (m magnitude) up(places int64) (result magnitude, ok bool) {
	for ok = true; ok && places > 0 && !m.zero(); places -= maxStep {
		m, ok = m.mul(powers[min(places, maxStep)])
	}
	return m, ok
}

// down divides by 10^places and reports whether nothing was lost.
func (m magnitude) down(places int64) (result magnitude, whole bool) {
	for whole = true; places > 0 && !m.zero(); places -= maxStep {
		var remainder uint64
		m, remainder = m.div(powers[min(places, maxStep)])
		whole = whole && remainder == 0
	}
	return m, whole
}

// Fits reports whether n has at most MaxDigits digits.
func Fits(n decimal128.Num) bool {
	m, _ := split(n)
	return m.fits()
}

// Int64 returns n if it fits.
func Int64(n decimal128.Num) (v int64, ok bool) {
	v = int64(n.LowBits())
	return v, n.HighBits() == v>>63
}

// Uint64 returns n if it fits.
func Uint64(n decimal128.Num) (v uint64, ok bool) { return n.LowBits(), n.HighBits() == 0 }

// Shift returns n × 10^places, or ErrPlaces or ErrRange.
func Shift(n decimal128.Num, places int) (decimal128.Num, error) {
	if places == 0 {
		return n, nil
	}
	m, negative := split(n)
	var ok bool
	if places < 0 {
		if m, ok = m.down(int64(-places)); !ok {
			return decimal128.Num{}, ErrPlaces
		}
	} else if m, ok = m.up(int64(places)); !ok || !m.fits() {
		return decimal128.Num{}, ErrRange
	}
	return m.signed(negative), nil
}

// Round drops the last places digits of n, at least one, and rounds halves away from zero.
func Round(n decimal128.Num, places int) decimal128.Num {
	m, negative := split(n)
	m, _ = m.down(int64(places - 1))
	m, _ = m.add(5).div(10)
	return m.signed(negative)
}

// Trim drops the zeros at the end of the fraction.
func Trim(n decimal128.Num, scale int) (decimal128.Num, int) {
	m, negative := split(n)
	if whole, ok := m.down(int64(scale)); ok {
		return whole.signed(negative), 0
	}
	for {
		shorter, digit := m.div(10)
		if digit != 0 {
			return m.signed(negative), scale
		}
		m, scale = shorter, scale-1
	}
}

// Compare orders two numbers by value.
func Compare(a decimal128.Num, aScale int, b decimal128.Num, bScale int) int {
	sign := a.Sign()
	if sign != b.Sign() {
		return cmp.Compare(sign, b.Sign())
	}
	x, _ := split(a)
	y, _ := split(b)
	x, ok := x.up(int64(bScale - aScale))
	if !ok {
		return sign
	}
	if y, ok = y.up(int64(aScale - bScale)); !ok {
		return -sign
	}
	return sign * cmp.Or(cmp.Compare(x.hi, y.hi), cmp.Compare(x.lo, y.lo))
}

// Append appends n in plain digits, with scale of them after the point.
func Append(dst []byte, n decimal128.Num, scale int) []byte {
	const zeros = "00000000000000000000000000000000000000"
	m, negative := split(n)
	if negative {
		dst = append(dst, '-')
	}
	var buffer, lowBuffer [40]byte
	var digits []byte
	if m.hi == 0 {
		digits = strconv.AppendUint(buffer[:0], m.lo, 10)
	} else {
		high, rest := m.div(powers[maxStep])
		low := strconv.AppendUint(lowBuffer[:0], rest, 10)
		digits = strconv.AppendUint(buffer[:0], high.lo, 10)
		digits = append(append(digits, zeros[:maxStep-len(low)]...), low...)
	}
	point := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case point <= 0:
		return append(append(append(dst, "0."...), zeros[:-point]...), digits...)
	default:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	}
}
