package trident

import (
	"fmt"
	"strings"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/stage"
)

// Explain returns the core topology that the job compiles to under a
// configuration: each bolt with its tasks, its inputs and the steps fused into
// it. It reads no input and no state.
func (t *Topology) Explain(config Config) (string, error) {
	p, err := t.plan(config)
	if err != nil {
		return "", err
	}
	compiled, err := p.compile(nil, new(coordinator.Spout))
	if err != nil {
		return "", err
	}
	steps := map[string][]string{}
	for _, head := range p.heads() {
		if head.kind == sourceNode {
			steps[sourceID(head)] = []string{head.source.Info().Input}
		}
		steps[p.boltID(head)] = append([]string{p.explainHead(head)}, explainOperators(p.operators(head))...)
	}
	var text strings.Builder
	for _, component := range compiled.Describe().Components {
		fmt.Fprintf(&text, "%s %s x%d\n", component.Kind, component.ID, len(component.Tasks))
		for _, input := range component.Inputs {
			if input.Source != coordinator.ID {
				fmt.Fprintf(&text, "  from %s\n", input.Source)
			}
		}
		for _, step := range steps[component.ID] {
			fmt.Fprintf(&text, "  | %s\n", step)
		}
	}
	return text.String(), nil
}

func (p *plan) explainHead(head *node) string {
	if head.kind == sourceNode {
		return "decode " + p.liveAfter(head, head.columns).Schema().String()
	}
	return fmt.Sprintf("%s by %v", strings.Join(signatures(head.grouping), ", "), head.grouping.Keys.Schema())
}

// explainOperators indents the branches of a fork, and keeps a plain chain flat.
func explainOperators(operators []stage.Operator) (lines []string) {
	for _, operator := range operators {
		var branch []string
		switch o := operator.(type) {
		case *stage.Each:
			branch = append([]string{o.Step.Name}, explainOperators(o.Next)...)
		case *stage.Shuffle:
			if o.Grouping.Combines() {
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
