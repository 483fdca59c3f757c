package plan

import (
	"errors"
	"fmt"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/call"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

// Call begins a DRPC function, with one row for each call.
type Call struct {
	Function string
	unshipped
}

func (c *Call) bind(n *Node) {
	n.plan.claim(n.Site, "function", c.Function)
	n.Function = c.Function
	n.makeRows(n.plan.newColumns(batch.Schema{call.ArgsField}), nil) // no table is made from them
	n.Bolt = &Bolt{prefix: "call", name: c.Function}
}

func (c *Call) check(n *Node) []error {
	if n.plan.returnOf(c.Function) == nil {
		return []error{fmt.Errorf("%s: function %s never calls Return", n.Site, c.Function)}
	}
	return nil
}

func (c *Call) lower(n *Node, l *lowering) task.Spec {
	return &shuffle.Pass{Output: l.output(n)}
}

// Return ends a DRPC function, and hands its rows to the caller.
type Return struct{}

func (*Return) bind(n *Node) {
	if n.Function == "" {
		n.mistake(errors.New("only a stream that began with Topology.DRPC can Return"))
	} else {
		n.plan.claim(n.Site, "Return of function", n.Function)
	}
	n.Bolt = &Bolt{prefix: "return", name: n.Function, single: true}
}

func (*Return) input(n *Node, _ int, _ liveColumns) shipping {
	return toAnyTask(n.Columns).inOrder(n.Inputs[0])
}

func (*Return) lower(n *Node, l *lowering) task.Spec {
	return &call.Return{Calls: l.Calls, Input: n.Columns.Schema()}
}

// returnOf returns a function's last node, or nil.
func (p *Plan) returnOf(function string) *Node {
	return lo.FindOrElse(p.nodes, nil, func(n *Node) bool {
		_, returns := n.Step.(*Return)
		return returns && n.Function == function
	})
}

// Functions returns each DRPC function's name, with those of the tables that it queries.
func (p *Plan) Functions() map[string][]string {
	functions := map[string][]string{}
	for _, c := range stepsOf[*Call](p) {
		functions[c.Function] = nil
	}
	for _, q := range stepsOf[*Query](p) {
		if function := q.node.Function; function != "" {
			functions[function] = append(functions[function], q.Table.Name)
		}
	}
	return functions
}
