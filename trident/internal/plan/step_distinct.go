package plan

import (
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/operator/distinct"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Distinct passes on the first row of each key.
type Distinct struct {
	Name     string
	Key      Selection
	Remember time.Duration
}

func (d *Distinct) bind(n *Node) {
	n.groupBy(d.Key)
	n.mistake(checkSpan("Distinct", d.Remember))
	n.keepTable("distinct", &Table{
		Name:     d.Name,
		layout:   table.Layout{Keys: d.Key.Columns.Schema(), State: batch.Schema{table.ExpiresField}},
		contents: catalog.Contents{Operator: catalog.Distinct},
		hidden:   true,
	})
	n.updates = n.updates.afterDistinct(d.Key.Columns)
}

func (d *Distinct) input(n *Node, _ int, live liveColumns) shipping {
	return byKey(d.Key.Columns, live.carried(n)).inOrder(n.Inputs[0])
}

func (d *Distinct) lower(n *Node, l *lowering) task.Spec {
	return &distinct.Distinct{State: l.state(n.Table), Remember: d.Remember, Output: l.passOn(n, l.live.carried(n))}
}
