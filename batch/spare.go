package batch

import (
	"math/bits"
	"sync"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
)

var (
	spareInts     spare[int64]
	spareUints    spare[uint64]
	spareFloats   spare[float64]
	spareDecimals spare[decimal128.Num]
	spareWides    spare[decimal256.Num]
	spareOffsets  spare[int32]
	spareBytes    spare[byte]
)

// spare holds recycled slices by the bit length of their capacity. The garbage
// collector takes those that go unused.
type spare[T any] [bits.UintSize]sync.Pool

// minSpare is the length below which allocating is as cheap.
const minSpare = 256

// get returns n elements that may hold anything.
func (s *spare[T]) get(n int) []T {
	if n < minSpare {
		return make([]T, n)
	}
	// With a little room it also serves the next batch, which is seldom quite the same size.
	room := n + n/16
	if old, _ := s[bits.Len(uint(room))].Get().(*[]T); old != nil && cap(*old) >= n {
		return (*old)[:n]
	}
	return make([]T, n, room)
}

func (s *spare[T]) put(values []T) {
	if wipeRecycled {
		clear(values)
	}
	if cap(values) >= minSpare {
		s[bits.Len(uint(cap(values)))].Put(new(values))
	}
}

// grow is slices.Grow.
func (s *spare[T]) grow(values []T, n int) []T {
	if cap(values)-len(values) >= n {
		return values
	}
	return append(s.get(len(values) + max(n, len(values)/2))[:0], values...)
}
