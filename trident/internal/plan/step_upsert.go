package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/rowchange"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/operator/upsert"
	"github.com/galestream/gale/trident/internal/source"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// AddTable adds a source, and the table that keeps the newest row for each of its keys.
func (p *Plan) AddTable(site, name string, from coordinator.Source, format batch.Format, key []string) *Table {
	step := &Upsert{Name: name, Key: key}
	step.source = &Source{Name: name, From: from, Format: format, table: step}
	keyed := p.Add(site, step.source).Then(site, &Each{Function: upsert.RequireKey(name, key)})
	return keyed.Then(site, step).Table
}

// Upsert keeps the newest whole row for each key of a source.
type Upsert struct {
	Name string
	Key  []string

	source       *Source
	node         *Node
	keys, others Columns
	change       Column
}

// tableInput returns the columns of a table's source: the format's, what each row does, and its record's time.
func tableInput(format batch.Schema, hasChanges bool) batch.Schema {
	if !hasChanges {
		format = append(slices.Clip(format), batch.Field{Name: rowchange.Column, Type: batch.Bytes})
	}
	return append(slices.Clip(format), batch.Field{Name: upsert.StampColumn, Type: batch.Time})
}

func (u *Upsert) changes(l *lowering) *source.Changes {
	s := u.source
	return &source.Changes{
		Tombstones: s.lowerTombstones(l), Key: s.keyPlaces(),
		InFormat: indexOf(s.node.Columns, u.change) < s.width, Stamped: l.live.has(s.node, lo.LastOrEmpty(s.node.Columns)),
	}
}

// values describes the rows without their keys.
func (u *Upsert) values() *upsert.Values {
	places := lo.Map(u.source.node.Columns, func(c Column, _ int) int { return indexOf(u.others, c) })
	return &upsert.Values{Schema: u.others.Schema(), Places: places}
}

func (u *Upsert) bind(n *Node) {
	u.node = n
	own := *n.Inputs[0]
	own.Columns = lo.Reject(own.Columns, func(c Column, _ int) bool { return c.Name == rowchange.Column || c.Name == upsert.StampColumn })
	key := own.SelectKeys(n.Site, "Table", u.Key...)
	u.keys = key.Columns
	n.unknown = n.unknown || key.unknown
	if len(u.Key) == 0 {
		n.fail(errors.New("Table needs the columns of its key"))
	}
	for _, c := range u.keys {
		if !n.Columns.Has(c.ID) {
			n.fail(fmt.Errorf("column %q is inside a pointer's struct, and cannot be a table's key; hold the struct by value", c.Name))
		}
	}
	u.change, _ = lo.Find(n.Columns, func(c Column) bool { return c.Name == rowchange.Column })
	u.others = lo.Reject(own.Columns, func(c Column, _ int) bool { return u.keys.Has(c.ID) })
	n.requires = []Columns{u.keys}
	state := u.others.Schema()
	n.keepTable("table", &Table{
		Name:     u.Name,
		layout:   table.Layout{Keys: u.keys.Schema(), State: state, Results: lo.Range(len(state))},
		contents: catalog.Contents{Operator: catalog.Upsert, Parts: []catalog.Part{{Name: "rows", Schema: state}}},
	})
	n.Bolt.does = "newest row by " + u.keys.Schema().String()
	n.Bolt.rejects = true
}

func (u *Upsert) input(n *Node, _ int, _ liveColumns) shipping {
	return byKey(u.keys, u.others.With(u.change)).inOrder(n.Inputs[0])
}

func (u *Upsert) lower(n *Node, l *lowering) task.Spec {
	return &upsert.Upsert{State: l.state(n.Table), Step: "Table(" + u.Name + ") at " + n.Site, Values: u.values(), NewValues: l.output(n.Table.newValues)}
}

// inSource returns the source's column that has the same values as one of the table's, or as a part of one.
func (u *Upsert) inSource(c Column) (_ Column, found bool) {
	field, found := locate(u.node.Columns, c)
	if found {
		c.ID += slices.Concat(u.keys, u.others)[field.Column].ID - u.node.Columns[field.Column].ID
	}
	return c, found
}

// upsert returns nil unless the table keeps a source's rows.
func (t *Table) upsert() *Upsert {
	u, _ := t.node.Step.(*Upsert)
	return u
}

// SetKeyFormat has the table decode its tombstones' keys with a format.
func (t *Table) SetKeyFormat(site string, format batch.Format) {
	if t.upsert() == nil {
		t.node.plan.Mistake(site, errors.New("KeyFormat is for a table that Topology.Table made"))
		return
	}
	t.upsert().source.node.SetKeyFormat(site, format)
}

// Preload has the table's source read to its end before any other begins.
func (t *Table) Preload(site string) {
	if t.upsert() == nil {
		t.node.plan.Mistake(site, errors.New("Preload is for a stream, or for a table that Topology.Table made"))
		return
	}
	t.upsert().source.preload = true
}

// Versions returns each of the changes that the table is given, with the time from which it holds. It is for a join AsOf.
func (t *Table) Versions(site string, e *EventTime) *Node {
	u := t.upsert()
	if u == nil {
		t.node.plan.Mistake(site, errors.New("only a table that Topology.Table made has Versions; join AsOf a stream that has EventTime"))
		return t.changes
	}
	timed := u.node.Inputs[0].Then(site, &Each{Function: upsert.Since(e.Column)})
	e.Column = upsert.SinceColumn
	return timed.Then(site, e)
}

// versionsOf returns the table whose versions a node has, or nil.
func (n *Node) versionsOf() *Upsert {
	if e, ok := n.Step.(*EventTime); ok && e.source != nil {
		return e.source.table
	}
	return nil
}
