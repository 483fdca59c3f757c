package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/operator/aggregate"
	"github.com/galestream/gale/trident/internal/operator/batchagg"
	"github.com/galestream/gale/trident/internal/operator/each"
	"github.com/galestream/gale/trident/internal/operator/session"
	"github.com/galestream/gale/trident/internal/operator/window"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

var errNoEventTime = errors.New("windows need rows with an event time: call EventTime or ProcessingTime on the stream. " +
	"New values, the rows of per-batch steps and those of a Process without a lateness have none; closed windows do")

// PersistentAggregate keeps each key's aggregates in a table.
type PersistentAggregate struct {
	Name        string
	Key         Selection
	Aggregators []ops.Aggregator
	// Window is nil for a table without windows.
	Window *ops.Window

	grouping *shuffle.Grouping
	expire   time.Duration
}

func (a *PersistentAggregate) bind(n *Node) {
	a.grouping = n.bindGrouping("PersistentAggregate("+a.Name+")", a.Key, a.Aggregators)
	if a.Window != nil {
		a.grouping.Window = a.Window
		a.grouping.Time = n.Time
		if err := a.checkWindow(n); err != nil {
			n.fail(err)
		}
	}
	slots := lo.Map(a.grouping.Aggregations, func(a shuffle.Aggregation, _ int) catalog.Slot {
		return catalog.Slot{Signature: a.Signature, State: a.State, Continues: a.Continues}
	})
	n.keepTable("table", &Table{
		Name:        a.Name,
		method:      "PersistentAggregate",
		layout:      a.grouping.Layout(),
		contents:    catalog.Contents{Operator: catalog.Aggregate, Slots: slots},
		byEventTime: a.Window != nil,
		window:      lo.FromPtr(a.Window),
	})
	n.Bolt.does = describe(a.grouping)
	n.Bolt.single = len(a.Key.Columns) == 0
}

func (a *PersistentAggregate) checkWindow(n *Node) error {
	if err := a.Window.Check(); err != nil {
		return err
	}
	if n.Time.ID == 0 && n.IsChanges() {
		return errors.New("windows need rows with an event time: call EventTime with trident.NeverLate on the change stream, or if it is a join of events, give that Within or AsOf")
	}
	if n.Time.ID == 0 && n.isInJoinOrder() {
		return errors.New("windows need rows with an event time, which a join has only if it is Within an interval or AsOf")
	}
	if n.Time.ID == 0 {
		return errNoEventTime
	}
	if a.Window.Gap > 0 && n.IsChanges() {
		return errors.New("a session cannot follow the removals of a change stream, which could split it; use tumbling, sliding or calendar windows")
	}
	if a.Window.Gap > 0 && !a.grouping.Merges() {
		return errors.New("sessions join up as rows come, so their aggregators need a merge; for a first or last value use ops.MinBy or ops.MaxBy")
	}
	return nil
}

// tombstoneSource returns the source whose tombstones delete from the table, or nil.
func (a *PersistentAggregate) tombstoneSource(n *Node) *Source {
	source, direct := n.Inputs[0].head().Step.(*Source)
	keys := a.Key.Columns
	if direct && a.Window == nil && len(keys) == 1 && keys[0].ID == source.tombstones.ID {
		return source
	}
	return nil
}

// finalGrouping allows for Tombstones, which may be called after the step is bound.
func (a *PersistentAggregate) finalGrouping(n *Node) *shuffle.Grouping {
	if a.tombstoneSource(n) == nil {
		return a.grouping
	}
	// A tombstone must fall between the right rows.
	ordered := *a.grouping
	ordered.Order = n.Inputs[0].Order
	return &ordered
}

func (a *PersistentAggregate) input(n *Node, _ int, _ liveColumns) shipping {
	return grouped{a.finalGrouping(n)}
}

func (a *PersistentAggregate) lower(n *Node, l *lowering) task.Spec {
	t, grouping := n.Table, a.finalGrouping(n)
	switch {
	case a.Window == nil:
		return &aggregate.Aggregate{State: l.state(t), NewValues: l.output(t.newValues), Grouping: grouping, Expire: a.expire}
	case a.Window.Gap > 0:
		return &session.Sessions{Table: l.windowTable(t), Grouping: grouping}
	default:
		return &window.Windows{Table: l.windowTable(t), Grouping: grouping}
	}
}

// BatchAggregate makes one row for each key in each batch.
type BatchAggregate struct {
	Key         Selection
	Aggregators []ops.Aggregator

	grouping *shuffle.Grouping
}

func (a *BatchAggregate) bind(n *Node) {
	a.grouping = n.bindGrouping("Aggregate", a.Key, a.Aggregators)
	n.makeGroups(a.grouping)
	n.Bolt = &Bolt{prefix: "aggregate", does: describe(a.grouping), single: len(a.Key.Columns) == 0}
}

func (a *BatchAggregate) input(*Node, int, liveColumns) shipping { return grouped{a.grouping} }

func (a *BatchAggregate) lower(n *Node, l *lowering) task.Spec {
	return &batchagg.Aggregate{Grouping: a.grouping, Output: l.output(n)}
}

// PartitionAggregate makes one row for each key that a task sees in a batch.
type PartitionAggregate struct {
	Key         Selection
	Aggregators []ops.Aggregator

	grouping *shuffle.Grouping
}

