package pool

import "testing"

func TestSliceIsAtMostAQuarterLarger(t *testing.T) {
	var p Pool[byte]
	for _, n := range []int{0, 1, 2, 3, 1024, 1025, 1000, maxPooled, maxPooled + 1} {
		s := p.Get(n)
		if len(s.S) != n || cap(s.S) > max(n+n/4, 1) {
			t.Errorf("Get(%d) has length %d and capacity %d", n, len(s.S), cap(s.S))
		}
		s.Release()
	}
}

func TestHeldSliceIsNotLentAgain(t *testing.T) {
	var p Pool[int]
	s := p.Get(8)
	s.Hold()
	s.Release()
	if p.Get(8) == s {
		t.Fatal("a slice was lent while it had a holder")
	}
	s.Release()
	defer func() {
		if recover() == nil {
			t.Error("a release too many went unnoticed")
		}
	}()
	s.Release()
}
