package file

import (
	"slices"

	"github.com/galestream/gale/coordinator"
)

func (r *reader) touch(e *entry) {
	if !e.dirty {
		r.dirty, e.dirty = append(r.dirty, e), true
	}
}

func (e *entry) moved() bool {
	if e.dropped {
		return e.saved != position{}
	}
	return e.position != e.saved
}

func (r *reader) moved() bool {
	r.dirty = slices.DeleteFunc(r.dirty, func(e *entry) bool {
		e.dirty = e.moved()
		return !e.dirty
	})
	return len(r.dirty) > 0
}

// report hands over every change at once, so that the two halves of a rotation
// are committed together.
func (r *reader) report() coordinator.Positions {
	if !r.moved() {
		return nil
	}
	moved := make(coordinator.Positions, len(r.dirty))
	for _, e := range r.dirty {
		e.dirty = false
		if e.dropped {
			moved[e.key], e.saved = nil, position{}
		} else {
			moved[e.key], e.saved = e.encode(), e.position
		}
	}
	clear(r.dirty)
	r.dirty = r.dirty[:0]
	return moved
}
