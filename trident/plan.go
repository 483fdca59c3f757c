package trident

import (
	"errors"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/stage"
)

// plan holds the decisions that turn a pipeline into bolts: which columns are
// needed where, which steps are fused, and how many tasks each bolt has.
type plan struct {
	topology *Topology
	config   Config
	// live has, for each node, the IDs of the output columns that anything later reads.
	live map[*node]map[int]bool
}

func (t *Topology) plan(config Config) (*plan, error) {
	config, err := config.tuned()
	if err = errors.Join(t.Err(), err); err != nil {
		return nil, err
	}
	p := &plan{topology: t, config: config, live: map[*node]map[int]bool{}}
	for _, n := range slices.Backward(t.nodes) {
		p.live[n] = map[int]bool{}
		for _, next := range n.next {
			for _, c := range p.needs(next) {
				p.live[n][c.ID] = true
			}
		}
	}
	return p, nil
}

// needs returns the input columns that a node reads or passes on to a reader.
func (p *plan) needs(n *node) stage.Columns {
	if n.grouping != nil {
		return slices.Concat(n.grouping.Keys, n.grouping.Inputs())
	}
	return slices.Concat(n.reads, p.liveAfter(n, n.input.columns))
}

func (p *plan) liveAfter(n *node, columns stage.Columns) stage.Columns {
	return lo.Filter(columns, func(c stage.Column, _ int) bool { return p.live[n][c.ID] })
}

// operators returns the steps after n that run in n's task.
func (p *plan) operators(n *node) (operators []stage.Operator) {
	for _, next := range n.next {
		switch next.kind {
		case projectNode:
			operators = append(operators, p.operators(next)...)
		case eachNode:
			operators = append(operators, &stage.Each{
				Step: next.step, Name: next.step.Name + " at " + next.site,
				Reads: next.reads, Keeps: p.liveAfter(next, n.columns), Adds: next.adds,
				Next: p.operators(next),
			})
		default:
			operators = append(operators, &stage.Shuffle{Grouping: next.grouping, To: p.boltID(next), Tasks: p.tasks(next)})
		}
	}
	return operators
}

// heads returns the first node of each bolt that runs operators.
func (p *plan) heads() []*node {
	return lo.Filter(p.topology.nodes, func(n *node, _ int) bool { return n.headsBolt() })
}

func (p *plan) tasks(head *node) int {
	if head.grouping != nil && len(head.grouping.Keys) == 0 {
		return 1
	}
	return p.config.Parallelism
}

func (p *plan) readers(source *node) int {
	if most := source.source.Info().MaxReaders; most > 0 {
		return min(most, p.config.Parallelism)
	}
	return p.config.Parallelism
}
