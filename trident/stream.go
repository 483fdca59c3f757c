package trident

import (
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/stage"
	"github.com/galestream/gale/ops"
)

// Stream is a flow of rows. Its methods return new streams and leave it as it
// is, so one stream can feed several steps.
type Stream struct {
	topology *Topology
	node     *node
}

// Schema returns the stream's columns.
func (s *Stream) Schema() batch.Schema { return s.node.columns.Schema() }

// Each runs a function on every row. The function may drop the row, repeat it,
// or append columns to it.
func (s *Stream) Each(f ops.Function) *Stream {
	t, n := s.topology, s.node.follow(eachNode, callSite())
	err := errors.New("the function is nil")
	if f != nil {
		n.step, err = f(s.Schema())
	}
	if err != nil {
		t.mistake(n, err)
	} else {
		n.reads = s.node.columns.Select(n.step.Reads)
	}
	for _, added := range n.step.Adds {
		// Names are found ignoring case, so the two could not be told apart.
		if i, err := s.Schema().Index(added.Name); err == nil && s.node.columns[i].Name != added.Name {
			t.fail(n, fmt.Errorf("the new column %q differs from %q only in case; give it another name", added.Name, s.node.columns[i].Name))
		}
	}
	n.adds = t.newColumns(n.step.Adds)
	n.columns = slices.Concat(s.node.columns, n.adds)
	return t.add(n)
}

// Project keeps only the named columns, in that order. It is never needed for
// speed: columns that nothing reads are dropped anyway.
func (s *Stream) Project(columns ...string) *Stream {
	n := s.node.follow(projectNode, callSite())
	n.columns = s.find(n, "Project", columns)
	return s.topology.add(n)
}

// GroupBy groups rows by the named columns, for an aggregate. Null is a key of its own.
func (s *Stream) GroupBy(keys ...string) *Grouped {
	at := s.node.follow(projectNode, callSite())
	return &Grouped{stream: s, keys: s.find(at, "GroupBy", keys), unknown: at.unknown}
}

// Aggregate works within one batch: it makes one row of each batch's rows, even
// of none. See [Grouped.Aggregate].
func (s *Stream) Aggregate(aggregators ...ops.Aggregator) *Stream {
	return (&Grouped{stream: s}).aggregate(callSite(), aggregators)
}

// PersistentAggregate keeps the aggregates of all rows in a table with one row
// and no key. See [Grouped.PersistentAggregate].
func (s *Stream) PersistentAggregate(table string, aggregators ...ops.Aggregator) *Table {
	return (&Grouped{stream: s}).persistentAggregate(callSite(), table, aggregators)
}

// find looks up columns for the node n. They take the spelling that is given.
func (s *Stream) find(n *node, method string, names []string) (found stage.Columns) {
	for _, name := range names {
		i, err := s.Schema().Index(name)
		if err != nil {
			s.topology.fail(n, fmt.Errorf("%s: %w", method, err))
			continue
		}
		column := s.node.columns[i]
		column.Name = name
		found = append(found, column)
	}
	return found
}
