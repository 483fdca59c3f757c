package trident

import (
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/plan"
)

// PersistentAggregate keeps the aggregates of all rows in a table with one row
// and no key. See [Grouped.PersistentAggregate].
func (s *Stream) PersistentAggregate(table string, aggregators ...ops.Aggregator) *Table {
	return s.aggregateTable(callSite(), &plan.PersistentAggregate{Name: table, Aggregators: aggregators})
}

// PersistentAggregate keeps each key's aggregates in the named table, over the
// job's whole life. A row of the table is the keys, then the results.
func (g *Grouped) PersistentAggregate(table string, aggregators ...ops.Aggregator) *Table {
	return g.stream.aggregateTable(callSite(), &plan.PersistentAggregate{Name: table, Key: g.key, Aggregators: aggregators})
}

// PersistentAggregate keeps each key's aggregates for each window in the named
// table. A row is the keys, window_start, window_end, and then the results. Open
// windows can be read; see also [Table.Closed] and [Table.Keep].
func (w *Windowed) PersistentAggregate(table string, aggregators ...ops.Aggregator) *Table {
	g := w.grouped
	return g.stream.aggregateTable(callSite(), &plan.PersistentAggregate{Name: table, Key: g.key, Aggregators: aggregators, Window: &w.window})
}

// Aggregate works within one batch: it makes one row of each batch's rows, even
// of none. See [Grouped.Aggregate].
func (s *Stream) Aggregate(aggregators ...ops.Aggregator) *Stream {
	return s.aggregate(callSite(), &plan.BatchAggregate{Aggregators: aggregators}, aggregators)
}

// Aggregate works within one batch: it makes one row, the keys and then the
// results, for each key in each batch, and remembers nothing. What a batch holds
// depends on timing and settings. For totals across batches, use
// [Grouped.PersistentAggregate].
func (g *Grouped) Aggregate(aggregators ...ops.Aggregator) *Stream {
	return g.stream.aggregate(callSite(), &plan.BatchAggregate{Key: g.key, Aggregators: aggregators}, aggregators)
}

// PartitionAggregate works within one batch and one task: it makes one row of
// the rows that each task has of each batch, even of none.
func (s *Stream) PartitionAggregate(aggregators ...ops.Aggregator) *Stream {
	return s.aggregate(callSite(), &plan.PartitionAggregate{Aggregators: aggregators}, aggregators)
}

// PartitionAggregate works within one batch and one task: it is [Grouped.Aggregate]
// without the shuffle, so a key has a row from each task that saw it.
func (g *Grouped) PartitionAggregate(aggregators ...ops.Aggregator) *Stream {
	return g.stream.aggregate(callSite(), &plan.PartitionAggregate{Key: g.key, Aggregators: aggregators}, aggregators)
}

func (s *Stream) aggregate(site string, step plan.Step, aggregators []ops.Aggregator) *Stream {
	return s.topology.stream(s.node.Aggregate(site, step, aggregators))
}

func (s *Stream) aggregateTable(site string, step *plan.PersistentAggregate) *Table {
	return s.topology.table(s.node.Aggregate(site, step, step.Aggregators).Table)
}