func (a *PartitionAggregate) bind(n *Node) {
	a.grouping = n.bindGrouping("PartitionAggregate", a.Key, a.Aggregators)
	a.grouping.Order = Column{} // one task sees its rows in the order that they come
	n.makeGroups(a.grouping)
}

// reads asks for the order, which it does not need, so that a source keeps it.
func (a *PartitionAggregate) reads(n *Node, _ liveColumns) Columns {
	if a.grouping.Merges() {
		return a.grouping.Reads()
	}
	return a.grouping.Reads().With(n.Inputs[0].Order)
}

func (a *PartitionAggregate) explain() string { return describe(a.grouping) + " in this task" }

func (a *PartitionAggregate) operators(n *Node, l *lowering) []task.Chained {
	return []task.Chained{&batchagg.Partition{Grouping: a.grouping, Output: l.output(n)}}
}

func (n *Node) bindGrouping(method string, key Selection, aggregators []ops.Aggregator) *shuffle.Grouping {
	in := n.Inputs[0]
	n.groupBy(key)
	if len(aggregators) == 0 {
		n.fail(fmt.Errorf("%s needs an aggregator, such as ops.Count()", method))
	}
	grouping := &shuffle.Grouping{Name: method + " at " + n.Site, Keys: key.Columns}
	readable := in.Columns.WithMembers()
	for i, aggregator := range aggregators {
		bound, err := bindAggregator(aggregator, readable.Schema(), in.IsChanges())
		if err != nil {
			n.fail(fmt.Errorf("%s: %w", method, err))
			continue
		}
		n.rejects = n.rejects || bound.Check != nil
		aggregation := shuffle.Aggregation{
			Aggregation: bound,
			Inputs:      readable.Select(bound.Reads),
			Result:      n.plan.newColumns(batch.Schema{{Name: aggregator.Name, Type: bound.State[0]}})[0],
		}
		if len(aggregator.Filters) > 0 {
			aggregation.Signature += " where"
			aggregation.Continues = ""
			aggregation.Condition, _ = lo.Find(in.Columns, func(c Column) bool { return c.Name == each.ConditionName(i) })
		}
		grouping.Aggregations = append(grouping.Aggregations, aggregation)
	}
	if in.IsChanges() {
		grouping.Weight = in.Weight
		rows := shuffle.Aggregation{Aggregation: lo.Must(ops.Count().Bind(nil)), Result: n.plan.newHiddenColumn("rows", batch.Int)}
		rows.Signature = "removals"
		grouping.Aggregations = append(grouping.Aggregations, rows)
	}
	n.requires = []Columns{slices.Concat(key.Columns, grouping.Inputs())}
	if !grouping.Merges() {
		grouping.Order = in.Order
		if in.isInJoinOrder() {
			n.mistake(errors.New("the order of a join's rows depends on the size of batches, so their aggregators need a merge; use ops.MinBy, ops.MaxBy, ops.CollectBy or ops.Combiner"))
		}
	}
	return grouping
}

// Aggregate is Then for a step with aggregators. If any has filters, a step before it marks the rows that pass them.
func (n *Node) Aggregate(site string, step Step, aggregators []ops.Aggregator) *Node {
	filters := lo.Map(aggregators, func(a ops.Aggregator, _ int) []ops.Function { return a.Filters })
	if len(slices.Concat(filters...)) > 0 {
		n = n.Apply(site, &Each{Function: each.Conditions(filters)})
	}
	return n.Then(site, step)
}

func bindAggregator(a ops.Aggregator, in batch.Schema, forChanges bool) (ops.Aggregation, error) {
	if a.Name == "" || a.Bind == nil {
		return ops.Aggregation{}, errors.New("an aggregator has no name or no Bind")
	}
	bound, err := a.Bind(in)
	if err == nil && (len(bound.State) == 0 || bound.NewAccumulator == nil) {
		err = fmt.Errorf("aggregator %q has no State or no NewAccumulator", a.Name)
	}
	if err != nil || !forChanges {
		return bound, err
	}
	if form := bound.ForChanges; form != nil {
		bound.State, bound.Forgets, bound.NewAccumulator = form.State, form.Forgets, form.NewAccumulator
	}
	bound.Kind = ops.Accumulates
	bound.Continues = ""
	if _, ok := bound.NewAccumulator().(ops.Remover); !ok {
		return bound, fmt.Errorf("%s cannot follow the removals of a change stream; "+
			"use Count, Sum, Mean, Min, Max, MinBy, MaxBy or CountDistinct, or write your own with ops.Reversible", bound.Signature)
	}
	return bound, nil
}

// makeGroups gives the node a row for each group of a batch.
func (n *Node) makeGroups(g *shuffle.Grouping) {
	origin := n.madeFromInputs(catalog.Origin{Kind: catalog.BatchAggregated, Aggregators: signatures(g), Keys: g.Keys.Schema()})
	n.makeRows(slices.Concat(g.Keys, g.Results()), origin)
	n.updates = n.Inputs[0].updates.afterBatchStep()
}

func signatures(g *shuffle.Grouping) []string {
	return lo.Map(g.Aggregations, func(a shuffle.Aggregation, _ int) string { return a.Signature })
}

func describe(g *shuffle.Grouping) string {
	return fmt.Sprintf("%s by %v", strings.Join(signatures(g), ", "), g.Keys.Schema())
}
