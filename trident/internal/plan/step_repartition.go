package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

// Partitioning says which tasks get the rows of a Repartition. The names are those of the fluent methods.
type Partitioning int

// The partitionings.
const (
	Shuffle Partitioning = iota
	PartitionBy
	Global
	BatchGlobal
	Broadcast
)

var routes = map[Partitioning]shuffle.Route{
	Shuffle:     shuffle.Evenly,
	PartitionBy: shuffle.ByKey,
	Global:      shuffle.Whole,
	BatchGlobal: shuffle.ByBatch,
	Broadcast:   shuffle.ToAll,
}

// Repartition sends rows to the tasks of a new bolt, and does nothing else.
type Repartition struct {
	Partitioning Partitioning
	// By is for PartitionBy.
	By []string

	keys Columns
}

func (r *Repartition) bind(n *Node) {
	r.keys = n.findKeys("PartitionBy", r.By...)
	n.Keyed = n.Keyed && r.Partitioning != Broadcast
	n.Bolt = &Bolt{prefix: "partition", single: r.Partitioning == Global}
}

func (r *Repartition) input(n *Node, _ int, live liveColumns) shipping {
	return exchange{route: routes[r.Partitioning], keys: r.keys, columns: live.carried(n)}
}

func (r *Repartition) lower(n *Node, l *lowering) task.Spec {
	return &shuffle.Pass{Output: l.passOn(n, l.live.carried(n))}
}

// Merge puts the rows of several streams together, under the columns of the first.
type Merge struct {
	// aligned has, for each input, the columns that become the node's own.
	aligned []Columns
}

func (m *Merge) bind(n *Node) {
	schema := n.Inputs[0].Columns.Schema()
	for _, in := range n.Inputs {
		aligned, err := align(schema, in.Columns)
		if err != nil {
			n.fail(fmt.Errorf("cannot merge %v with %v: %w", schema, in.Columns.Schema(), err))
		}
		m.aligned = append(m.aligned, aligned)
	}
	n.makeRows(n.plan.newColumns(schema), n.madeFromInputs(catalog.Origin{Kind: catalog.Merged}))
	if lo.EveryBy(n.Inputs, func(in *Node) bool { return in.Time.ID != 0 }) {
		n.makeTime()
	}
	changing := lo.CountBy(n.Inputs, func(in *Node) bool { return in.IsChanges() })
	if changing == len(n.Inputs) {
		n.makeChanges()
	} else if changing > 0 {
		n.fail(errors.New("a change stream can be merged only with others; aggregate the other streams, and merge those tables' Changes"))
	}
	if !n.unknown {
		n.updates = mergeUpdates(n, m.aligned)
	}
	n.Bolt = &Bolt{prefix: "merge"}
}

func (m *Merge) input(n *Node, side int, live liveColumns) shipping {
	in := n.Inputs[side]
	own := append(slices.Clip(n.Columns), n.Time, n.Order, n.Weight, n.Identity)
	theirs := append(slices.Clip(m.aligned[side]), in.Time, in.Order, in.Weight, in.Identity)
	return toAnyTask(lo.Filter(theirs, func(_ Column, i int) bool { return live.has(n, own[i]) }))
}

func (m *Merge) lower(n *Node, l *lowering) task.Spec {
	return &shuffle.Pass{Output: l.passOn(n, l.live.among(n, n.all())), TagsIdentity: l.live.has(n, n.Identity)}
}

// align puts a stream's columns in the order of those that it is merged into:
// by name if all names are the same, and otherwise by position.
func align(into batch.Schema, columns Columns) (Columns, error) {
	errUnlike := errors.New("use Project or Map to make them alike")
	if len(into) != len(columns) {
		return nil, errUnlike
	}
	var places []int
	var misplaced []string
	for i, f := range into {
		place, err := columns.Schema().Index(f.Name)
		if err != nil {
			continue
		}
		places = append(places, place)
		if place != i {
			misplaced = append(misplaced, f.Name)
		}
	}
	if len(lo.Uniq(places)) == len(into) {
		columns = columns.Select(places)
	} else if len(misplaced) > 0 {
		return nil, fmt.Errorf("only some names are the same, and %q is in different places; "+
			"use Rename to make all names the same, or Project to put the columns in one order", misplaced[0])
	}
	if !sameTypes(into, columns.Schema()) {
		return nil, errUnlike
	}
	return columns, nil
}
