package plan

import (
	"slices"

	"github.com/samber/lo"
)

// liveColumns has, for each node, the IDs of the output columns that any later step reads.
type liveColumns map[*Node]map[int]bool

// prune works back from the last node, since what a step takes from its input depends on what is taken from it.
func prune(p *Plan) liveColumns {
	live := liveColumns{}
	for _, n := range slices.Backward(p.nodes) {
		var read Columns
		for _, e := range n.Next {
			read = append(read, live.readOver(e)...)
		}
		if _, decodes := n.Step.(*Source); n.Bolt != nil && !decodes && n.leadsToRejection() {
			// The record's bytes do not come this far, so a dead letter needs the whole row.
			read = append(read, n.Columns...)
		}
		live[n] = lo.SliceToMap(read, func(c Column) (int, bool) { return c.ID, true })
	}
	return live
}

// readOver returns the columns that the step at the end of an edge takes from it.
func (live liveColumns) readOver(e Edge) Columns {
	switch step := e.To.Step.(type) {
	case fusedStep:
		return step.reads(e.To, live)
	case outputStep:
		return live.carried(e.To)
	}
	if shipped := e.shipping(live); shipped != nil {
		return shipped.reads()
	}
	return nil
}

// shipping returns how the rows on an edge get to another bolt, or nil if no operator ships them.
func (e Edge) shipping(live liveColumns) shipping {
	if step, ok := e.To.Step.(boltStep); ok {
		return step.input(e.To, e.Side, live)
	}
	return nil
}

// leadsToRejection reports whether a step after n, in n's task, can make a dead letter.
func (n *Node) leadsToRejection() bool {
	return slices.ContainsFunc(n.Next, func(e Edge) bool { return e.To.rejects || e.To.Bolt == nil && e.To.leadsToRejection() })
}

func (live liveColumns) has(n *Node, c Column) bool { return live[n][c.ID] }

// among returns those of some columns that are read after n.
func (live liveColumns) among(n *Node, columns Columns) Columns {
	return lo.Filter(columns, func(c Column, _ int) bool { return live.has(n, c) })
}

// carried returns the columns of n's first input that it must pass on.
func (live liveColumns) carried(n *Node) Columns { return live.among(n, n.Inputs[0].all()) }

// orUnset returns a column if it is read after n.
func (live liveColumns) orUnset(n *Node, c Column) Column {
	if live.has(n, c) {
		return c
	}
	return Column{}
}
