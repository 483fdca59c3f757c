// Package pool lends out slices that several holders can share, so that records
// can point into a fetch buffer without one being allocated for every fetch.
package pool

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// maxPooled is the length above which a slice is too rare to be worth keeping.
const maxPooled = 1 << 23

// Pool holds unused slices. The zero value is ready.
type Pool[T any] struct {
	// classes has the slices of each capacity that classOf gives.
	classes [89]sync.Pool
}

// Bytes is the pool of fetch and decompression buffers.
var Bytes Pool[byte]

// Slice is a lent slice. If a holder never releases it, it is simply collected.
type Slice[T any] struct {
	S       []T
	holders atomic.Int32
	home    *sync.Pool
}

// Get returns a slice of n elements with one holder. They are not zeroed.
func (p *Pool[T]) Get(n int) *Slice[T] {
	if n > maxPooled {
		return Adopt(make([]T, n))
	}
	class, capacity := classOf(n)
	s, ok := p.classes[class].Get().(*Slice[T])
	if !ok {
		s = &Slice[T]{S: make([]T, capacity), home: &p.classes[class]}
	}
	s.S = s.S[:n]
	return s.Hold()
}

// classOf rounds a length up to four capacities in each doubling, such as 10, 12, 14 and 16.
// So a slice is at most a quarter larger than was asked for.
func classOf(n int) (class, capacity int) {
	last := max(n, 1) - 1
	shift := max(bits.Len(uint(last))-3, 0)
	steps := last>>shift + 1
	return 4*shift + steps, steps << shift
}

// Adopt wraps a slice that belongs to no pool. It has one holder.
func Adopt[T any](s []T) *Slice[T] { return (&Slice[T]{S: s}).Hold() }

// Hold adds a holder. The caller must be one.
func (s *Slice[T]) Hold() *Slice[T] {
	s.holders.Add(1)
	return s
}

// Release removes a holder. After the last, the memory may be lent again.
func (s *Slice[T]) Release() {
	switch holders := s.holders.Add(-1); {
	case holders < 0:
		panic("pool: slice released twice")
	case holders == 0 && s.home != nil:
		s.home.Put(s)
	}
}
