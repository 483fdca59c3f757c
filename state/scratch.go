package state

// scratch is memory that serves batch after batch.
type scratch[T any] struct {
	all []T
	// oversized counts the batches in a row that needed far less.
	oversized int
}

// resize returns n elements that may hold anything. Memory that a burst has left goes after a few batches.
func (s *scratch[T]) resize(n int) []T {
	s.oversized++
	if cap(s.all) <= 8*n+1<<16 {
		s.oversized = 0
	}
	if cap(s.all) < n || s.oversized > 4 {
		*s = scratch[T]{all: make([]T, n, n+n/4)}
	}
	s.all = s.all[:n]
	return s.all
}
