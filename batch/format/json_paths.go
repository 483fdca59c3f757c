package format

import (
	"bytes"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// node is a place in a record: the keys that lead to it, joined by dots, are a
// declared path or the start of one, exactly or ignoring case.
type node struct {
	// found has the values of the paths that end here, and exact is how they matched.
	found []*value
	exact bool
	// steps are the keys that lead on. Exact ones come first.
	steps []*step
	// other is taken by every other key.
	other *step
	// known has the members met in objects here, by their text.
	known map[string]*member
}

// step leads from an object to the value of a key.
type step struct {
	key  []byte
	fold bool
	to   *node
	// unknown stands for the members that take this step and were not kept.
	unknown member
	// The step was last taken in the record of this number, to the value at [start, end).
	record     uint64
	start, end int
}

func newStep(key string, fold bool, to *node) *step {
	s := &step{key: []byte(key), fold: fold, to: to}
	s.unknown = newMember("", s)
	return s
}

func (n *node) follow(key []byte) *step {
	for _, s := range n.steps {
		if s.fold && bytes.EqualFold(s.key, key) || bytes.Equal(s.key, key) {
			return s
		}
	}
	return n.other
}

// graph builds the nodes for a set of distinct paths.
type graph struct {
	paths [][]string
	found []value
	nodes map[nodeID]*node
	// nowhere is every place from which no path can be reached.
	nowhere *node
}

type nodeID struct {
	prefix string
	depth  int
	exact  bool
}

func newGraph(paths []string, found []value) (root, nowhere *node) {
	g := graph{
		paths:   lo.Map(paths, func(p string, _ int) []string { return strings.Split(p, ".") }),
		found:   found,
		nodes:   map[nodeID]*node{},
		nowhere: &node{},
	}
	g.nowhere.other = newStep("", false, g.nowhere)
	return g.node(nil, true), g.nowhere
}

func (g *graph) node(prefix []string, exact bool) *node {
	id := nodeID{strings.Join(prefix, "."), len(prefix), exact}
	if n, ok := g.nodes[id]; ok {
		return n
	}
	n := &node{other: newStep("", false, g.nowhere)}
	g.nodes[id] = n
	var folded []*step
	for slot, path := range g.paths {
		if len(path) < len(prefix) || !slices.EqualFunc(path[:len(prefix)], prefix, strings.EqualFold) {
			continue
		}
		same := exact && slices.Equal(path[:len(prefix)], prefix)
		switch {
		case len(path) == len(prefix) && same:
			// With both "e" and "E" declared, neither key may fill the other's column.
			n.found, n.exact = []*value{&g.found[slot]}, true
		case len(path) == len(prefix) && !n.exact:
			n.found = append(n.found, &g.found[slot])
		}
		for end := len(prefix) + 1; end <= len(path); end++ {
			key := strings.Join(path[len(prefix):end], ".")
			folded = append(folded, newStep(key, true, g.node(path[:end], false)))
			if same {
				n.steps = append(n.steps, newStep(key, false, g.node(path[:end], true)))
			}
		}
	}
	n.steps = append(n.steps, folded...)
	return n
}
