package plan

import (
	"cmp"
	"slices"
	"strconv"
)

// Stage is the nodes that run in the tasks of one bolt, with no queue between them. Flink calls it a chain.
type Stage struct {
	// ID is that of the bolt.
	ID string
	// Head begins the bolt. Fused has the other nodes, in the order of building.
	Head  *Node
	Fused []*Node
	// Inputs has the stages that the head's inputs are in, each once.
	Inputs []*Stage
}

// stages is a plan's, in the order of building.
type stages struct {
	all []*Stage
	of  map[*Node]*Stage
}

// fuse begins a stage wherever rows must change tasks, and puts every other node into the stage of its input.
func fuse(p *Plan) stages {
	fused := stages{of: map[*Node]*Stage{}}
	count := map[string]int{}
	for _, n := range p.nodes {
		if n.Bolt == nil {
			s := fused.of[n.Inputs[0]]
			s.Fused = append(s.Fused, n)
			fused.of[n] = s
			continue
		}
		b := n.Bolt
		count[b.prefix]++
		s := &Stage{ID: b.prefix + ":" + cmp.Or(b.alias, b.name, strconv.Itoa(count[b.prefix])), Head: n}
		for _, in := range n.Inputs {
			if from := fused.of[in]; !slices.Contains(s.Inputs, from) {
				s.Inputs = append(s.Inputs, from)
			}
		}
		fused.all = append(fused.all, s)
		fused.of[n] = s
	}
	return fused
}

// outputs returns the nodes whose rows the bolt itself makes: its head, and then its further outputs.
func (s *Stage) outputs() []*Node {
	outputs := []*Node{s.Head}
	for _, n := range s.Fused {
		if _, ok := n.Step.(outputStep); ok {
			outputs = append(outputs, n)
		}
	}
	return outputs
}

// makesRowsOfNothing reports whether a task that gets no rows of a batch still makes some.
func (s *Stage) makesRowsOfNothing() bool {
	return slices.ContainsFunc(s.Fused, func(n *Node) bool {
		aggregate, ok := n.Step.(*PartitionAggregate)
		return ok && len(aggregate.grouping.Keys) == 0
	})
}
