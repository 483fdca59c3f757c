package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/changes"
	"github.com/galestream/gale/trident/internal/operator/recall"
	"github.com/galestream/gale/trident/internal/task"
)

// IsChanges reports whether the rows are a change stream.
func (f Flow) IsChanges() bool { return f.Weight.ID != 0 }

// makeChanges has the node's rows be a change stream.
func (n *Node) makeChanges() {
	n.Weight = n.plan.newHiddenColumn("weight", batch.Int)
	n.Identity = n.plan.newHiddenColumn("identity", batch.Bytes)
}

// checkRemovals finds a step that is given a change stream and cannot follow removals.
func (n *Node) checkRemovals() error {
	if !slices.ContainsFunc(n.Inputs, func(in *Node) bool { return in.IsChanges() }) {
		return nil
	}
	var method, advice string
	switch step := n.Step.(type) {
	case *Process:
		method, advice = "Process", "use PersistentAggregate with ops.Reversible, or give it the table's NewValues"
	case *Distinct:
		method, advice = "Distinct", "use PersistentAggregate by the same key, and that table's Changes"
	case *BatchAggregate, *PartitionAggregate:
		method, advice = "an aggregate within one batch", "use PersistentAggregate"
	case *FirstN:
		method, advice = "FirstN, MinBy or MaxBy", "use GroupBy and TopN"
	case *BatchJoin, *WindowJoin:
		method, advice = "a join within one batch or window", "use Stream.Join"
	case *ProcessingTime:
		method, advice = "ProcessingTime", "use EventTime with a column of the row, and NeverLate"
	case *Repartition:
		if step.Partitioning != Broadcast {
			return nil
		}
		method, advice = "Broadcast", "use Stream.Join"
	default:
		return nil
	}
	return fmt.Errorf("%s cannot follow the removals of a change stream; %s", method, advice)
}

// Changes is the output of a table that has the old row out and the new row in, for each that a batch changes.
type Changes struct{ output }

func (*Changes) bind(n *Node) {
	t := n.Inputs[0].Table
	n.Keyed = true
	n.Key = t.rowKey()
	n.keyIsNeverNull = t.upsert() != nil
	n.origin = named(catalog.Changes, t.Name)
	n.makeChanges()
}

// half has the rows of a change stream that are added, or else those that are removed, as if they were facts.
type half struct{ removed bool }

func (*half) bind(n *Node) { n.Weight = Column{} }

func (*half) reads(n *Node, live liveColumns) Columns {
	return live.carried(n).With(n.Inputs[0].Weight)
}

func (h *half) explain() string {
	if h.removed {
		return "removals"
	}
	return "additions"
}

func (h *half) operators(n *Node, l *lowering) []task.Chained {
	return []task.Chained{&changes.Only{Removed: h.removed, Weight: n.Inputs[0].Weight, Keeps: l.live.carried(n), Next: l.next(n)}}
}

func (n *Node) additions(site string) *Node { return n.Then(site, &half{}) }

func (n *Node) removals(site string) *Node { return n.Then(site, &half{removed: true}) }

// Apply is Then for a function or a lookup, which makes its rows of one row each. On a change stream it is followed by a Recall.
func (n *Node) Apply(site string, step Step) *Node {
	if !n.IsChanges() {
		return n.Then(site, step)
	}
	return n.additions(site).Then(site, step).Then(site, &Recall{}, n.removals(site))
}

// Recall stores what a step has made of each row of a change stream, and takes that back when the row is removed.
//
// It has no name from the user, so it is named after the table that its rows come from, and numbered. Should a change
// to the program give it another's number, the tables after it have another input than they stored, and are refused.
type Recall struct {
	after string
	adds  Columns
}

func (r *Recall) bind(n *Node) {
	made, removed := n.Inputs[recall.MadeSide], n.Inputs[recall.RemovedSide]
	r.adds = lo.Filter(made.Columns, func(c Column, _ int) bool { return !removed.Columns.WithMembers().Has(c.ID) })
	r.after = removed.sourceName()
	n.plan.recalls[r.after]++
	name := fmt.Sprintf("%s.step%d", r.after, n.plan.recalls[r.after])
	n.keepTable("recall", &Table{
		Name:     name,
		contents: catalog.Contents{Operator: catalog.Recall, Parts: []catalog.Part{{Name: "results", Schema: r.adds.Schema()}}},
		hidden:   true,
	})
	n.Order = n.plan.newHiddenColumn("order", batch.Bytes)
	n.origin = named(catalog.Emitted, name)
	n.makeChanges()
}

