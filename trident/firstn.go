package trident

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/trident/internal/operator/firstn"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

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
	return s.firstN(callSite(), n, by, order)
}

// MinBy works within one batch: it keeps the row with the smallest value in a column.
func (s *Stream) MinBy(column string) *Stream { return s.firstN(callSite(), 1, column, Ascending) }

// MaxBy works within one batch: it keeps the row with the largest value in a column.
func (s *Stream) MaxBy(column string) *Stream { return s.firstN(callSite(), 1, column, Descending) }

func (s *Stream) firstN(site string, count int, column string, order Order) *Stream {
	t, n := s.topology, s.topology.node(site, s)
	if count < 1 {
		t.mistake(n, fmt.Errorf("cannot keep the first %d rows", count))
	}
	by := s.find(n, "FirstN", []string{column})
	t.updates[n] = t.updates[n].afterBatchStep()
	n.order = t.hidden("order", n.order.Type)
	input := func(p *plan, _ int) task.Columns { return slices.Concat(p.carried(n), by) }
	n.takesOrder = true
	n.exchange(shuffle.Whole, nil, input)
	n.bolt = &bolt{kind: "first", single: true, does: fmt.Sprintf("first %d by %s", count, column), factory: func(p *plan) task.Spec {
		out := p.passOn(n, p.carried(n))
		out.Order = p.ifLive(n, n.order)
		return &firstn.FirstN{N: count, Descending: bool(order), By: by[0].Field, Output: out}
	}}
	return t.add(n)
}
