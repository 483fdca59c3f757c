package trident

import (
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/plan"
)

// Stream is a flow of rows. A step returns a new stream and leaves this one as it
// is, so one stream can feed several steps.
type Stream struct {
	topology *Topology
	node     *plan.Node
}

func (t *Topology) stream(n *plan.Node) *Stream { return &Stream{topology: t, node: n} }

// then adds a step that takes this stream's rows, and perhaps others'.
func (s *Stream) then(site string, step plan.Step, others ...*Stream) *Stream {
	nodes := lo.Map(others, func(other *Stream, _ int) *plan.Node { return other.node })
	return s.topology.stream(s.node.Then(site, step, nodes...))
}

// apply adds a function or a lookup.
func (s *Stream) apply(site string, step plan.Step) *Stream {
	return s.topology.stream(s.node.Apply(site, step))
}

// Schema returns the stream's columns.
func (s *Stream) Schema() batch.Schema { return s.node.Columns.Schema() }

// Each runs a function on every row. The function may drop the row, repeat it,
// or append columns to it.
//
// On a change stream it sees only the rows that are added. What it makes of each is
// stored, and taken back when the row is removed. The same goes for Map and lookups.
func (s *Stream) Each(f ops.Function) *Stream { return s.apply(callSite(), &plan.Each{Function: f}) }

// Map is like [Stream.Each], but the function's columns replace the row's. With
// [ops.Row] it is also Trident's flatMap. Rows keep their event time.
func (s *Stream) Map(f ops.Function) *Stream { return s.apply(callSite(), &plan.Map{Function: f}) }

// Explode makes a row of each element of a list, or each entry of a map, in their order. The row has the
// other columns and, in place of the list items, the element's fields: items.sku and so on. An element that
// is no struct is the column items, and an entry is items.key and items.value. An empty or null list makes no row.
func (s *Stream) Explode(column string) *Stream {
	return s.apply(callSite(), &plan.Explode{Column: column})
}

// Project keeps only the named columns, in that order. It is never needed for
// speed: columns that nothing reads are dropped anyway.
func (s *Stream) Project(columns ...string) *Stream {
	return s.then(callSite(), &plan.Project{Names: columns})
}

// Rename gives a column another name.
func (s *Stream) Rename(from, to string) *Stream {
	return s.then(callSite(), &plan.Rename{From: from, To: to})
}

// Merge returns the rows of this stream and the others together. The result has
// this stream's columns, and event time if all of them do.
//
// A stream with the same names is matched by name, in any order. One with other names is
// matched by position, unless that would put a column under another that it has too.
func (s *Stream) Merge(others ...*Stream) *Stream {
	return s.then(callSite(), &plan.Merge{}, others...)
}

// Order is a direction to sort in. Nulls come last in both.
type Order bool

// The directions.
const (
	Ascending  Order = false
	Descending Order = true
)

// FirstN works within one batch: it keeps the batch's first n rows by a column,
// in that order, and ties stay in the order of the input. For the best rows
// across batches, use [Table.TopN].
func (s *Stream) FirstN(n int, by string, order Order) *Stream {
	return s.then(callSite(), &plan.FirstN{N: n, By: by, Descending: order == Descending})
}

// MinBy works within one batch: it keeps the row with the smallest value in a column.
func (s *Stream) MinBy(column string) *Stream {
	return s.then(callSite(), &plan.FirstN{N: 1, By: column})
}

// MaxBy works within one batch: it keeps the row with the largest value in a column.
func (s *Stream) MaxBy(column string) *Stream {
	return s.then(callSite(), &plan.FirstN{N: 1, By: column, Descending: true})
}
