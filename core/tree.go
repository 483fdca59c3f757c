package core

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// A rootID names one tuple tree. It is random, so that no two spout tasks, and
// no two lives of one task, need to agree on anything.
type rootID uint64

// newID returns a root or edge id, which is never zero.
func newID() uint64 { return max(1, rand.Uint64()) }

// An edge ties a tuple to a tree. Its id reaches the acker twice: from the
// parent, and from the tuple itself.
type edge struct {
	root rootID
	id   uint64
}

// A node is a tuple's place in its trees, with one edge for each. Most tuples
// are in one tree, and need no slice.
type node struct {
	first    edge
	rest     *[]edge
	children uint64  // XOR of the edges to the tuples anchored to this one
	began    stamp   // when Execute was called, if the tuple is in the sample
	end      outcome // undecided until the tuple is acked or failed
}

func (n *node) edges(yield func(edge) bool) {
	if !yield(n.first) || n.rest == nil {
		return
	}
	for _, e := range *n.rest {
		if !yield(e) {
			return
		}
	}
}

// A nodeSlab allocates nodes several at a time. They refer to no values, so one
// that is held for long keeps little else alive.
type nodeSlab struct {
	nodes *[10]node // the most that fit the allocator's small, headerless classes
	used  int
}

func (s *nodeSlab) next() *node {
	if s.nodes == nil || s.used == len(s.nodes) {
		*s = nodeSlab{nodes: new([10]node)}
	}
	s.used++
	return &s.nodes[s.used-1]
}

// adopt returns the node of a new tuple, for one receiver, below one or
// more parents.
func (s *nodeSlab) adopt(parents []*node) *node {
	if len(parents) == 1 && parents[0].rest == nil {
		child := s.next()
		child.first = edge{parents[0].first.root, parents[0].newChild()}
		return child
	}

	all := make([]edge, 0, len(parents))
	for _, parent := range parents {
		id := parent.newChild()
		for e := range parent.edges {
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
	child := &node{first: merged[0]}
	if len(merged) > 1 {
		child.rest = new(merged[1:])
	}
	return child
}

func (n *node) newChild() uint64 {
	id := newID()
	n.children ^= id
	return id
}
