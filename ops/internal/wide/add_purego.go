//go:build purego

package wide

import (
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal256"
)

// Add adds a number that is given from its lowest word up.
func Add(sum *decimal256.Num, a, b, c, d uint64) {
	old := sum.Array()
	a, carry := bits.Add64(old[0], a, 0)
	b, carry = bits.Add64(old[1], b, carry)
	c, carry = bits.Add64(old[2], c, carry)
	d, _ = bits.Add64(old[3], d, carry)
	*sum = decimal256.New(d, c, b, a)
}
