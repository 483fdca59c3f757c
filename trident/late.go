package trident

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/late"
	"github.com/galestream/gale/trident/internal/task"
)

// hasDeadline reports whether a row can come too late for the step.
func (n *node) hasDeadline() bool {
	return n.bolt != nil && n.bolt.table != nil && n.bolt.table.goesByTime()
}

// withDeadline puts the step's deadline, if it has one, before the operators that send it one input.
func (p *plan) withDeadline(n *node, side int, operators []task.Chained) []task.Chained {
	if !n.hasDeadline() {
		return operators
	}
	method := map[string]string{"table": "PersistentAggregate", "join": "WindowJoin", "process": "Process"}[n.bolt.kind]
	return []task.Chained{&late.Deadline{
		Step:   fmt.Sprintf("%s(%s) at %s", method, n.bolt.name, n.site),
		Window: n.bolt.table.window,
		Keeps:  n.needs(p, side),
		Time:   n.inputs[side].time,
		Next:   operators,
	}}
}

// deadlines returns the windows of the steps with deadlines that n's rows can reach with their event time.
func (n *node) deadlines() (windows []ops.Window) {
	for _, next := range n.next {
		if next.hasDeadline() {
			windows = append(windows, next.bolt.table.window)
		} else if next.time.ID != 0 {
			windows = append(windows, next.deadlines()...)
		}
	}
	return lo.Uniq(windows)
}
