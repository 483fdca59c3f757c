package trident

import (
	"errors"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/stage"
	"github.com/galestream/gale/ops"
)

// Grouped is a stream whose rows are grouped by key.
type Grouped struct {
	stream  *Stream
	keys    stage.Columns
	unknown bool
}

// Aggregate works within one batch: it makes one row, the keys and then the
// results, for each key in each batch, and remembers nothing. What a batch holds
// depends on timing and settings. For totals across batches, use
// [Grouped.PersistentAggregate].
func (g *Grouped) Aggregate(aggregators ...ops.Aggregator) *Stream {
	return g.aggregate(callSite(), aggregators)
}

// PersistentAggregate keeps each key's aggregates in the named table, over the
// job's whole life. A row of the table is the keys, then the results.
func (g *Grouped) PersistentAggregate(table string, aggregators ...ops.Aggregator) *Table {
	return g.persistentAggregate(callSite(), table, aggregators)
}

func (g *Grouped) aggregate(site string, aggregators []ops.Aggregator) *Stream {
	return g.stream.topology.add(g.node(aggregateNode, site, "Aggregate", aggregators))
}

func (g *Grouped) persistentAggregate(site, name string, aggregators []ops.Aggregator) *Table {
	t := g.stream.topology
	t.checkName(site, "table", name, t.nodesOf(tableNode))
	n := g.node(tableNode, site, "PersistentAggregate("+name+")", aggregators)
	n.name = name
	n.table = &Table{name: name, layout: n.grouping.Layout(), changes: t.add(n)}
	return n.table
}

func (g *Grouped) node(kind nodeKind, site, method string, aggregators []ops.Aggregator) *node {
	t, in := g.stream.topology, g.stream.node
	n := in.follow(kind, site)
	n.unknown = n.unknown || g.unknown
	n.grouping = &stage.Grouping{Name: method + " at " + site, Keys: g.keys}
	if len(aggregators) == 0 {
		t.fail(n, fmt.Errorf("%s needs an aggregator, such as ops.Count()", method))
	}
	for _, aggregator := range aggregators {
		bound, err := bind(aggregator, in.columns.Schema())
		if err != nil {
			t.fail(n, fmt.Errorf("%s: %w", method, err))
			continue
		}
		n.grouping.Aggregations = append(n.grouping.Aggregations, stage.Aggregation{
			Aggregation: bound,
			Inputs:      in.columns.Select(bound.Reads),
			Result:      t.newColumns(batch.Schema{{Name: aggregator.Name, Type: bound.State[0]}})[0],
		})
	}
	n.columns = n.grouping.Outputs()
	return n
}

func bind(a ops.Aggregator, in batch.Schema) (ops.Aggregation, error) {
	if a.Name == "" || a.Bind == nil {
		return ops.Aggregation{}, errors.New("an aggregator has no name or no Bind")
	}
	bound, err := a.Bind(in)
	if err == nil && (len(bound.State) == 0 || bound.NewAccumulator == nil) {
		err = fmt.Errorf("aggregator %q has no State or no NewAccumulator", a.Name)
	}
	return bound, err
}
