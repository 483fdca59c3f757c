package trident

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/stage"
	"github.com/galestream/gale/ops"
)

type nodeKind int

const (
	sourceNode nodeKind = iota
	eachNode
	projectNode
	aggregateNode
	tableNode
)

// node is one step of the pipeline as the user wrote it.
type node struct {
	kind nodeKind
	// site is the user's file and line.
	site string
	// name is set for sources and tables.
	name  string
	input *node
	next  []*node
	// columns is the node's output.
	columns stage.Columns
	// unknown is set when a mistake here or upstream has left columns in doubt.
	unknown bool

	source coordinator.Source // sourceNode
	format batch.Format

	step        ops.Step // eachNode
	reads, adds stage.Columns

	grouping *stage.Grouping // aggregateNode, tableNode
	table    *Table          // tableNode
}

// follow starts a node after n.
func (n *node) follow(kind nodeKind, site string) *node {
	return &node{kind: kind, site: site, input: n, unknown: n.unknown}
}

// headsBolt reports whether the node's rows come from outside a task, so that it
// cannot be fused with the node before it.
func (n *node) headsBolt() bool { return n.kind == sourceNode || n.grouping != nil }

// head returns the first node of the bolt that n is fused into.
func (n *node) head() *node {
	for !n.headsBolt() {
		n = n.input
	}
	return n
}

// root returns the source that n's rows come from.
func (n *node) root() *node {
	for n.input != nil {
		n = n.input
	}
	return n
}
