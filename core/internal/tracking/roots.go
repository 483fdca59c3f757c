package tracking

import "math/bits"

// A RootTable maps trees to values. Every tree passes through two of them, and
// with a Go map that was a third of the cost of tracking: a map hashes keys that
// are already random, and cannot change a value in place.
//
// It probes linearly, is at most half full, and marks a free cell with root 0.
type RootTable[V any] struct {
	cells []rootCell[V] // a power of two of them, or none
	shift int           // that leaves a cell's index from the top of a root
	len   int
}

type rootCell[V any] struct {
	root  RootID
	value V
}

const minRootCells = 16

// Len returns the number of entries.
func (t *RootTable[V]) Len() int { return t.len }

// Value returns the value in cell i, to read or to change.
func (t *RootTable[V]) Value(i int) *V { return &t.cells[i].value }

// home uses the top bits because the low ones choose the acker.
func (t *RootTable[V]) home(root RootID) int { return int(root >> t.shift) }

// Find returns the index of root's cell, or else of the one that it would take.
func (t *RootTable[V]) Find(root RootID) (i int, found bool) {
	if len(t.cells) == 0 {
		return 0, false
	}
	for i = t.home(root); t.cells[i].root != 0; i = (i + 1) & (len(t.cells) - 1) {
		if t.cells[i].root == root {
			return i, true
		}
	}
	return i, false
}

// At returns the index of root's cell, which it adds if need be. An index is good
// until the table is next changed.
func (t *RootTable[V]) At(root RootID) (i int, found bool) {
	if 2*t.len >= len(t.cells) {
		t.Rebuild(func(RootID, V) bool { return true })
	}
	if i, found = t.Find(root); !found {
		t.cells[i].root = root
		t.len++
	}
	return i, found
}

// Remove frees cell i, and moves back each later cell that could not be found
// across the gap.
func (t *RootTable[V]) Remove(i int) {
	mask := len(t.cells) - 1
	for j := (i + 1) & mask; t.cells[j].root != 0; j = (j + 1) & mask {
		if (j-t.home(t.cells[j].root))&mask >= (j-i)&mask {
			t.cells[i], i = t.cells[j], j
		}
	}
	t.cells[i] = rootCell[V]{}
	t.len--
}

// Rebuild retains the entries that keep accepts, in a table that suits the
// number there were, so it also gives back the memory that a burst took.
func (t *RootTable[V]) Rebuild(keep func(RootID, V) bool) {
	old := t.cells
	log := bits.Len(uint(max(2*t.len, minRootCells-1)))
	*t = RootTable[V]{cells: make([]rootCell[V], 1<<log), shift: 64 - log}
	for _, c := range old {
		if c.root != 0 && keep(c.root, c.value) {
			i, _ := t.Find(c.root)
			t.cells[i] = c
			t.len++
		}
	}
}
