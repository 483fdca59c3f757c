//go:build !purego

package wide

import (
	"math/bits"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow/decimal256"
)

// This fails to compile unless a Num has the size of four words.
var _ [unsafe.Sizeof([4]uint64{})]byte = [unsafe.Sizeof(decimal256.Num{})]byte{}

// Add adds a number that is given from its lowest word up. It changes the sum in place, where Arrow's
// own method copies its operands and its result. BenchmarkWideSum measures it, and with -tags purego its twin.
//
// Invariant: a Num is just its four words, the lowest first. TestWideSumAgreesWithBigArithmetic checks that.
func Add(sum *decimal256.Num, a, b, c, d uint64) {
	words := (*[4]uint64)(unsafe.Pointer(sum))
	var carry uint64
	words[0], carry = bits.Add64(words[0], a, 0)
	words[1], carry = bits.Add64(words[1], b, carry)
	words[2], carry = bits.Add64(words[2], c, carry)
	words[3], _ = bits.Add64(words[3], d, carry)
}
