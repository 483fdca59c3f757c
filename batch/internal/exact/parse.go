package exact

import (
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// Number is a number as it was written, before a scale is chosen for it.
type Number struct {
	digits   magnitude // without zeros at the end
	long     bool      // digits could not hold them all
	negative bool
	needs    int64 // the value is digits × 10^-needs
	written  int64 // needs, were the zeros at the end counted
}

// maxExponent is where exponents stop growing. It is far beyond the length of
// any text, so the digits cannot bring such a number back into range.
const maxExponent = 1 << 50

// Parse reads an optional sign, digits with an optional point, and an optional
// exponent. Its time follows the length of the text, whatever the exponent.
func Parse(text []byte) (Number, error) {
	var n Number
	text, n.negative = cutSign(text)
	var zeros int64
	var point, sawDigit bool
	i := 0
	for ; i < len(text) && text[i]|0x20 != 'e'; i++ {
		digit := text[i] - '0'
		switch {
		case text[i] == '.' && !point:
			point = true
			continue
		case digit > 9:
			return Number{}, ErrSyntax
		case digit == 0:
			zeros++
		default:
			n.push(zeros, digit)
			zeros = 0
		}
		sawDigit = true
		if point {
			n.written++
		}
	}
	exponent, ok := parseExponent(text[i:])
	if !ok || !sawDigit {
		return Number{}, ErrSyntax
	}
	n.written -= exponent
	if n.long || !n.digits.zero() {
		n.needs = n.written - zeros
	}
	return n, nil
}

// push adds some zeros and then one digit.
func (n *Number) push(zeros int64, digit byte) {
	m, ok := n.digits.up(zeros + 1)
	if !ok || !m.fits() {
		n.long = true
		return
	}
	n.digits = m.add(uint64(digit))
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// parseExponent reads nothing, or text that starts with the letter e.
func parseExponent(text []byte) (exponent int64, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	text, negative := cutSign(text[1:])
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		exponent = min(exponent*10+int64(c-'0'), maxExponent)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, len(text) > 0
}

// At returns the number × 10^scale, or ErrPlaces or ErrRange.
func (n Number) At(scale int) (decimal128.Num, error) {
	if n.needs > int64(scale) {
		return decimal128.Num{}, ErrPlaces
	}
	m, ok := n.digits.up(int64(scale) - n.needs)
	if n.long || !ok || !m.fits() {
		return decimal128.Num{}, ErrRange
	}
	return m.signed(n.negative), nil
}

// AsWritten returns the number at the scale it was written with or, if that
// takes too many digits, at the smallest that holds it.
func (n Number) AsWritten() (unscaled decimal128.Num, scale int, err error) {
	for _, places := range [...]int64{n.written, n.needs} {
		scale = int(min(max(places, 0), MaxDigits))
		if unscaled, err = n.At(scale); err == nil {
			break
		}
	}
	return unscaled, scale, err
}

// ParseAt returns the number in text × 10^scale, for a scale of at most 18.
func ParseAt(text []byte, scale int) (decimal128.Num, error) {
	if n, ok := parseShort(text, scale); ok {
		return n, nil
	}
	n, err := Parse(text)
	if err != nil {
		return decimal128.Num{}, err
	}
	return n.At(scale)
}

// LooksLikeFloat reports whether a number is written as a 64-bit float prints: with 15 to 17 significant digits.
func (n Number) LooksLikeFloat() bool {
	if n.long {
		return false
	}
	written, ok := n.digits.up(n.written - n.needs)
	return ok && written.hi == 0 && written.lo >= 1e14 && written.lo < 1e17
}

// Whole returns n × 10^scale, for a scale of at most 18.
func Whole(n uint64, scale int) decimal128.Num {
	hi, lo := bits.Mul64(n, powers[scale])
	return decimal128.New(int64(hi), lo)
}

// parseShort takes the usual case: no exponent, no spare places, and digits that fit 64 bits.
func parseShort(text []byte, scale int) (n decimal128.Num, ok bool) {
	text, negative := cutSign(text)
	if len(text) == 0 || len(text) > maxStep {
		return n, false
	}
	var digits uint64
	places := 0
	for i, c := range text {
		if c-'0' <= 9 {
			digits = digits*10 + uint64(c-'0')
			continue
		}
		if c != '.' || places > 0 || i == len(text)-1 {
			return n, false
		}
		places = len(text) - 1 - i
	}
	if places > scale {
		return n, false
	}
	n = Whole(digits, scale-places)
	if negative {
		n = n.Negate()
	}
	return n, true
}
