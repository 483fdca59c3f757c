package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/operator/best"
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
	// What has fallen out of a ranking is gone, so none of this may change.
	t.contents = catalog.Contents{Operator: catalog.Best, Parts: []catalog.Part{b.describe(n, t.layout)}}
	n.keepTable("ranking", t)
	if b.of != nil {
		t.hasWatermark = b.of.hasWatermark
	}
	n.Bolt.does = does
	n.Bolt.single = len(b.groups) == 0
}

// describe says what is stored. Columns are numbered from 1, among the results and among all columns.
func (b *Best) describe(n *Node, layout table.Layout) catalog.Part {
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
	return part
}

func (b *Best) bindTable(n *Node, t *Table) {
	b.of.checkRankable(n)
	b.rows = n.Columns
	windows := b.of.columns()
	for _, c := range n.findKeys("Per", b.Per...) {
		switch {
		case !b.rows.Has(c.ID):
			n.fail(fmt.Errorf("Per: %q is inside a column; group the table by it", c.Name))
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
	case b.of != nil:
		return best.TableChanges
	case n.Inputs[0].IsChanges():
		return best.Changes
	default:
		return best.Appended
	}
}

func (b *Best) input(n *Node, _ int, _ liveColumns) shipping {
	in := n.Inputs[0]
	first := len(b.rows) - len(n.Table.layout.State)
	results := b.rows[first:]
	columns := append(slices.Clip(b.rows[:first]), results[b.by])
	if b.kind(n) == best.Changes {
		columns = columns.With(in.Identity)
	}
	rows := byKey(b.groups, columns.With(in.Weight)).packing(results)
	if b.kind(n) == best.Appended && b.N <= best.MostSieved {
		return sieved{rows, best.Sieve{Groups: b.groups, By: results[b.by], N: b.N, Descending: b.Descending, Keeps: b.rows}}
	}
	return rows
}

// sieved is an exchange with a best.Sieve before it.
type sieved struct {
	exchange
	sieve best.Sieve
}

func (s sieved) operator(to string, side int) task.Chained {
	s.sieve.Next = s.exchange.operator(to, side)
	return &s.sieve
}

func (b *Best) lower(n *Node, l *lowering) task.Spec {
	return &best.Best{Table: l.windowTable(n.Table), N: b.N, By: b.by, Descending: b.Descending, WithTies: b.WithTies, Input: b.kind(n)}
}
