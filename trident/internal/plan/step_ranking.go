package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/operator/best"
	"github.com/galestream/gale/trident/internal/operator/changes"
	"github.com/galestream/gale/trident/internal/operator/ranking"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// maxRanked bounds N, because a ranking is held in memory whole, to change it or to read it.
const maxRanked = 100_000

// Rank is what the user says of a ranking.
type Rank struct {
	Name       string
	N          int
	By         string
	Descending bool
	// Per has the columns of the groups, each of which has a ranking of its own.
	Per      []string
	WithTies bool
}

// findBy checks a ranking of rows that have some results, and returns the index of the one to rank by.
func (r *Rank) findBy(n *Node, results batch.Schema) int {
	if r.N < 1 || r.N > maxRanked {
		n.mistake(fmt.Errorf("a ranking has from 1 to %d rows, not %d", maxRanked, r.N))
	}
	by, err := results.Index(r.By)
	if err != nil {
		n.fail(fmt.Errorf("the result to rank by: %w", err))
		return -1
	}
	n.mistake(checkKey(results[by]))
	return by
}

func (t *Table) checkRankable(n *Node) {
	if t.window.Gap > 0 || t.layout.Ranked {
		n.fail(errors.New("neither sessions, which no two keys share, nor rankings can be ranked"))
	}
}

// Ranking keeps the best N rows of a table, or of each of its windows.
type Ranking struct {
	Rank

	unshipped
	node *Node
	of   *Table
	// by is an index in the layout's State.
	by int
}

func (r *Ranking) bind(n *Node) {
	r.node = n
	r.of = n.Inputs[0].Table
	if result := r.findBy(n, r.of.results()); result >= 0 {
		r.by = r.of.layout.Results[result]
	}
	r.of.checkRankable(n)
	layout := r.of.layout
	layout.Ranked = true
	n.keepTable("ranking", &Table{
		Name:        r.Name,
		layout:      layout,
		contents:    catalog.Contents{Operator: catalog.Rank},
		byEventTime: layout.Window != nil,
		window:      r.of.window,
	})
	n.Table.hasWatermark = r.of.hasWatermark
	n.Bolt.does = fmt.Sprintf("best %d by %s", r.N, r.By)
	n.Bolt.single = layout.Window == nil
	r.of.rankings = append(r.of.rankings, r)
}

// feed returns the ranked table's side of the ranking.
func (r *Ranking) feed(l *lowering) *ranking.Feed {
	return &ranking.Feed{To: l.id(r.node), N: r.N, By: r.by, Descending: r.Descending, Rebuild: l.Catalog.Stale[r.Name]}
}

func (r *Ranking) lower(n *Node, l *lowering) task.Spec {
	return &ranking.Ranking{Table: l.windowTable(n.Table), Feed: r.feed(l), From: l.id(r.of.node)}
}

// Best keeps the best N rows of each group: of a stream, or of a table and each of its windows.
type Best struct {
	Rank
	// Key has a stream's groups.
	Key Selection

	// of is nil for a stream.
	of *Table
	// rows has the input's columns in the ranking's order, and groups those that it comes by.
	rows, groups Columns
	by           int
}

func (b *Best) bind(n *Node) {
	t := &Table{Name: b.Name, layout: table.Layout{Ranked: true, Grouped: true}}
	if b.of != nil {
		b.bindTable(n, t)
	} else {
		b.bindStream(n, t)
	}
	t.layout.Results = lo.Range(len(t.layout.State))
	t.layout.Per = lo.Map(b.groups, func(c Column, _ int) int { return max(indexOf(b.rows, c), 0) })
	b.by = b.findBy(n, t.layout.State)
	does := fmt.Sprintf("best %d by %s per %v", b.N, b.By, b.groups.Schema().Names())
	n.keepTable("ranking", t)
	if b.of != nil {
		t.hasWatermark = b.of.hasWatermark
	}
	n.Bolt.does = does
	n.Bolt.single = len(b.groups) == 0
}

// contents says what is stored. What has fallen out of a ranking is gone, so none of this may
// change. It is known only once the plan is whole, since Expire may come later. Columns are numbered from 1, among the results and among all columns.
func (b *Best) contents(n *Node) catalog.Contents {
	layout := n.Table.layout
	end := "bottom"
	if b.Descending {
		end = "top"
	}
	per := lo.Map(layout.Per, func(i, _ int) int { return i + 1 })
	part := catalog.Part{Name: fmt.Sprintf("%s %d by result %d per columns %v", end, b.N, b.by+1, per), Schema: layout.State}
	if b.WithTies {
		part.Name += " with ties"
	}
	if n.Inputs[0].IsChanges() {
		part.Name += " of changes"
		part.Schema = typesOf(part.Schema)
	}
	if b.kind(n) == best.Rising {
		part.Name += " that only rise"
	}
	return catalog.Contents{Operator: catalog.Best, Parts: []catalog.Part{part}}
}

