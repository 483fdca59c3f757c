package trident

import (
	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
)

// hasDeadline reports whether a row can come too late for the step.
func (n *node) hasDeadline() bool {
	return n.bolt != nil && n.bolt.table != nil && n.bolt.table.goesByTime()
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
