package exact

import "github.com/apache/arrow/go/v17/arrow/decimal128"

// RoundAt returns the number in text × 10^scale, for a number of any length.
// It rounds halves away from zero.
func RoundAt(text []byte, scale int) (decimal128.Num, error) {
	n, err := Parse(text)
	if err != nil {
		return decimal128.Num{}, err
	}
	if n.needs <= int64(scale) {
		return n.At(scale)
	}
	before, after, _, _ := cutDigits(text)
	// In 12.3456e1 at scale 2, the first five digits stay and the sixth decides.
	kept := int64(len(before)+len(after)) - (n.written - int64(scale))
	digit := func(i int) uint64 {
		if i < len(before) {
			return uint64(before[i] - '0')
		}
		return uint64(after[i-len(before)] - '0')
	}
	var m magnitude
	for i := range int(max(kept, 0)) {
		shifted, ok := m.mul(10)
		if !ok || !shifted.fits() {
			return decimal128.Num{}, ErrRange
		}
		m = shifted.add(digit(i))
	}
	if kept >= 0 && digit(int(kept)) >= 5 {
		m = m.add(1)
	}
	if !m.fits() {
		return decimal128.Num{}, ErrRange
	}
	return m.signed(n.negative), nil
}
