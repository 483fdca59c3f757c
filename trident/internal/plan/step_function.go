package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/operator/each"
	"github.com/galestream/gale/trident/internal/operator/explode"
	"github.com/galestream/gale/trident/internal/task"
)

var errNilFunction = errors.New("the function is nil")

// Each runs a function that appends its columns to the row's.
type Each struct {
	Function ops.Function
	boundFunction
}

func (e *Each) bind(n *Node) {
	in := n.Inputs[0].Columns
	e.bindFunction(n, e.Function)
	for _, added := range e.adds {
		// Names are found ignoring case, so the two could not be told apart.
		i, err := in.Schema().Index(added.Name)
		if err == nil && in[i].Name != added.Name {
			n.fail(fmt.Errorf("the new column %q differs from %q only in case; give it another name", added.Name, in[i].Name))
		}
	}
	n.Columns = slices.Concat(in, e.adds)
}

// Map runs a function whose columns replace the row's.
type Map struct {
	Function ops.Function
	boundFunction
}

func (m *Map) bind(n *Node) {
	m.bindFunction(n, m.Function)
	if len(m.adds) == 0 {
		n.fail(errors.New("the function given to Map makes no columns; give a filter to Each"))
	}
	n.Columns = m.adds
	n.Keyed = false
	n.updates = n.updates.afterMap(n.Inputs[0].Columns, m.adds)
}

// boundFunction is a function that has been checked against its input.
type boundFunction struct {
	step         ops.Step
	inputs, adds Columns
}

func (b *boundFunction) bindFunction(n *Node, f ops.Function) {
	in := n.Inputs[0].Columns.WithMembers()
	err := errNilFunction
	if f != nil {
		b.step, err = f(in.Schema())
	}
	n.mistake(err)
	if err == nil {
		b.inputs = in.Select(b.step.Reads)
	}
	if b.step.Requires {
		n.requires = []Columns{b.inputs}
	}
	if b.step.Calls > 0 {
		bolt := n.head().Bolt
		bolt.calls = append(bolt.calls, b.step.Calls)
	}
	b.adds = n.plan.newColumns(b.step.Adds)
	n.Keyed = n.Keyed && !b.step.Repeats
	n.rejects = true
	n.drops = !b.step.KeepsAll
	n.updates = n.updates.afterFunction(b.inputs, b.adds)
}

func (b *boundFunction) reads(n *Node, live liveColumns) Columns {
	return slices.Concat(b.inputs, live.carried(n))
}

func (b *boundFunction) explain() string { return b.step.Name }

func (b *boundFunction) operators(n *Node, l *lowering) []task.Chained {
	return []task.Chained{&each.Each{
		Step: b.step, Name: b.step.Name + " at " + n.Site,
		Reads: b.inputs, Keeps: l.live.carried(n), Adds: b.adds, Order: l.live.orUnset(n, n.Order),
		Next: l.next(n),
	}}
}

// Project keeps only some columns.
type Project struct {
	Names []string
	relabeling
}

func (p *Project) bind(n *Node) { n.relabel(n.find("Project", p.Names...)) }

// Rename gives a column another name.
type Rename struct {
	From, To string
	relabeling
}

func (r *Rename) bind(n *Node) {
	columns := slices.Clone(n.Columns)
	i, err := columns.Schema().Index(r.From)
	if err != nil {
		n.fail(fmt.Errorf("the column to rename: %w", err))
		return
	}
	columns[i].Name = r.To
	n.relabel(columns)
}

func (n *Node) relabel(columns Columns) {
	n.Columns = columns
	n.Keyed = n.Keyed && lo.EveryBy(n.Key, func(key Column) bool { return indexOf(columns, key) >= 0 })
}

// relabeling is part of a step that only changes what the columns are called. Operators go by IDs, so it runs nothing.
type relabeling struct{}

func (relabeling) reads(n *Node, live liveColumns) Columns { return live.carried(n) }

func (relabeling) explain() string { return "" }

func (relabeling) operators(n *Node, l *lowering) []task.Chained { return l.next(n) }

// Explode makes a row of each element of a list or a map. Its new columns are the list's parts, under the IDs
// that were set aside for those. That is how unreadMembers knows what is used of a list.
type Explode struct {
	Column string
	boundFunction
}

func (e *Explode) bind(n *Node) {
	e.inputs = n.find("Explode", e.Column)
	if len(e.inputs) == 0 {
		return
	}
	list := e.inputs[0]
	if list.Type.Kind != batch.KindList && list.Type.Kind != batch.KindMap {
		n.fail(fmt.Errorf("column %q is of type %v; Explode needs a slice or a map", list.Name, list.Type))
		return
	}
	e.adds = list.Parts()
	if element := e.adds[0]; element.Type.Kind == batch.KindStruct {
		e.adds = element.Parts()
	}
	if slices.ContainsFunc(e.adds, func(c Column) bool { return n.Columns.Has(c.ID) }) {
		n.fail(fmt.Errorf("column %q has been exploded already", list.Name))
	}
	e.step = ops.Step{Name: "Explode(" + list.Name + ")", Adds: e.adds.Schema(), Repeats: true, NewRunner: explode.NewRunner}

	var columns Columns
	for _, c := range n.Columns {
		if c.ID != list.ID {
			columns = append(columns, c)
		}
	}
	n.Columns = append(columns, e.adds...)
	n.Keyed = false
	n.drops = true
	n.requires = []Columns{e.inputs}
	n.updates = n.updates.afterFunction(e.inputs, e.adds)
}
