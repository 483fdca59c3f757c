package trident

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/late"
	"github.com/galestream/gale/trident/internal/operator/batchagg"
	"github.com/galestream/gale/trident/internal/operator/each"
	"github.com/galestream/gale/trident/internal/shuffle"
	sources "github.com/galestream/gale/trident/internal/source"
	"github.com/galestream/gale/trident/internal/task"
)

// Explain returns the core topology that the job compiles to under a
// configuration: each bolt with its tasks, its inputs and the steps fused into
// it. It reads no input and no state.
func (t *Topology) Explain(config Config) (string, error) {
	p, err := t.plan(config)
	if err != nil {
		return "", err
	}
	batches, err := p.compile(new(protocol.Spout))
	if err != nil {
		return "", err
	}
	components := batches.Describe().Components
	if functions, err := p.compileFunctions(); err != nil {
		return "", err
	} else if functions != nil {
		components = append(components, functions.Describe().Components...)
	}
	steps := p.explainSteps()
	var text strings.Builder
	for _, component := range components {
		fmt.Fprintf(&text, "%s %s x%d\n", component.Kind, component.ID, len(component.Tasks))
		for _, input := range component.Inputs {
			if input.Source != protocol.ID {
				fmt.Fprintf(&text, "  from %s\n", input.Source)
			}
		}
		for _, step := range steps[component.ID] {
			fmt.Fprintf(&text, "  | %s\n", step)
		}
	}
	return text.String(), nil
}

// explainSteps returns what each bolt does.
func (p *plan) explainSteps() map[string][]string {
	steps := map[string][]string{}
	for _, n := range p.topology.heads(func(*bolt) bool { return true }) {
		does := n.bolt.does
		if s := n.bolt.source; s != nil {
			steps[readID(s)], does = []string{s.source.Info().Input}, "decode "+p.fills(s).Schema().String()
		}
		if t := n.bolt.table; t != nil && t.window != (ops.Window{}) {
			does = strings.TrimSpace(does + " in " + t.window.String())
		}
		steps[p.id(n)] = append(lo.Compact([]string{does}), explainOperators(p.fused(n))...)
	}
	return steps
}

// explainOperators indents the branches of a fork, and keeps a plain chain flat.
func explainOperators(operators []task.Chained) (lines []string) {
	operators = lo.Reject(operators, func(o task.Chained, _ int) bool {
		_, isProbe := o.(*sources.Probe)
		return isProbe
	})
	for _, operator := range operators {
		var branch []string
		switch o := operator.(type) {
		case *each.Each:
			branch = append([]string{o.Step.Name}, explainOperators(o.Next)...)
		case *batchagg.Partition:
			branch = append([]string{describe(o.Grouping) + " in this task"}, explainOperators(o.Output.Next)...)
		case *late.Deadline:
			branch = explainOperators(o.Next)
		case *shuffle.Exchange:
			branch = []string{fmt.Sprintf("send %v to %s", o.Route, o.To)}
		case *shuffle.Shuffle:
			if o.Grouping.Order.ID == 0 {
				branch = append(branch, "combine")
			}
			branch = append(branch, "shuffle to "+o.To)
		}
		for i, line := range branch {
			if len(operators) > 1 && i == 0 {
				line = "+ " + line
			} else if len(operators) > 1 {
				line = "  " + line
			}
			lines = append(lines, line)
		}
	}
	return lines
}
