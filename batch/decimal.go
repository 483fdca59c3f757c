package batch

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/galestream/gale/batch/internal/exact"
)

// Decimal is an exact number of up to 38 digits: an integer, and a scale from
// 0 to 38 that says how many of its digits follow the point. The zero value is 0.
//
// The == operator compares the scales too, so it tells 1.5 from 1.50. Cmp does not.
type Decimal struct {
	unscaled decimal128.Num
	scale    int
}

// NewDecimal returns unscaled × 10^-scale: NewDecimal(1999, 2) is 19.99.
// It panics unless the scale is from 0 to 38.
func NewDecimal(unscaled int64, scale int) Decimal {
	return DecimalOf(decimal128.FromI64(unscaled), scale)
}

// DecimalOf is NewDecimal for a 128-bit integer, such as a column holds.
func DecimalOf(n decimal128.Num, scale int) Decimal {
	if !validScale(scale) {
		panic(errScale)
	}
	return Decimal{n, scale}
}

var errScale = errors.New("the scale of a Decimal must be from 0 to 38")

func validScale(scale int) bool { return 0 <= scale && scale <= exact.MaxDigits }

// ParseDecimal reads a number such as "19.90" or "-2.5e3". It never rounds.
func ParseDecimal(s string) (Decimal, error) {
	var d Decimal
	n, err := exact.Parse([]byte(s))
	if err == nil {
		d.unscaled, d.scale, err = n.AsWritten()
	}
	if err != nil {
		return Decimal{}, fmt.Errorf("cannot read %.60q as a decimal: %w", s, err)
	}
	return d, nil
}

// Unscaled returns the digits without the point.
func (d Decimal) Unscaled() decimal128.Num { return d.unscaled }

// Scale returns the number of digits after the point.
func (d Decimal) Scale() int { return d.scale }

// Rescale returns the same value with scale digits after the point, or an
// error if that would change it. Use Round to give up digits.
func (d Decimal) Rescale(scale int) (Decimal, error) {
	if !validScale(scale) {
		return Decimal{}, errScale
	}
	n, err := exact.Shift(d.unscaled, scale-d.scale)
	if err != nil {
		return Decimal{}, fmt.Errorf("%v does not fit scale %d: %w", d, scale, err)
	}
	return Decimal{n, scale}, nil
}

// Round returns the nearest value with at most scale digits after the point.
// Halves go away from zero. It panics if scale is negative.
func (d Decimal) Round(scale int) Decimal {
	if scale >= d.scale {
		return d
	}
	return DecimalOf(exact.Round(d.unscaled, d.scale-scale), scale)
}

// Trim returns the same value at its smallest scale: 19.90 becomes 19.9.
// Trimmed decimals of equal value are ==.
func (d Decimal) Trim() Decimal {
	d.unscaled, d.scale = exact.Trim(d.unscaled, d.scale)
	return d
}

// Cmp returns -1, 0 or 1 as d is less than, equal to or greater than e.
func (d Decimal) Cmp(e Decimal) int { return exact.Compare(d.unscaled, d.scale, e.unscaled, e.scale) }

// Add returns d + e at the larger of their scales, or an error if the sum has more than 38 digits.
func (d Decimal) Add(e Decimal) (Decimal, error) {
	return d.combine(e, "+", decimal128.Num.Add, (*big.Int).Add)
}

// Sub returns d - e, as Add does the sum.
func (d Decimal) Sub(e Decimal) (Decimal, error) {
	return d.combine(e, "-", decimal128.Num.Sub, (*big.Int).Sub)
}

func (d Decimal) combine(e Decimal, op string,
	narrow func(a, b decimal128.Num) decimal128.Num, wide func(z, a, b *big.Int) *big.Int,
) (Decimal, error) {
	scale := max(d.scale, e.scale)
	a, aErr := exact.Shift(d.unscaled, scale-d.scale)
	b, bErr := exact.Shift(e.unscaled, scale-e.scale)
	if aErr == nil && bErr == nil && exact.Fits(a) && exact.Fits(b) {
		// A result that wraps 128 bits lands outside 38 digits too.
		if n := narrow(a, b); exact.Fits(n) {
			return Decimal{n, scale}, nil
		}
	}
	return d.result(op, e, wide(new(big.Int), d.bigAt(scale), e.bigAt(scale)), scale)
}

