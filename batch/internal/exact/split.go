package exact

import "math"

// Split returns the greatest integer that is not above the number, and the first
// places digits of what is left, for at most 18 places. It reports whether the integer fits.
func (n Number) Split(places int) (whole, fraction int64, ok bool) {
	m, ok := n.digits.up(int64(places) - n.needs)
	if n.long || !ok {
		return 0, 0, false
	}
	m, lossless := m.down(n.needs - int64(places))
	if n.negative && !lossless {
		m = m.add(1)
	}
	m, rest := m.div(powers[places])
	if m.hi != 0 || m.lo >= math.MaxInt64 {
		return 0, 0, false
	}
	switch {
	case !n.negative:
		return int64(m.lo), int64(rest), true
	case rest == 0:
		return -int64(m.lo), 0, true
	default:
		return -int64(m.lo) - 1, int64(powers[places] - rest), true
	}
}
