package patterns

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/galestream/gale/core"
)

// A slider cuts tuples into windows along an axis, which is time or a count. It
// has no clock and does no I/O. A window is [end-size, end), for each end that
// equals phase modulo slide, and only those that hold a tuple exist.
//
// Unless the slider is empty, a tuple must not be added before the end of a
// window that has been cut.
type slider struct {
	size, slide, phase int64

	fresh   placedHeap // in no window yet
	carried []placed   // in an earlier window and in the one that ends at next; in order
	next    int64
	added   uint64
}

type placed struct {
	at    int64
	seq   uint64 // keeps tuples at one point in the order they came
	tuple core.Tuple
}

func (s *slider) add(at int64, t core.Tuple) {
	s.added++
	heap.Push(&s.fresh, placed{at, s.added, t})
}

// nextEnd returns the end of the earliest window, unless there is none.
func (s *slider) nextEnd() (end int64, ok bool) {
	switch {
	case len(s.carried) > 0:
		return s.next, true
	case len(s.fresh) == 0:
		return 0, false
	}
	at := s.fresh[0].at
	past := ((at-s.phase)%s.slide + s.slide) % s.slide // Go's remainder is negative before 1970
	return at - past + s.slide, true
}

// cut takes the window that nextEnd named. Its first leaving tuples are in no
// later one.
func (s *slider) cut(end int64) (tuples []core.Tuple, leaving int) {
	for len(s.fresh) > 0 && s.fresh[0].at < end {
		s.carried = append(s.carried, heap.Pop(&s.fresh).(placed))
	}
	s.next = end + s.slide
	tuples = make([]core.Tuple, len(s.carried))
	for i, p := range s.carried {
		tuples[i] = p.tuple
		if p.at < s.next-s.size {
			leaving++
		}
	}
	s.carried = slices.Delete(s.carried, 0, leaving)
	return tuples, leaving
}

// held yields every tuple.
func (s *slider) held(yield func(core.Tuple) bool) {
	for _, part := range [][]placed{s.carried, s.fresh} {
		for _, p := range part {
			if !yield(p.tuple) {
				return
			}
		}
	}
}

type placedHeap []placed

func (h placedHeap) Len() int      { return len(h) }
func (h placedHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *placedHeap) Push(p any)   { *h = append(*h, p.(placed)) }

func (h placedHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].at, h[j].at), cmp.Compare(h[i].seq, h[j].seq)) < 0
}

func (h *placedHeap) Pop() any {
	n := len(*h) - 1
	last := (*h)[n]
	*h = slices.Delete(*h, n, n+1)
	return last
}
