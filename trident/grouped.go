package trident

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/operator/batchagg"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

// Grouped is a stream whose rows are grouped by key.
type Grouped struct {
	stream  *Stream
	keys    task.Columns
	unknown bool
}

// GroupBy groups rows by the named columns. Null is a key of its own.
func (s *Stream) GroupBy(keys ...string) *Grouped {
	at := s.topology.node(callSite(), s)
	return &Grouped{stream: s, keys: s.find(at, "GroupBy", keys), unknown: at.unknown}
}

// Aggregate works within one batch: it makes one row of each batch's rows, even
// of none. See [Grouped.Aggregate].
func (s *Stream) Aggregate(aggregators ...ops.Aggregator) *Stream {
	return (&Grouped{stream: s}).aggregate(callSite(), aggregators)
}

// Aggregate works within one batch: it makes one row, the keys and then the
// results, for each key in each batch, and remembers nothing. What a batch holds
// depends on timing and settings. For totals across batches, use
// [Grouped.PersistentAggregate].
func (g *Grouped) Aggregate(aggregators ...ops.Aggregator) *Stream {
	return g.aggregate(callSite(), aggregators)
}

// PartitionAggregate works within one batch and one task: it makes one row of
// the rows that each task has of each batch, even of none.
func (s *Stream) PartitionAggregate(aggregators ...ops.Aggregator) *Stream {
	return (&Grouped{stream: s}).partitionAggregate(callSite(), aggregators)
}

// PartitionAggregate works within one batch and one task: it is [Grouped.Aggregate]
// without the shuffle, so a key has a row from each task that saw it.
func (g *Grouped) PartitionAggregate(aggregators ...ops.Aggregator) *Stream {
	return g.partitionAggregate(callSite(), aggregators)
}

func (g *Grouped) aggregate(site string, aggregators []ops.Aggregator) *Stream {
	n, grouping := g.group(site, "Aggregate", aggregators)
	g.perBatch(n, grouping)
	n.shuffle(func() *shuffle.Grouping { return grouping })
	n.bolt = &bolt{kind: "aggregate", single: len(g.keys) == 0, does: describe(grouping), factory: func(p *plan) task.Spec {
		return &batchagg.Aggregate{Grouping: grouping, Output: p.output(n)}
	}}
	return g.stream.topology.add(n)
}

func (g *Grouped) partitionAggregate(site string, aggregators []ops.Aggregator) *Stream {
	n, grouping := g.group(site, "PartitionAggregate", aggregators)
	grouping.Order = task.Column{} // one task sees its rows in the order that they come
	g.perBatch(n, grouping)
	n.needs = func(*plan, int) task.Columns { return grouping.Reads() }
	n.operators = func(p *plan, _ int) []task.Chained {
		return []task.Chained{&batchagg.Partition{Grouping: grouping, Output: p.output(n)}}
	}
	return g.stream.topology.add(n)
}

func (g *Grouped) perBatch(n *node, grouping *shuffle.Grouping) {
	t := g.stream.topology
	t.updates[n] = t.updates[n].afterBatchStep()
	t.anew(n, slices.Concat(g.keys, grouping.Results()), describe(grouping)+" in each batch of "+n.origin)
}

// shuffle has n's input send its rows to n's bolt for a grouping.
func (n *node) shuffle(grouping func() *shuffle.Grouping) {
	n.needs = func(*plan, int) task.Columns { return grouping().Reads() }
	n.operators = func(p *plan, _ int) []task.Chained {
		return []task.Chained{&shuffle.Shuffle{Grouping: grouping(), To: p.id(n)}}
	}
}

func (g *Grouped) node(site string) *node {
	n := g.stream.topology.node(site, g.stream)
	n.unknown, n.requires = n.unknown || g.unknown, []task.Columns{g.keys}
	return n
}

// group starts a node that aggregates.
func (g *Grouped) group(site, method string, aggregators []ops.Aggregator) (*node, *shuffle.Grouping) {
	t, in, n := g.stream.topology, g.stream.node, g.node(site)
	grouping := &shuffle.Grouping{Name: method + " at " + site, Keys: g.keys}
	if len(aggregators) == 0 {
		t.fail(n, fmt.Errorf("%s needs an aggregator, such as ops.Count()", method))
	}
	for _, aggregator := range aggregators {
		bound, err := bind(aggregator, in.columns.Schema())
		if err != nil {
			t.fail(n, fmt.Errorf("%s: %w", method, err))
			continue
		}
		n.rejects = n.rejects || bound.Check != nil
		grouping.Aggregations = append(grouping.Aggregations, shuffle.Aggregation{
			Aggregation: bound,
			Inputs:      in.columns.Select(bound.Reads),
			Result:      t.newColumns(batch.Schema{{Name: aggregator.Name, Type: bound.State[0]}})[0],
		})
	}
	n.requires = []task.Columns{slices.Concat(g.keys, grouping.Inputs())}
	if !grouping.Merges() {
		grouping.Order = in.order
	}
	return n, grouping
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

func signatures(g *shuffle.Grouping) []string {
	return lo.Map(g.Aggregations, func(a shuffle.Aggregation, _ int) string { return a.Signature })
}

func describe(g *shuffle.Grouping) string {
	return fmt.Sprintf("%s by %v", strings.Join(signatures(g), ", "), g.Keys.Schema())
}
