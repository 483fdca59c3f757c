package trident

import (
	"errors"
	"fmt"

	rankings "github.com/galestream/gale/trident/internal/operator/ranking"
	"github.com/galestream/gale/trident/internal/task"
)

// maxRanked bounds N, because a ranking is written whole whenever it changes.
const maxRanked = 100_000

type ranking struct {
	of *Table
	n  int
	// by is an index in the layout's State.
	by    int
	order Order
}

// TopN keeps, under a name of its own, the n rows with the largest values in a
// result column: of the table, or of each of its windows. Ties go by key. It is
// exact also when values fall or keys are deleted, and it may be added to a job,
// or changed, at any time.
//
// The ranking is a table whose rows have a further column, rank, from 1. [Rows]
// returns them in order.
func (t *Table) TopN(name string, n int, by string) *Table {
	return t.rank(callSite(), name, ranking{of: t, n: n, order: Descending}, by)
}

// BottomN is like [Table.TopN], for the smallest values.
func (t *Table) BottomN(name string, n int, by string) *Table {
	return t.rank(callSite(), name, ranking{of: t, n: n, order: Ascending}, by)
}

func (t *Table) rank(site, name string, r ranking, by string) *Table {
	t.mustBeBuilt()
	top := t.topology
	n := top.node(site, &Stream{topology: top, node: t.node})
	if i, err := t.results().Index(by); err != nil {
		top.fail(n, fmt.Errorf("the result to rank by: %w", err))
	} else {
		r.by = t.layout.Results[i]
	}
	if r.n < 1 || r.n > maxRanked {
		top.mistake(n, fmt.Errorf("a ranking has from 1 to %d rows, not %d", maxRanked, r.n))
	}
	if t.window.Gap > 0 || t.ranking != nil {
		top.fail(n, errors.New("neither sessions, which no two keys share, nor rankings can be ranked"))
	}
	layout := t.layout
	layout.Ranked = true
	table := top.table(n, "ranking", name, layout)
	table.ranking, table.timed, table.layout, table.signature = &r, t.timed, layout, []string{"ranking"}
	t.rankings = append(t.rankings, table)

	// The table's bolt feeds the ranking by itself.
	n.needs = func(*plan, int) task.Columns { return nil }
	n.bolt.single, n.bolt.does = layout.Window == nil, fmt.Sprintf("best %d by %s", r.n, by)
	n.bolt.factory = func(p *plan) task.Spec {
		return &rankings.Ranking{Table: p.kept(table), Feed: p.feed(table), From: p.id(t.node)}
	}
	return table.finish()
}

func (p *plan) feed(t *Table) *rankings.Feed {
	r := t.ranking
	return &rankings.Feed{To: p.id(t.node), N: r.n, By: r.by, Descending: bool(r.order), Rebuild: p.stale[t]}
}
