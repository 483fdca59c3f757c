package plan

import (
	"fmt"
	"strings"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/ops"
)

// Explain returns each bolt with its tasks, its inputs and the steps that are fused into it.
func Explain(c *Compiled, resources Resources) (string, error) {
	runtime := Runtime{Resources: resources}
	batches, err := Lower(c, runtime, new(protocol.Spout))
	if err != nil {
		return "", err
	}
	functions, err := LowerFunctions(c, runtime)
	if err != nil {
		return "", err
	}
	components := batches.Describe().Components
	if functions != nil {
		components = append(components, functions.Describe().Components...)
	}

	steps := map[string][]string{}
	for _, s := range c.stages.all {
		steps[s.ID] = c.explainStage(s)
	}
	for _, s := range c.Sources() {
		steps[readID(s)] = []string{s.From.Info().Input}
	}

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

func (c *Compiled) explainStage(s *Stage) (lines []string) {
	does := s.Head.Bolt.does
	if source, ok := s.Head.Step.(*Source); ok {
		does = "decode " + source.fills(c.live).Schema().String()
	}
	if t := s.Head.Table; t != nil && t.window != (ops.Window{}) {
		does = strings.TrimSpace(does + " in " + t.window.String())
	}
	if does != "" {
		lines = append(lines, does)
	}
	var branches [][]string
	for _, n := range s.outputs() {
		branches = append(branches, c.branches(n)...)
	}
	return append(lines, layOut(branches)...)
}

// branches returns the lines of each step that takes n's rows, with those of all that follows it in the stage.
func (c *Compiled) branches(n *Node) (branches [][]string) {
	for _, e := range n.Next {
		if shipped := e.shipping(c.live); shipped != nil {
			branches = append(branches, shipped.explain(c.stages.of[e.To].ID))
		}
		step, fused := e.To.Step.(fusedStep)
		if !fused {
			continue
		}
		if line := step.explain(); line != "" {
			branches = append(branches, append([]string{line}, layOut(c.branches(e.To))...))
		} else {
			branches = append(branches, c.branches(e.To)...)
		}
	}
	return branches
}

// layOut indents the branches of a fork, and keeps a plain chain flat.
func layOut(branches [][]string) (lines []string) {
	if len(branches) == 1 {
		return branches[0]
	}
	for _, branch := range branches {
		lines = append(lines, "+ "+branch[0])
		for _, line := range branch[1:] {
			lines = append(lines, "  "+line)
		}
	}
	return lines
}
