package trident

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/suggest"
	queries "github.com/galestream/gale/trident/internal/operator/query"
	"github.com/galestream/gale/trident/internal/shuffle"
	tables "github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

type query struct {
	// table may be a Forward.
	table *Table
	keys  task.Columns
	all   bool
}

// Forward stands for a table that is built later, so that a stream can query a
// table which its own rows go on to fill. Row is a struct of the result columns
// that are wanted, with their exact types. The handle serves only [Stream.StateQuery].
func Forward[Row any](t *Topology, name string) *Table {
	schema, err := batch.SchemaOf[Row]()
	if err != nil {
		t.mistakeAt(callSite(), err)
	}
	return &Table{name: name, topology: t, layout: tables.Layout{State: schema, Results: lo.Range(len(schema))}}
}

// StateQuery looks each row up in a table, by the named columns, one for each of
// the table's keys. It appends the table's results, which are null for a key that
// the table does not have.
//
// It sees the table with the changes of the row's own batch. Where those changes
// depend on the query itself, it sees the previous batch's table, and in a DRPC
// stream the last committed one.
func (s *Stream) StateQuery(table *Table, keys ...string) *Stream {
	n := s.topology.node(callSite(), s)
	table = cmp.Or(table, s.noTable())
	return s.query(n, &query{table: table, keys: s.find(n, "StateQuery", keys)}, table.results())
}

// StateQueryAll makes, for each row, one row for each of a table's rows, whose
// columns it appends. It sees the table as [Stream.StateQuery] does.
func (s *Stream) StateQueryAll(table *Table) *Stream {
	n := s.topology.node(callSite(), s)
	n.keyed, table = false, cmp.Or(table, s.noTable())
	return s.query(n, &query{table: table, all: true}, table.Schema())
}

// noTable stands in for a nil table, which Err then reports as not found.
func (s *Stream) noTable() *Table { return &Table{name: "nil", topology: s.topology} }

func (s *Stream) query(n *node, q *query, schema batch.Schema) *Stream {
	t := s.topology
	adds := t.newColumns(schema)
	n.columns, n.requires = slices.Concat(n.columns, adds), []task.Columns{q.keys}
	t.updates[n] = t.updates[n].afterFunction(q.keys, adds)
	n.unknown = n.unknown || q.table.node != nil && q.table.node.unknown
	n.exchange(lo.Ternary(q.all, shuffle.ToAll, shuffle.ByKey), func(int) task.Columns { return q.keys },
		func(p *plan, _ int) task.Columns { return p.carried(n) })
	n.bolt = &bolt{kind: "query", role: awaits, does: "query " + q.table.name, query: q, factory: func(p *plan) task.Spec {
		layout, _ := t.resolve(q) // Err has passed it
		out := p.passOn(n, slices.Concat(p.carried(n), adds))
		return &queries.Query{Table: q.table.name, Store: p.store, Layout: layout, Calls: p.calls, All: q.all, Input: p.carried(n), Output: out}
	}}
	return t.add(n)
}

func (t *Topology) queries() []*node { return t.heads(func(b *bolt) bool { return b.query != nil }) }

// resolve returns the layout of a query's table, with the results that the query appends.
func (t *Topology) resolve(q *query) (tables.Layout, error) {
	shown := t.shownTables()
	table, found := lo.Find(shown, func(table *Table) bool { return table.name == q.table.name })
	switch {
	case q.table.topology != t:
		return tables.Layout{}, fmt.Errorf("table %s is not of this topology", q.table.name)
	case !found:
		return tables.Layout{}, fmt.Errorf("no table %q%s", q.table.name, suggest.Hint(q.table.name, lo.Map(shown, func(t *Table, _ int) string { return t.name })))
	case q.all && q.table != table:
		return tables.Layout{}, errors.New("a Forward serves only StateQuery")
	case q.all:
		return table.layout, nil
	case table.layout.Window != nil || table.ranking != nil:
		return tables.Layout{}, fmt.Errorf("table %s has several rows for a key; use StateQueryAll", table.name)
	case !sameTypes(q.keys.Schema(), table.Keys()):
		return tables.Layout{}, fmt.Errorf("table %s has the key %v, and is queried by %v", table.name, table.Keys(), q.keys.Schema())
	}
	layout, results := table.layout, table.results()
	layout.Results = nil
	for _, want := range q.table.results() {
		i, err := results.Index(want.Name)
		if err != nil || results[i].Type != want.Type {
			return tables.Layout{}, fmt.Errorf("table %s has the results %v, and not %v", table.name, results, want)
		}
		layout.Results = append(layout.Results, table.layout.Results[i])
	}
	return layout, nil
}

func (t *Topology) checkQueries() (errs []error) {
	for _, n := range t.queries() {
		if _, err := t.resolve(n.bolt.query); err != nil && !n.unknown {
			errs = append(errs, fmt.Errorf("%s: %w", n.site, err))
		}
	}
	return errs
}

// queriesOf returns the queries of a table that take part in batches.
func (t *Topology) queriesOf(table *Table) []*node {
	return lo.Filter(t.queries(), func(n *node, _ int) bool { return n.function == "" && n.bolt.query.table.name == table.name })
}

// watchers returns the queries that see a table's changes within their batch: those not on a cycle.
func (p *plan) watchers(table *Table) []*node {
	return lo.Filter(p.topology.queriesOf(table), func(q *node, _ int) bool { return !p.topology.reaches(q, table.node, map[*node]bool{}) })
}

func (t *Topology) reaches(from, to *node, seen map[*node]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	next := from.next
	if from.bolt != nil && from.bolt.table != nil {
		next = slices.Concat(next, t.queriesOf(from.bolt.table))
	}
	return slices.ContainsFunc(next, func(n *node) bool { return t.reaches(n, to, seen) })
}
