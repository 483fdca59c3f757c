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
		j.Keys[side] = in.SelectKeys(n.Site, "On", j.On[side]...)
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
	parts := []catalog.Part{
		{Name: j.describe(n, left), Schema: j.spec.Sides[left]},
		{Name: j.describe(n, right), Schema: j.spec.Sides[right]},
	}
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

func (j *StateJoin) describe(n *Node, side int) string {
	name := [...]string{catalog.LeftPart, catalog.RightPart}[side]
	if j.spec.Outer[side] {
		name = "outer " + name
	}
	if n.Inputs[side].IsChanges() {
		name = "changing " + name
	}
	return name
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

// bindOutput gives the node all of the left side's columns, and then the right's but for its key.
// Where a name is on both sides, the right's is put after that of its table or stream.
func (j *StateJoin) bindOutput(n *Node) {
	ins := n.Inputs
	rights := slices.Clone(j.spec.Sides[right])
	from, _ := lo.Find(ins[right].origin, func(o catalog.Origin) bool { return o.Name != "" })
	for i, f := range rights {
		if _, err := ins[left].Columns.Schema().Index(f.Name); err == nil {
			rights[i].Name = ins[right].userName(from.Name) + "." + f.Name
		}
	}
	j.made = n.plan.newColumns(slices.Concat(j.spec.Keys, j.spec.Sides[left], rights))
	// becomes has the output's column for each of an input's.
	var becomes [2]map[int]Column
	rest := j.made[len(j.spec.Keys):]
	for side := range ins {
		becomes[side] = map[int]Column{}
		for i, c := range j.Keys[side].Columns {
			becomes[side][c.ID] = j.made[min(i, len(j.made)-1)]
		}
		for i, c := range j.others[side] {
			becomes[side][c.ID] = rest[i]
		}
		rest = rest[len(j.others[side]):]
	}
	of := func(side int, columns Columns) Columns {
		return lo.Map(columns, func(c Column, _ int) Column { return becomes[side][c.ID] })
	}
	n.makeRows(slices.Concat(of(left, ins[left].Columns), of(right, j.others[right])), named(catalog.Emitted, j.Name))
	switch {
	case j.Within != nil || j.AsOf:
		n.makeTime()
	case ins[left].IsChanges() || ins[right].IsChanges() || j.Kind != InnerJoin:
		n.makeChanges()
		n.Keyed = ins[left].IsChanges() && ins[left].Keyed && ins[right].IsChanges() && ins[right].Keyed
		n.Key = j.rowKey(n, of)
	}
}

// rowKey returns both sides' keys. If each row of one side has one match at most, that side's is enough.
func (j *StateJoin) rowKey(n *Node, of func(side int, columns Columns) Columns) Columns {
	for side, in := range n.Inputs {
		other := 1 - side
		matchesOne := lo.EveryBy(n.Inputs[other].Key, func(c Column) bool { return j.Keys[other].Columns.Has(c.ID) })
		if matchesOne && !j.spec.Outer[other] {
			return of(side, in.Key)
		}
	}
	both := slices.Concat(of(left, n.Inputs[left].Key), of(right, n.Inputs[right].Key))
	return lo.UniqBy(both, func(c Column) int { return c.ID })
}

// userName returns the name that the user gave to a table, or to the one from which a Recall has its own.
func (n *Node) userName(table string) string {
	for _, t := range n.plan.Tables() {
		if _, ok := t.node.Step.(*Recall); ok && t.Name == table {
			from, _ := lo.Find(t.input(), func(o catalog.Origin) bool { return o.Name != "" })
			return n.userName(from.Name)
		}
	}
	return table
}

func (j *StateJoin) input(n *Node, side int, _ liveColumns) shipping {
	in := n.Inputs[side]
	rows := byKey(j.Keys[side].Columns, j.others[side].With(in.Identity).With(in.Weight))
	if u := in.versionsOf(); u != nil {
		rows.columns = rows.columns.With(u.change)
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

// errNewValues is for a step that would take each of a key's new values for a row of its own.
func errNewValues(what string, in *Node) error {
	return fmt.Errorf("%s of the NewValues of table %s would depend on the size of batches; use its Changes", what, in.updates.table.Name)
}
