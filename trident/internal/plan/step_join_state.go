package plan

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/operator/statejoin"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// StateJoin pairs each row with all that stand on the other side, with those within an interval of its time, or with the one that held then.
type StateJoin struct {
	Name string
	Kind JoinKind
	// On has the names of each side's columns that must be equal.
	On [2][]string
	// Within is nil for a join without an interval.
	Within *Interval
	AsOf   bool

	Join
	// made has the output's columns in the operator's order: the key, and then each side's others.
	made Columns
}

// Interval bounds the right row's time less the left's.
type Interval struct{ Lower, Upper time.Duration }

func (j *StateJoin) bind(n *Node) {
	if len(j.On[left]) == 0 {
		n.fail(errors.New("a join needs columns to match by: give it trident.On"))
	}
	for side, in := range n.Inputs {
		j.Keys[side] = in.SelectKeys(n.Site, [...]string{"On, the left side", "On, the right side"}[side], j.On[side]...)
		if in.updates != nil {
			n.mistake(errNewValues("a join", in))
		}
	}
	j.Join.Kind = j.Kind
	j.bindSides(n)
	if u := n.Inputs[right].versionsOf(); u != nil {
		j.bindVersions(n, u)
	}
	// These decide which rows have been passed on, so they are as fixed as the columns.
	parts := []catalog.Part{j.describe(n, left), j.describe(n, right)}
	t := &Table{
		Name:     j.Name,
		method:   "Join",
		layout:   table.Layout{Keys: j.spec.Keys},
		contents: catalog.Contents{Operator: catalog.Join, Parts: parts},
		hidden:   true,
	}
	if j.Within != nil {
		n.mistake(j.checkInterval(n))
		t.byEventTime = true
		t.contents.Operator = catalog.Operator(fmt.Sprintf("join within %d to %d ns", j.Within.Lower, j.Within.Upper))
	}
	if j.AsOf {
		n.mistake(j.checkAsOf(n))
		t.byEventTime = true
		t.contents.Operator = catalog.AsOfJoin
	}
	n.keepTable("join", t)
	n.Bolt.does = "join by " + j.spec.Keys.String()
	j.bindOutput(n)
}

func (j *StateJoin) describe(n *Node, side int) catalog.Part {
	name := [...]string{catalog.LeftPart, catalog.RightPart}[side]
	if j.spec.Outer[side] {
		name = "outer " + name
	}
	if n.Inputs[side].IsChanges() {
		return catalog.Part{Name: "changing " + name, Schema: typesOf(j.spec.Sides[side])}
	}
	return catalog.Part{Name: name, Schema: j.spec.Sides[side]}
}

func (j *StateJoin) checkInterval(n *Node) error {
	if j.Within.Lower > j.Within.Upper || j.Within.Lower < -longest || j.Within.Upper > longest {
		return fmt.Errorf("the interval from %v to %v must not run backwards, or reach further than ten years", j.Within.Lower, j.Within.Upper)
	}
	if n.Inputs[left].IsChanges() || n.Inputs[right].IsChanges() {
		return errors.New("a join Within an interval cannot follow the removals of a change stream; join without one, and filter by the times")
	}
	return checkLateness(n, "Within an interval")
}

func (j *StateJoin) checkAsOf(n *Node) error {
	switch {
	case j.Within != nil:
		return errors.New("a join is AsOf or Within an interval, and not both")
	case j.spec.Outer[right]:
		return errors.New("a join AsOf is an InnerJoin or a LeftJoin")
	case n.Inputs[left].IsChanges():
		return errors.New("a join AsOf cannot follow the removals of a change stream; read the left side as a stream, or join without AsOf")
	case n.Inputs[right].IsChanges():
		return errors.New("a join AsOf needs all of a table's changes, with their times: give it the table's Versions")
	}
	return checkLateness(n, "AsOf")
}

func checkLateness(n *Node, join string) error {
	if n.inputsHaveWatermark() {
		return nil
	}
	return fmt.Errorf("a join %s needs rows that have a time and can be late: call EventTime with a lateness on both streams", join)
}

// bindVersions leaves the engine's own columns out of the right side.
func (j *StateJoin) bindVersions(n *Node, of *Upsert) {
	j.others[right] = of.others
	j.spec.Sides[right] = of.others.Schema()
	key := j.Keys[right].Columns
	isKey := len(key) == len(of.keys) && lo.EveryBy(of.keys, func(c Column) bool { return key.Has(c.ID) })
	if !j.AsOf || !isKey {
		n.fail(fmt.Errorf("the Versions of table %s are joined AsOf, and On all of its key %v", of.Name, of.keys.Schema().Names()))
	}
}

// bindOutput gives the node all of the left side's columns, and then the right's but for those that the left's stand for.
func (j *StateJoin) bindOutput(n *Node) {
	if n.unknown {
		return
	}
	lefts := n.Inputs[left].Columns
	j.made = n.plan.newColumns(slices.Concat(j.spec.Keys, j.spec.Sides[left], j.spec.Sides[right]))
	columns := j.become(left, lefts)
	for _, c := range n.Inputs[right].Columns {
		key := indexOf(j.Keys[right].Columns, c)
		// The field of a struct cannot stand for the key of a right row that has no match.
		if j.others[right].Has(c.ID) || key >= 0 && !lefts.Has(j.Keys[left].Columns[key].ID) {
			made := j.become(right, Columns{c})[0]
			made.Name = rightName(n, c.Name)
			columns = append(columns, made)
		}
	}
	n.makeRows(columns, named(catalog.Emitted, j.Name))
	switch {
	case j.Within != nil || j.AsOf:
		n.makeTime()
	case n.Inputs[left].IsChanges() || n.Inputs[right].IsChanges() || j.Kind != InnerJoin:
		n.makeChanges()
		n.Key, n.Keyed = j.rowKey(n)
	}
}