// sourceName returns the name that the user gave to the stream or the table that the node's rows last came from.
func (n *Node) sourceName() string {
	if r, ok := n.Step.(*Recall); ok {
		return r.after
	}
	if s, ok := n.Step.(*Source); ok {
		return s.Name
	}
	if n.Table != nil {
		return n.Table.Name
	}
	if len(n.Inputs) == 0 {
		return "call"
	}
	return n.Inputs[0].sourceName()
}

// typesOf returns a schema without its names, for what is stored of a change stream. Its columns are known by their places, so a result may be renamed.
func typesOf(schema batch.Schema) batch.Schema {
	return lo.Map(schema, func(f batch.Field, i int) batch.Field { return batch.Field{Name: strconv.Itoa(i + 1), Type: f.Type} })
}

// carried returns the columns that a removed row has too.
func (r *Recall) carried(n *Node, live liveColumns) Columns {
	return lo.Filter(live.carried(n), func(c Column, _ int) bool { return !r.adds.WithMembers().Has(c.ID) })
}

func (r *Recall) input(n *Node, side int, live liveColumns) shipping {
	columns := r.carried(n, live)
	if side == recall.MadeSide {
		columns = slices.Concat(columns, r.adds)
	}
	return byKey(Columns{n.Inputs[side].Identity}, columns)
}

func (r *Recall) lower(n *Node, l *lowering) task.Spec {
	carried := r.carried(n, l.live)
	out := l.output(n)
	out.Columns = slices.Concat(carried, r.adds)
	out.Time = Column{} // it is carried
	return &recall.Recall{State: l.state(n.Table), Carried: carried.Schema(), Adds: r.adds.Schema(), Output: out}
}

// changeTime is EventTime on a change stream. A row may be removed at any time, so none is ever late.
type changeTime struct{ EventTime }

func (t *changeTime) bind(n *Node) {
	n.Time = n.findTime(t.Column)
	if t.Lateness != NeverLate {
		n.mistake(errors.New("a row of a change stream may be removed however old it is, so its lateness is trident.NeverLate"))
	}
}

// changeTimes returns the nodes of such steps that n's rows come from. Their windows close only at the end, whatever the sources' watermarks.
func (n *Node) changeTimes() []*Node {
	if _, ok := n.Step.(*changeTime); ok {
		return []*Node{n}
	}
	return lo.Uniq(lo.FlatMap(n.Inputs, func(in *Node, _ int) []*Node { return in.changeTimes() }))
}

func (t *changeTime) reads(n *Node, live liveColumns) Columns {
	return live.carried(n).With(n.Time).With(n.Weight)
}

func (t *changeTime) explain() string { return "event time from " + t.Column }

func (t *changeTime) operators(n *Node, l *lowering) []task.Chained {
	return []task.Chained{&changes.Timed{Name: "EventTime at " + n.Site, Time: n.Time, Weight: n.Weight, Keeps: l.live.carried(n), Next: l.next(n)}}
}

// marked has the additions and the removals of a stream for a sink, with a column that tells them apart.
type marked struct{}

func (*marked) bind(n *Node) {
	deleted := n.plan.newColumns(batch.Schema{{Name: coordinator.DeletedColumn, Type: batch.Bool}})
	keyed, key := n.Keyed, n.Key
	n.makeRows(slices.Concat(n.Columns, deleted), n.origin)
	n.Keyed, n.Key = keyed, key
	n.Bolt = &Bolt{prefix: "mark", does: "mark the rows that are deleted"}
}

func (*marked) input(n *Node, side int, _ liveColumns) shipping {
	if n.Keyed {
		return byKey(n.Key, n.Inputs[0].Columns)
	}
	return byKey(Columns{n.Inputs[side].Identity}, n.Inputs[0].Columns)
}

func (*marked) lower(n *Node, l *lowering) task.Spec {
	return &changes.Marked{State: operator.State{Store: l.Store, MaySpill: n.followsJoin()}, Keyed: n.Keyed, Output: l.output(n)}
}
