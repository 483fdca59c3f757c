package trident

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/operator/join"
	"github.com/galestream/gale/trident/internal/operator/windowjoin"
	"github.com/galestream/gale/trident/internal/shuffle"
	tables "github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// JoinKind says which rows without a match a join keeps. Their other side's columns are null.
type JoinKind int

// The kinds of join.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
)

// Join works within one batch: it pairs the rows of two streams that have equal
// keys and are in the same batch, which suits DRPC and forks of one stream. For
// rows that arrive apart, use [Grouped.WindowJoin] or [Stream.StateQuery].
//
// A row of the result is the keys, then each side's other columns. As in
// [Stream.GroupBy], null is a key like any other.
func (g *Grouped) Join(right *Grouped, kind JoinKind) *Stream {
	t := g.stream.topology
	n, spec, others := g.join(callSite(), right, kind)
	t.anew(n, t.newColumns(slices.Concat(spec.Keys, spec.Sides[0], spec.Sides[1])), "join of "+n.origin)
	t.updates[n] = cmp.Or(t.updates[n], t.updates[right.stream.node]).afterBatchStep()
	n.exchange(shuffle.ByKey, sidesKeys(g, right), func(_ *plan, side int) task.Columns { return others[side] })
	n.bolt = &bolt{kind: "join", does: "join by " + spec.Keys.String(), factory: func(p *plan) task.Spec {
		spec := spec
		spec.Output = p.output(n)
		return &spec
	}}
	return t.add(n)
}

// WindowJoin pairs the rows of two streams that have equal keys and are in the
// same tumbling window, when that window closes. Until then they wait in state
// under the given name, with all their columns, so Project first what is not needed.
//
// A row of the result is the keys, window_start, window_end, and then each
// side's other columns. Its event time is the window's last instant.
func (g *Grouped) WindowJoin(name string, right *Grouped, kind JoinKind, window ops.Window) *Stream {
	t := g.stream.topology
	n, spec, others := g.join(callSite(), right, kind)
	if err := window.Check(); err != nil {
		t.mistake(n, err)
	} else if window != ops.Tumbling(window.Size) {
		t.mistake(n, errors.New("a window join takes a tumbling window"))
	}
	if slices.ContainsFunc(n.inputs, func(in *node) bool { return in.time.ID == 0 }) {
		t.mistake(n, errNoEventTime)
	}
	table := t.table(n, "join", name, tables.Layout{Keys: spec.Keys})
	table.hidden, table.closedAt, table.window = true, n.site, window
	table.signature = []string{fmt.Sprintf("join of %v and %v", spec.Sides[0], spec.Sides[1])}
	t.anew(n, t.newColumns(slices.Concat(spec.Keys, tables.WindowSchema, spec.Sides[0], spec.Sides[1])), "window join "+name)
	n.time = t.hidden("time", batch.Time)
	n.exchange(shuffle.ByKey, sidesKeys(g, right), func(_ *plan, side int) task.Columns {
		return others[side]
	})
	n.takesTime, n.takesOrder = true, true
	n.bolt.factory = func(p *plan) task.Spec {
		spec := spec
		spec.Output = p.output(n)
		return &windowjoin.WindowJoin{State: p.kept(table).State, Join: spec, Size: int64(window.Size)}
	}
	return t.add(n)
}

func (g *Grouped) join(site string, right *Grouped, kind JoinKind) (n *node, spec join.Join, others [2]task.Columns) {
	t := g.stream.topology
	n = t.node(site, g.stream, right.stream)
	n.requires = []task.Columns{g.keys, right.keys}
	n.origin += " and " + right.stream.node.origin
	if n.unknown = n.unknown || g.unknown || right.unknown; !n.unknown && !sameTypes(g.keys.Schema(), right.keys.Schema()) {
		t.fail(n, fmt.Errorf("cannot join the key %v with %v", g.keys.Schema(), right.keys.Schema()))
	}
	if kind < InnerJoin || kind > FullJoin {
		t.mistake(n, fmt.Errorf("there is no kind of join %d", kind))
	}
	spec = join.Join{Keys: g.keys.Schema(), Outer: [2]bool{kind == LeftJoin || kind == FullJoin, kind == RightJoin || kind == FullJoin}}
	for side, in := range []*Grouped{g, right} {
		others[side] = lo.Filter(in.stream.node.columns, func(c task.Column, _ int) bool { return indexOf(in.keys, c) < 0 })
		spec.Sides[side] = others[side].Schema()
	}
	return n, spec, others
}

func sidesKeys(sides ...*Grouped) func(int) task.Columns {
	return func(side int) task.Columns { return sides[side].keys }
}
