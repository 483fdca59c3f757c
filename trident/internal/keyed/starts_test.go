package keyed

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestStartsComeInOrderThoughMostAreForgotten(t *testing.T) {
	const room, bundles, instants = 8, 300, 100
	random := rand.New(rand.NewPCG(3, 4))
	for _, wholeInstants := range []bool{false, true} {
		s := newStarts(room, wholeInstants)
		var stored []start
		for made := 0; made < bundles || len(stored) > 0; {
			if made < bundles && random.IntN(4) > 0 {
				begins := start{at: random.Int64N(instants), key: fmt.Sprint(made)}
				stored = append(stored, begins)
				s.add(begins)
				made++
				continue
			}
			if s.exhausted(math.MaxInt64) {
				s.horizon = nil
				for _, begins := range stored {
					s.add(begins)
				}
			}
			first, _ := s.tree.Min()
			last, _ := s.tree.Max()
			if s.tree.Len() > room && (!wholeInstants || first.at != last.at) {
				t.Fatalf("%d starts are in memory", s.tree.Len())
			}
			got, ok := s.tree.DeleteMin()
			if ok != (len(stored) > 0) || slices.ContainsFunc(stored, func(other start) bool { return other.before(got) }) {
				t.Fatalf("%v is taken first of %v", got, stored)
			}
			stored = slices.DeleteFunc(stored, func(other start) bool { return other == got })
		}
	}
}