// Mul returns d × e at the sum of their scales, or an error if the product has more than 38 digits.
func (d Decimal) Mul(e Decimal) (Decimal, error) {
	scale := d.scale + e.scale
	_, dSmall := exact.Int64(d.unscaled)
	_, eSmall := exact.Int64(e.unscaled)
	if dSmall && eSmall && validScale(scale) {
		return Decimal{d.unscaled.Mul(e.unscaled), scale}, nil
	}
	return d.result("×", e, new(big.Int).Mul(d.bigAt(d.scale), e.bigAt(e.scale)), scale)
}

// Div returns d ÷ e, rounded to scale digits after the point with halves away from zero. It
// returns an error if e is zero or the quotient has more than 38 digits.
func (d Decimal) Div(e Decimal, scale int) (Decimal, error) {
	if !validScale(scale) {
		return Decimal{}, errScale
	}
	if e.Sign() == 0 {
		return Decimal{}, fmt.Errorf("cannot divide %v by zero", d)
	}
	// The quotient is cut off at one more digit, which is all that rounding a half away from zero looks at.
	n := d.bigAt(d.scale + e.scale + scale + 1)
	n.Quo(n, e.bigAt(e.scale+d.scale))
	n.Add(n, big.NewInt(int64(5*n.Sign())))
	return d.result("÷", e, n.Quo(n, big.NewInt(10)), scale)
}

// Sign returns -1, 0 or 1 as d is below, at or above zero.
func (d Decimal) Sign() int { return d.unscaled.Sign() }

// Neg returns -d.
func (d Decimal) Neg() Decimal { return Decimal{d.unscaled.Negate(), d.scale} }

// Abs returns d without its sign.
func (d Decimal) Abs() Decimal { return Decimal{d.unscaled.Abs(), d.scale} }

func (d Decimal) bigAt(scale int) *big.Int {
	n := big.NewInt(d.unscaled.HighBits())
	n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(d.unscaled.LowBits()))
	return n.Mul(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale-d.scale)), nil))
}

// result narrows n, the outcome of d op e, giving up zeros after the point if it must.
func (d Decimal) result(op string, e Decimal, n *big.Int, scale int) (Decimal, error) {
	r, err := ParseDecimal(n.String() + "e-" + strconv.Itoa(scale))
	if err != nil {
		return Decimal{}, fmt.Errorf("%v %s %v has %w", d, op, e, exact.ErrRange)
	}
	return r, nil
}

// Int64 returns the value, or an error if it has a fraction or is out of range.
func (d Decimal) Int64() (int64, error) {
	n, err := exact.Shift(d.unscaled, -d.scale)
	v, ok := exact.Int64(n)
	if err != nil || !ok {
		return 0, fmt.Errorf("%v does not fit an int64", d)
	}
	return v, nil
}

// Float64 returns the nearest float.
func (d Decimal) Float64() float64 {
	// Both operands are exact floats here, so the division rounds once.
	if v, ok := exact.Int64(d.unscaled); ok && -1<<53 <= v && v <= 1<<53 && d.scale <= 22 {
		return float64(v) / math.Pow10(d.scale)
	}
	var buffer [48]byte
	f, _ := strconv.ParseFloat(string(exact.Append(buffer[:0], d.unscaled, d.scale)), 64) // always in range
	return f
}

// String returns plain digits, as many after the point as the scale, and never an exponent.
func (d Decimal) String() string { return string(exact.Append(nil, d.unscaled, d.scale)) }

// MarshalJSON returns a JSON number without zeros at the end of its fraction.
func (d Decimal) MarshalJSON() ([]byte, error) {
	d = d.Trim()
	return exact.Append(nil, d.unscaled, d.scale), nil
}

// UnmarshalJSON reads a number or a quoted number. Null changes nothing.
func (d *Decimal) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	parsed, err := ParseDecimal(string(bytes.Trim(text, `"`)))
	if err == nil {
		*d = parsed
	}
	return err
}
