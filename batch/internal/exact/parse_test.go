package exact

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
)

var numberSyntax = regexp.MustCompile(`^[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE]([-+]?\d+))?$`)

// FuzzParse holds every way of reading a number to math/big.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"0", "-0.0", "+.5", "5.", "19.90", "-2.5e3", "25E-4", "54.900000000000006", "9999999999999999999", "1e99999999999999999999", "1.2.3", strings.Repeat("9", MaxDigits)} {
		f.Add(seed, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, places uint8) {
		scale := int(places % 19)
		n, err := Parse([]byte(text))
		got, atErr := ParseAt([]byte(text), scale)
		match := numberSyntax.FindStringSubmatch(text)
		if (err == nil) != (match != nil) || errors.Is(atErr, ErrSyntax) != (match == nil) {
			t.Fatalf("%q: Parse gives %v, and ParseAt %v", text, err, atErr)
		}
		if match == nil {
			return
		}
		if exponent, _ := strconv.Atoi(match[1]); exponent > 1000 || exponent < -1000 {
			return // math/big would write out the zeros
		}
		want := lo.Must(new(big.Rat).SetString(text))
		at := func(scale int) (*big.Int, bool) {
			scaled := new(big.Rat).Mul(want, lo.Must(new(big.Rat).SetString("1e"+strconv.Itoa(scale))))
			return scaled.Num(), scaled.IsInt() && len(new(big.Int).Abs(scaled.Num()).String()) <= MaxDigits
		}
		if digits, fits := at(scale); fits != (atErr == nil) || fits && got.BigInt().Cmp(digits) != 0 {
			t.Fatalf("%q at scale %d: got %v, %v", text, scale, got.BigInt(), atErr)
		}
		unscaled, written, err := n.AsWritten()
		possible := lo.SomeBy(lo.Range(MaxDigits+1), func(scale int) bool { return lo.T2(at(scale)).B })
		if possible != (err == nil) || possible && string(Append(nil, unscaled, written)) != want.FloatString(written) {
			t.Fatalf("%q as written: got %v at scale %d, %v", text, unscaled.BigInt(), written, err)
		}
		if rounded, err := RoundAt([]byte(text), scale); err == nil {
			// FloatString rounds halves away from zero too.
			if digits := lo.Must(new(big.Int).SetString(strings.Replace(want.FloatString(scale), ".", "", 1), 10)); rounded.BigInt().Cmp(digits) != 0 {
				t.Fatalf("%q rounded to %d places: got %v, want %v", text, scale, rounded.BigInt(), digits)
			}
		}
	})
}
