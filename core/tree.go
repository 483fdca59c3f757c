package core

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// A rootID names one tuple tree. It is random, so that no two spout tasks, and
// no two lives of one task, need to agree on anything. Zero means no tree.
type rootID uint64

// newID returns a root or edge id, which is never zero.
func newID() uint64 { return max(1, rand.Uint64()) }

// An edge ties a tuple to a tree. Its id reaches the acker twice: from the
// parent, and from the tuple itself.
type edge struct {
	root rootID
	id   uint64
}

// edges holds one edge for each tree that a tuple is in. Most tuples are in one
// tree at most, and need no slice.
type edges struct {
	first edge
	rest  []edge
}

func (e edges) all(yield func(edge) bool) {
	if e.first.root == 0 || !yield(e.first) {
		return
	}
	for _, next := range e.rest {
		if !yield(next) {
			return
		}
	}
}

// A node is a received tuple's place in its trees. It belongs to the receiver.
type node struct {
	edges    edges
	children uint64  // XOR of the edges to the tuples anchored to this one
	end      outcome // undecided until the tuple is acked or failed
}

// adopt returns the edges of a new tuple, for one receiver, below the parents.
func adopt(parents []*node) edges {
	switch {
	case len(parents) == 0:
		return edges{}
	case len(parents) == 1 && len(parents[0].edges.rest) == 0:
		return edges{first: edge{parents[0].edges.first.root, parents[0].newChild()}}
	}

	all := make([]edge, 0, len(parents))
	for _, parent := range parents {
		id := parent.newChild()
		for e := range parent.edges.all {
			all = append(all, edge{e.root, id})
		}
	}
	// A tuple reports its children once for each edge, so two edges to one root
	// would cancel them out.
	slices.SortFunc(all, func(a, b edge) int { return cmp.Compare(a.root, b.root) })
	merged := all[:1]
	for _, e := range all[1:] {
		if last := &merged[len(merged)-1]; last.root == e.root {
			last.id ^= e.id
		} else {
			merged = append(merged, e)
		}
	}
	return edges{merged[0], merged[1:]}
}

func (n *node) newChild() uint64 {
	id := newID()
	n.children ^= id
	return id
}