// become returns the output's columns for some of one side's.
func (j *StateJoin) become(side int, columns Columns) Columns {
	first := len(j.spec.Keys)
	if side == right {
		first += len(j.others[left])
	}
	return lo.Map(columns, func(c Column, _ int) Column {
		at := indexOf(j.Keys[side].Columns, c)
		if at < 0 {
			at = first + indexOf(j.others[side], c)
		}
		made := j.made[at]
		made.Name = c.Name
		return made
	})
}

// rightName puts a name that the left side has too after that of the right's table or stream.
func rightName(n *Node, name string) string {
	if _, err := n.Inputs[left].Columns.WithMembers().Schema().Index(name); err != nil {
		return name
	}
	return n.Inputs[right].sourceName() + "." + name
}

// rowKey returns the columns that tell the rows of a join of two tables apart, if there are such.
func (j *StateJoin) rowKey(n *Node) (key Columns, isKeyed bool) {
	if !lo.EveryBy(n.Inputs, func(in *Node) bool { return in.IsChanges() && in.Keyed }) {
		return nil, false
	}
	key = slices.Concat(j.become(left, n.Inputs[left].Key), j.become(right, n.Inputs[right].Key))
	for _, side := range []int{right, left} {
		// If each row of a side has one match at most, and the other has no rows of its own, that side's key is enough.
		if other := 1 - side; j.matchesByKey(n, other) && !j.spec.Outer[other] {
			key = j.become(side, n.Inputs[side].Key)
		}
	}
	key = lo.UniqBy(key, func(c Column) int { return c.ID })
	isVisible := lo.EveryBy(key, func(c Column) bool { return n.Columns.Has(c.ID) })
	return key, isVisible && (j.Kind != FullJoin || j.tellsSidesApart(n, left) || j.tellsSidesApart(n, right))
}

// matchesByKey reports whether all of a side's key is among the columns that it is joined on.
func (j *StateJoin) matchesByKey(n *Node, side int) bool {
	return lo.EveryBy(n.Inputs[side].Key, func(c Column) bool { return j.Keys[side].Columns.Has(c.ID) })
}

// tellsSidesApart reports whether, in a full join, one side's key keeps its rows without a match from having the key of the other's.
func (j *StateJoin) tellsSidesApart(n *Node, side int) bool {
	in := n.Inputs[side]
	return in.keyIsNeverNull && (!j.matchesByKey(n, side) || len(in.Key) == len(j.Keys[side].Columns))
}

func (j *StateJoin) input(n *Node, side int, _ liveColumns) shipping {
	in := n.Inputs[side]
	rows := byKey(j.Keys[side].Columns, Columns{}.With(in.Identity).With(in.Weight)).packing(j.others[side])
	if u := in.versionsOf(); u != nil {
		rows.columns = Columns{u.change}
	}
	if j.Within != nil || j.AsOf {
		return rows.withTime(in).inOrder(in)
	}
	return rows
}

func (j *StateJoin) lower(n *Node, l *lowering) task.Spec {
	join := statejoin.Join{State: l.state(n.Table), Output: l.output(n)}
	join.Output.Columns = j.made
	for side, in := range n.Inputs {
		join.Sides[side] = statejoin.Side{Columns: j.spec.Sides[side], Outer: j.spec.Outer[side], Changes: in.IsChanges()}
	}
	if j.Within != nil {
		return &statejoin.Interval{Join: join, Lower: int64(j.Within.Lower), Upper: int64(j.Within.Upper)}
	}
	if u := n.Inputs[right].versionsOf(); u != nil {
		return &statejoin.AsOf{Join: join, Table: u.values()}
	}
	if j.AsOf {
		return &statejoin.AsOf{Join: join}
	}
	return &statejoin.Regular{Join: join}
}

// followsJoin reports whether any of the node's input comes from such a join.
func (n *Node) followsJoin() bool {
	return slices.ContainsFunc(n.Inputs, func(in *Node) bool {
		_, isJoin := in.Step.(*StateJoin)
		return isJoin || in.followsJoin()
	})
}

// isInJoinOrder reports whether the node's rows are in the order in which a join happened to find them.
func (n *Node) isInJoinOrder() bool {
	if j, ok := n.Step.(*StateJoin); ok {
		return !j.AsOf && !n.IsChanges()
	}
	return n.Table == nil && slices.ContainsFunc(n.Inputs, (*Node).isInJoinOrder)
}

// errNewValues is for a step that would take each of a key's new values for a row of its own.
func errNewValues(what string, in *Node) error {
	return fmt.Errorf("%s of the NewValues of table %s would depend on the size of batches; use its Changes", what, in.updates.table.Name)
}
