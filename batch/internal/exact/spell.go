package exact

import (
	"bytes"
	"strconv"
)

// maxPadding is the most zeros that AppendCanonical writes in place of an exponent.
const maxPadding = 100

// AppendCanonical appends the one spelling that a valid number shares with all that equal it:
// 200.0 and 2e2 are 200, 0.50 is 0.5 and -0 is 0. A number that would take over 100
// zeros to spell out gets an exponent, as 15e200 does.
func AppendCanonical(dst, text []byte) []byte {
	before, after, exponent, negative := cutDigits(text)
	var buffer [64]byte
	all := bytes.TrimLeft(append(append(buffer[:0], before...), after...), "0")
	digits := bytes.TrimRight(all, "0")
	if len(digits) == 0 {
		return append(dst, '0')
	}
	if exponent == maxExponent || exponent == -maxExponent {
		// Its true exponent is not known, and two numbers that differ must not become one.
		return append(dst, text...)
	}
	if negative {
		dst = append(dst, '-')
	}
	// The number is digits × 10^power, and point is where its point falls among them.
	power := exponent - int64(len(after)) + int64(len(all)-len(digits))
	point := int64(len(digits)) + power
	switch {
	case power > maxPadding || point < -maxPadding:
		dst = append(dst, digits...)
		return strconv.AppendInt(append(dst, 'e'), power, 10)
	case power >= 0:
		return appendZeros(append(dst, digits...), power)
	case point > 0:
		dst = append(dst, digits[:point]...)
		return append(append(dst, '.'), digits[point:]...)
	default:
		return append(appendZeros(append(dst, "0."...), -point), digits...)
	}
}

func appendZeros(dst []byte, n int64) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// cutDigits takes a valid number apart: the digits before and after its point, its exponent and its sign.
func cutDigits(text []byte) (before, after []byte, exponent int64, negative bool) {
	text, negative = cutSign(text)
	if e := bytes.IndexAny(text, "eE"); e >= 0 {
		exponent, _ = parseExponent(text[e:])
		text = text[:e]
	}
	before, after, _ = bytes.Cut(text, []byte("."))
	return before, after, exponent, negative
}
