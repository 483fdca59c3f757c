package plan

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/call"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/late"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/changes"
	"github.com/galestream/gale/trident/internal/operator/query"
	"github.com/galestream/gale/trident/internal/operator/window"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/source"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Compiled is a plan without mistakes, with what the passes have found. It does not depend on tuning or on state.
type Compiled struct {
	*Plan
	live   liveColumns
	stages stages
	probes probes
}

// Compile runs the passes that come before lowering.
func Compile(p *Plan) (*Compiled, error) {
	if err := Check(p); err != nil {
		return nil, err
	}
	return &Compiled{Plan: p, live: prune(p), stages: fuse(p), probes: placeProbes(p)}, nil
}

// Runtime is what the tasks need of a running job. With only its Resources set,
// it gives a topology that can be described but not started.
type Runtime struct {
	Resources
	Store   *state.Store
	Catalog catalog.Reconciled
	Calls   *call.Calls
	// These are by the name of a sink, of a stream and of a table. Only the leader has outboxes.
	Outboxes map[string]*sink.Outbox
	Meters   map[string]*source.Meter
	Layouts  map[string]table.Layout
	// Budget is for the rows in flight on this worker.
	Budget *task.Budget
	// Memory is the budget of the tables. The sources share half as much again.
	Memory int64
	// Temporary is set for a one-off run in a single process.
	Temporary bool
}

// lowering makes the specs of one topology's operators.
type lowering struct {
	*Compiled
	Runtime
}

// id returns that of the bolt in which a node runs.
func (l *lowering) id(n *Node) string { return l.stages.of[n].ID }

// next returns the operators that take n's rows in n's task.
func (l *lowering) next(n *Node) []task.Chained {
	path := n.parsePath()
	outlet := slices.Index(path, n)
	if outlet < 0 {
		return l.over(n.Next)
	}
	before, after := cutAtClock(path, n)
	if len(after) == 0 {
		return l.over(before)
	}
	return append(l.over(before), source.Hold{Outlet: outlet})
}

// over returns the operators that take the rows on some edges.
func (l *lowering) over(edges []Edge) (operators []task.Chained) {
	for _, e := range edges {
		for _, p := range l.probes.on[e] {
			fill := indexOf(p.source.fills(l.live), p.source.node.Columns[p.field.Column])
			operators = append(operators, &source.Probe{
				Check: p.check, Fill: fill, Member: p.field.Path, InOptional: p.inOptional, Format: p.source.Format.(batch.Sparse),
			})
		}
		if step, ok := e.To.Step.(fusedStep); ok {
			operators = append(operators, step.operators(e.To, l)...)
		} else if shipped := e.shipping(l.live); shipped != nil {
			operators = append(operators, l.ship(e, shipped))
		}
	}
	return operators
}

// ship returns the operator that sends rows to another bolt, after it has taken out those that are too late for it.
func (l *lowering) ship(e Edge, shipped shipping) task.Chained {
	send := shipped.operator(l.id(e.To), e.Side)
	if !e.To.hasDeadline() {
		return send
	}
	t := e.To.Table
	if windowed, ok := send.(*shuffle.Shuffle); ok {
		windowed.Grid = l.grid(t)
	}
	return &late.Deadline{
		Step:  fmt.Sprintf("%s(%s) at %s", t.method, t.Name, e.To.Site),
		Rule:  l.lateRule(t),
		Keeps: shipped.reads(),
		Time:  e.From().Time,
		Next:  []task.Chained{send},
	}
}

// output is for rows that a node makes, and so must give their hidden columns.
func (l *lowering) output(n *Node) task.Output {
	out := task.Output{Columns: n.Columns, Order: l.live.orUnset(n, n.Order), Weight: n.Weight, Identity: l.live.orUnset(n, n.Identity), Next: l.next(n)}
	if l.live.has(n, n.Time) || l.live.has(n, n.Order) {
		out.Time = n.Time
	}
	return out
}

// passOn is for rows that bring their hidden columns with them.
func (l *lowering) passOn(n *Node, columns Columns) task.Output {
	return task.Output{Columns: columns, Next: l.next(n)}
}

// layout returns a table's, with the parts that follow the stored state if the job is running.
func (l *lowering) layout(t *Table) table.Layout {
	if layout, ok := l.Layouts[t.Name]; ok {
		return layout
	}
	return t.Layout()
}

func (l *lowering) grid(t *Table) table.Grid { return table.NewGrid(t.window, l.layout(t).Zone) }

func (l *lowering) lateRule(t *Table) late.Rule {
	layout := l.layout(t)
	return late.Rule{Grid: l.grid(t), Keep: layout.Keep, Dropped: layout.Dropped.Get()}
}

// state returns what an operator needs to keep a table, with the rankings and queries that follow its changes.
func (l *lowering) state(t *Table) operator.State {
	s := operator.State{Name: t.Name, Store: l.Store, Layout: l.layout(t), InProcessingTime: t.hasWatermark && t.node.hasProcessingTime()}
	s.MaySpill = t.node.followsJoin() && t.ranking() == nil
	for _, r := range t.rankings {
		s.Observers = append(s.Observers, r.feed(l))
	}
	if t.changes != nil && len(t.changes.Next) > 0 {
		s.Observers = append(s.Observers, &changes.Feed{Output: l.output(t.changes)})
	}
	for _, q := range t.sameBatchQueries() {
		s.Observers = append(s.Observers, &query.Feed{To: l.id(q)})
	}
	return s
}

// windowTable is state for an operator that closes and drops windows.
func (l *lowering) windowTable(t *Table) window.Table {
	return window.Table{State: l.state(t), NewValues: l.output(t.newValues), Closed: l.output(t.closed), Rearm: l.Catalog.Stale[t.Name]}
}
