package trident

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

// Shuffle deals the rows out evenly to the tasks of the next steps. Aggregates,
// joins and queries route their rows by themselves, so the methods that
// repartition matter only for spreading slow functions and for PartitionAggregate.
func (s *Stream) Shuffle() *Stream {
	return s.repartition(s.topology.node(callSite(), s), shuffle.Evenly, nil)
}

// PartitionBy sends rows that are equal in some columns to the same task.
func (s *Stream) PartitionBy(columns ...string) *Stream {
	n := s.topology.node(callSite(), s)
	return s.repartition(n, shuffle.ByKey, s.find(n, "PartitionBy", columns))
}

// Global sends all rows to one task.
func (s *Stream) Global() *Stream {
	out := s.repartition(s.topology.node(callSite(), s), shuffle.Whole, nil)
	out.node.bolt.single = true
	return out
}

// BatchGlobal sends all rows of a batch to one task, and those of the next batch to another.
func (s *Stream) BatchGlobal() *Stream {
	return s.repartition(s.topology.node(callSite(), s), shuffle.ByBatch, nil)
}

// Broadcast sends every row to every task, so later steps see it once for each.
// [Stream.StateQueryAll] needs none before it, and would repeat its rows.
func (s *Stream) Broadcast() *Stream {
	n := s.topology.node(callSite(), s)
	n.keyed = false
	return s.repartition(n, shuffle.ToAll, nil)
}

func (s *Stream) repartition(n *node, route shuffle.Route, keys task.Columns) *Stream {
	n.exchange(route, func(int) task.Columns { return keys }, func(p *plan, _ int) task.Columns { return p.carried(n) })
	n.bolt = &bolt{kind: "partition", factory: func(p *plan) task.Spec {
		return &shuffle.Pass{Output: p.passOn(n, p.carried(n))}
	}}
	return s.topology.add(n)
}

// exchange has each input send its columns to n's bolt. keys may be nil.
func (n *node) exchange(route shuffle.Route, keys func(side int) task.Columns, columns func(p *plan, side int) task.Columns) {
	if keys == nil {
		keys = func(int) task.Columns { return nil }
	}
	n.needs = func(p *plan, side int) task.Columns { return n.exchangeOf(p, side, route, keys, columns).Reads() }
	n.operators = func(p *plan, side int) []task.Chained {
		e := n.exchangeOf(p, side, route, keys, columns)
		e.To = p.id(n)
		return []task.Chained{e}
	}
}

func (n *node) exchangeOf(p *plan, side int, route shuffle.Route, keys func(int) task.Columns, columns func(*plan, int) task.Columns) *shuffle.Exchange {
	e := &shuffle.Exchange{Route: route, Keys: keys(side), Columns: columns(p, side), Side: side}
	if n.takesTime {
		e.Time = n.inputs[side].time
	}
	if n.takesOrder {
		e.Order = n.inputs[side].order
	}
	return e
}

// Merge returns the rows of this stream and the others together. The result has
// this stream's columns, and event time if all of them do.
//
// A stream with the same names is matched by name, in any order. One with other names is
// matched by position, unless that would put a column under another that it has too.
func (s *Stream) Merge(others ...*Stream) *Stream {
	t := s.topology
	n := t.node(callSite(), append([]*Stream{s}, others...)...)
	var inputs []*updates
	for _, in := range n.inputs {
		aligned, err := align(s.Schema(), in.columns)
		if err != nil {
			t.fail(n, fmt.Errorf("cannot merge %v with %v: %w", s.Schema(), in.columns.Schema(), err))
		}
		n.merged = append(n.merged, aligned)
		inputs = append(inputs, t.updates[in])
	}
	t.anew(n, t.newColumns(s.Schema()), "merge of "+strings.Join(lo.Map(n.inputs, func(in *node, _ int) string { return in.origin }), " and "))
	if lo.EveryBy(n.inputs, func(in *node) bool { return in.time.ID != 0 }) {
		n.time = t.hidden("time", batch.Time)
	}
	t.updates[n] = nil
	if !n.unknown {
		t.updates[n] = mergeUpdates(inputs, n.merged, n.columns)
	}
	n.exchange(shuffle.Whole, nil, func(p *plan, side int) task.Columns {
		in := n.inputs[side]
		own, theirs := append(slices.Clip(n.columns), n.time, n.order), append(slices.Clip(n.merged[side]), in.time, in.order)
		return lo.Filter(theirs, func(_ task.Column, i int) bool { return p.live[n][own[i].ID] })
	})
	n.bolt = &bolt{kind: "merge", factory: func(p *plan) task.Spec {
		return &shuffle.Pass{Output: p.passOn(n, p.liveAfter(n, n.all()))}
	}}
	return t.add(n)
}

// align puts a stream's columns in the order of those that it is merged into.
func align(into batch.Schema, columns task.Columns) (task.Columns, error) {
	var places []int
	var misplaced error
	for i, f := range into {
		place, err := columns.Schema().Index(f.Name)
		if err != nil {
			continue
		}
		places = append(places, place)
		if place != i && misplaced == nil {
			misplaced = fmt.Errorf("only some names are the same, and %q is in different places; "+
				"use Rename to make all names the same, or Project to put the columns in one order", f.Name)
		}
	}
	aligned := columns
	if len(into) == len(columns) && len(lo.Uniq(places)) == len(into) {
		aligned, misplaced = columns.Select(places), nil
	}
	if misplaced != nil && len(into) == len(columns) {
		return columns, misplaced
	}
	if !sameTypes(into, aligned.Schema()) {
		return columns, errors.New("use Project or Map to make them alike")
	}
	return aligned, nil
}

func sameTypes(a, b batch.Schema) bool {
	return slices.EqualFunc(a, b, func(x, y batch.Field) bool { return x.Type == y.Type })
}