func (b *Best) bindTable(n *Node, t *Table) {
	b.of.checkRankable(n)
	b.rows = n.Columns
	windows := b.of.columns()
	for _, c := range n.findKeys("Per", b.Per...) {
		switch {
		case !b.rows.Has(c.ID):
			n.fail(fmt.Errorf("the group %q, in Per, is inside a column; group the table by it", c.Name))
		case !slices.Concat(windows.windowStart, windows.windowEnd).Has(c.ID): // each window has its own in any case
			b.groups = append(b.groups, c)
		}
	}
	t.layout.Keys = b.of.layout.Keys
	t.layout.Window = b.of.layout.Window
	t.layout.State = b.of.results()
	t.window = b.of.window
}

func (b *Best) bindStream(n *Node, t *Table) {
	if in := n.Inputs[0]; in.updates != nil {
		n.mistake(errNewValues("a ranking", in))
	}
	if len(b.Per) > 0 {
		n.mistake(errors.New("Per is for the ranking of a table; give a stream's groups to GroupBy")) //nolint:staticcheck // it begins with a function's name
	}
	n.groupBy(b.Key)
	b.groups = b.Key.Columns
	others := lo.Filter(n.Columns, func(c Column, _ int) bool { return !b.groups.Has(c.ID) })
	b.rows = slices.Concat(b.groups, others)
	n.requires[0] = slices.Concat(b.groups, lo.Filter(others, func(c Column, _ int) bool { return c.Name == b.By }))
	t.layout.Keys = b.groups.Schema()
	t.layout.State = others.Schema()
}

func (b *Best) kind(n *Node) best.Input {
	switch {
	case b.of != nil && b.onlyRises(n):
		return best.Rising
	case b.of != nil:
		return best.TableChanges
	case n.Inputs[0].IsChanges():
		return best.Changes
	default:
		return best.Appended
	}
}

// onlyRises reports whether no row of the table can get worse, change its group or go.
func (b *Best) onlyRises(n *Node) bool {
	a := b.of.aggregate()
	if a == nil || n.unknown || b.of.followsChanges() || b.of.contents.Expires || b.of.tombstoneSource() != nil {
		return false
	}
	if !lo.EveryBy(b.groups, func(c Column) bool { return b.of.columns().keys.Has(c.ID) }) {
		return false
	}
	by := a.grouping.Aggregations[b.by]
	if b.Descending {
		return by.Kind == ops.Counts || by.Kind == ops.KeepsLargest && len(by.Inputs) == 1
	}
	return by.Kind == ops.KeepsSmallest && len(by.Inputs) == 1
}

func (b *Best) input(n *Node, _ int, _ liveColumns) shipping {
	in := n.Inputs[0]
	first := len(b.rows) - len(n.Table.layout.State)
	results := b.rows[first:]
	columns := append(slices.Clip(b.rows[:first]), results[b.by])
	if b.kind(n) == best.Changes {
		columns = columns.With(in.Identity)
	}
	if b.kind(n).CanFall() {
		return byKey(b.groups, columns.With(in.Weight)).packing(results)
	}
	rankings := b.groups
	if b.of != nil {
		rankings = slices.Concat(rankings, b.of.columns().windowStart)
	}
	sieve := best.Sieve{Groups: rankings, By: results[b.by], N: b.N, Descending: b.Descending, Keeps: b.rows}
	return sieved{exchange: byKey(b.groups, columns).packing(results), sieve: sieve, weight: in.Weight}
}

// sieved is an exchange of the rows that are added, and that pass a best.Sieve.
type sieved struct {
	exchange
	sieve  best.Sieve
	weight Column
}

func (s sieved) reads() Columns { return s.exchange.reads().With(s.weight) }

func (s sieved) operator(to string, side int) task.Chained {
	first := s.exchange.operator(to, side)
	if s.sieve.N <= best.MostSieved {
		s.sieve.Next = first
		first = &s.sieve
	}
	if s.weight.ID != 0 {
		first = &changes.Only{Weight: s.weight, Keeps: s.sieve.Keeps, Next: []task.Chained{first}}
	}
	return first
}

func (b *Best) lower(n *Node, l *lowering) task.Spec {
	return &best.Best{Table: l.windowTable(n.Table), N: b.N, By: b.by, Descending: b.Descending, WithTies: b.WithTies, Input: b.kind(n)}
}
