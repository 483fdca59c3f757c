package tracking

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// A RootID names one tuple tree. It is random, so that no two spout tasks, and
// no two lives of one task, need to agree on anything.
type RootID uint64

// NewID returns a root or edge id, which is never zero.
func NewID() uint64 { return max(1, rand.Uint64()) }

// An Edge ties a tuple to a tree. Its id reaches the acker twice: from the
// parent, and from the tuple itself.
type Edge struct {
	Root RootID
	ID   uint64
}

// A Node is a tuple's place in its trees, with one edge for each. Most tuples
// are in one tree, and need no slice.
type Node struct {
	First    Edge
	Rest     *[]Edge
	Children uint64  // XOR of the edges to the tuples anchored to this one
	Began    int64   // when Execute was called, by the job's clock, if the tuple is in the sample
	End      Outcome // Undecided until the tuple is acked or failed
}

// Edges yields the edge to each of the trees.
func (n *Node) Edges(yield func(Edge) bool) {
	if !yield(n.First) || n.Rest == nil {
		return
	}
	for _, e := range *n.Rest {
		if !yield(e) {
			return
		}
	}
}

// A NodeSlab allocates nodes several at a time. They refer to no values, so one
// that is held for long keeps little else alive.
type NodeSlab struct {
	nodes *[10]Node // the most that fit the allocator's small, headerless classes
	used  int
}

// Next returns a zero node.
func (s *NodeSlab) Next() *Node {
	if s.nodes == nil || s.used == len(s.nodes) {
		*s = NodeSlab{nodes: new([10]Node)}
	}
	s.used++
	return &s.nodes[s.used-1]
}

// Adopt returns the node of a new tuple, for one receiver, below one or
// more parents.
func (s *NodeSlab) Adopt(parents []*Node) *Node {
	if len(parents) == 1 && parents[0].Rest == nil {
		child := s.Next()
		child.First = Edge{parents[0].First.Root, parents[0].newChild()}
		return child
	}

	all := make([]Edge, 0, len(parents))
	for _, parent := range parents {
		id := parent.newChild()
		for e := range parent.Edges {
			all = append(all, Edge{e.Root, id})
		}
	}
	// A tuple reports its children once for each edge, so two edges to one root
	// would cancel them out.
	slices.SortFunc(all, func(a, b Edge) int { return cmp.Compare(a.Root, b.Root) })
	merged := all[:1]
	for _, e := range all[1:] {
		if last := &merged[len(merged)-1]; last.Root == e.Root {
			last.ID ^= e.ID
		} else {
			merged = append(merged, e)
		}
	}
	child := &Node{First: merged[0]}
	if len(merged) > 1 {
		child.Rest = new(merged[1:])
	}
	return child
}

func (n *Node) newChild() uint64 {
	id := NewID()
	n.Children ^= id
	return id
}
