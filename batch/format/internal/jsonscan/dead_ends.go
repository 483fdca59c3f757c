package jsonscan

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch/internal/names"
)

// deadEnd is a value at which a path could not go on, as it is not an object.
type deadEnd struct {
	step       *step
	start, end int
	class      Class
}

// HasDeadEnds reports whether CheckDeadEnds has anything to check.
func (s *Scanner) HasDeadEnds() bool { return len(s.deadEnds) > 0 }

// CheckDeadEnds refuses the scanned record if a dead end is why a path has no value.
// Null would hide that the value is in there. A null on the way hides nothing.
func (s *Scanner) CheckDeadEnds(describe func(value []byte) string) error {
	for _, d := range s.deadEnds {
		for slot, match := range d.step.to.matches {
			path, depth := s.graph.paths[slot], d.step.to.depth
			blocked := match != names.None && depth < len(path) && d.class != Null
			if blocked && s.Found[slot].Class == 0 && !s.tookBetter(d.step, slot) {
				return fmt.Errorf("field %q: found %s at byte %d, want an object as %q",
					path, describe(s.Text[d.start:d.end]), d.start+1, path[:depth])
			}
		}
	}
	return nil
}

// tookBetter reports whether the same object has a key that matches a path better than that of a step.
func (s *Scanner) tookBetter(taken *step, slot int) bool {
	return slices.ContainsFunc(taken.from.steps, func(other *step) bool {
		return other.record == s.record && other.to.depth == taken.to.depth && other.to.matches[slot] > taken.to.matches[slot]
	})
}

// pathEndsInNull reports whether the value at i is a null where a path would go on.
func (s *Scanner) pathEndsInNull(i int) bool {
	return slices.ContainsFunc(s.deadEnds, func(d deadEnd) bool { return d.start == i && d.class == Null })
}
