package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/zone"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/table"
)

// Table describes the keyed state of a step. The step fills in the first group of fields.
type Table struct {
	Name string
	// method is the fluent method that makes it, for the dead letters of late rows.
	method string
	// layout has the keys, the state, the results and the window. See also [Table.Layout].
	layout   table.Layout
	contents catalog.Contents
	// hidden is set for state that has no rows to show.
	hidden bool
	// byEventTime is set if a row can come too late for the step: for its window, or else for its own time.
	byEventTime bool
	window      ops.Window
	// closedAt is where the closing of its windows was first waited for.
	closedAt string

	node *Node
	// hasWatermark is set if all its input has a lateness, or it has windows in processing time.
	hasWatermark bool
	// These are its outputs, unless it is hidden.
	newValues, closed, changes *Node
	rankings                   []*Ranking
	allowGaps                  bool
}

// keepTable has the node begin a bolt that keeps a table.
func (n *Node) keepTable(prefix string, t *Table) {
	n.plan.claim(n.Site, "table", t.Name)
	if n.Function != "" {
		n.fail(errors.New("a DRPC stream reads state and writes none"))
	}
	t.node = n
	t.hasWatermark = n.inputsHaveWatermark() && (t.byEventTime || !n.hasProcessingTime())
	if t.byEventTime && t.ranking() == nil && n.hasProcessingTime() && !lo.EveryBy(n.sources(), (*Source).hasProcessingTime) {
		n.mistake(fmt.Errorf("the streams %q meet in a window, so all or none of them must have ProcessingTime", sourceNames(n.sources())))
	}
	if t.hasWatermark {
		t.layout.Streams = sourceNames(n.sources())
	}
	if location, err := zone.Load(t.window.Zone); err == nil {
		t.layout.Zone = table.NewZone(zone.RulesOf(location))
	}
	n.Table = t
	n.Bolt = &Bolt{prefix: prefix, name: t.Name, role: writes, sharded: true}
	if !t.hidden {
		n.makeRows(n.plan.newColumns(t.Schema()), named(catalog.NewValues, t.Name))
	}
}

func (n *Node) inputsHaveWatermark() bool { return lo.EveryBy(n.Inputs, (*Node).hasWatermark) }

// addOutputs is for a table that has rows to show.
func (t *Table) addOutputs() {
	t.newValues = t.node.Then(t.node.Site, &NewValues{})
	t.closed = t.node.Then(t.node.Site, &Closed{})
	t.changes = t.node.Then(t.node.Site, &Changes{})
}

// NewValues is the output of a table that has the rows which each batch changes.
type NewValues struct{ output }

func (*NewValues) bind(n *Node) {
	t := n.Inputs[0].Table
	n.Keyed = true
	n.Key = t.rowKey()
	n.updates = newUpdates(t)
}

// Closed is the output of a table that has each window's final rows.
type Closed struct{ output }

func (*Closed) bind(n *Node) {
	t := n.Inputs[0].Table
	n.Keyed = true
	n.Key = t.rowKey()
	n.origin = named(catalog.ClosedWindows, t.Name)
	n.makeTime()
}

// tableColumns is the columns of a table's rows, by their parts. Those that it lacks are empty.
type tableColumns struct{ keys, windowStart, windowEnd, results, rank Columns }

func (t *Table) columns() tableColumns {
	rest := t.node.Columns
	take := func(n int) Columns {
		taken := rest[:n:n]
		rest = rest[n:]
		return taken
	}
	var c tableColumns
	c.keys = take(len(t.layout.Keys))
	if t.layout.Window != nil {
		c.windowStart = take(1)
		c.windowEnd = take(1)
	}
	c.results = take(len(t.layout.Results))
	c.rank = rest
	return c
}

// rowKey returns the columns that tell one of the table's rows from the others.
func (t *Table) rowKey() Columns { return t.node.Columns.Select(t.layout.RowKey()) }

// ranking returns nil unless the table is one.
func (t *Table) ranking() *Ranking {
	r, _ := t.node.Step.(*Ranking)
	return r
}

// aggregate returns nil unless the table is a persistent aggregate.
func (t *Table) aggregate() *PersistentAggregate {
	a, _ := t.node.Step.(*PersistentAggregate)
	return a
}

// Layout returns how the table is stored. A ranking follows its table, whose Keep and Expire may come after it.
func (t *Table) Layout() table.Layout {
	if r := t.ranking(); r != nil {
		layout := r.of.Layout()
		layout.Ranked = true
		return layout
	}
	layout := t.layout
	if b, ok := t.node.Step.(*Best); ok && b.of != nil && layout.Window != nil {
		of := b.of.layout
		layout.Keep, layout.Streams, layout.NeverLate = of.Keep, of.Streams, of.NeverLate
	}
	return layout
}

// Schema returns the columns of the table's rows.
func (t *Table) Schema() batch.Schema { return t.layout.Schema() }

func (t *Table) results() batch.Schema { return t.layout.State.Select(t.layout.Results) }

// NewValues returns the output that has the rows which each batch changes.
func (t *Table) NewValues(site string) *Node {
	if t.window.Gap > 0 {
		t.node.plan.Mistake(site, errors.New("a session's bounds change as it grows, so its new values would not replace each other; use Closed"))
	}
	return t.newValues
}

// Changes returns the output that has the old rows out and the new rows in.
func (t *Table) Changes() *Node { return t.changes }

// followsChanges reports whether any of the table's input is a change stream, or a table's versions.
func (t *Table) followsChanges() bool {
	_, recalls := t.node.Step.(*Recall)
	return recalls || slices.ContainsFunc(t.node.Inputs, func(in *Node) bool { return in.IsChanges() || in.versionsOf() != nil })
}

// Closed returns the output that has each window's final rows.
func (t *Table) Closed(site string) *Node {
	t.closedAt = site
	if t.layout.Window == nil {
		t.node.plan.Mistake(site, fmt.Errorf("table %s has no windows to close", t.Name))
	}
	return t.closed
}

// Rank adds a ranking of the table.
func (t *Table) Rank(site string, r Rank) *Table {
	if len(r.Per) == 0 && !r.WithTies {
		return t.node.Then(site, &Ranking{Rank: r}).Table
	}
	return t.changes.Then(site, &Best{Rank: r, of: t}).Table
}

// Keep has windows dropped when the watermark is d past their end.
func (t *Table) Keep(site string, d time.Duration) {
	if err := cmp.Or(t.checkKeep(), checkSpan("Keep", d)); err != nil {
		t.node.plan.Mistake(site, err)
	}
	t.layout.Keep = d
	if !t.hasWatermark && !t.followsChanges() {
		t.layout.NeverLate = true
		t.layout.Streams = sourceNames(t.node.sources())
	}
}

func (t *Table) checkKeep() error {
	switch {
	case t.node.unknown:
		return nil
	case t.layout.Window == nil || t.layout.Ranked:
		return errors.New("only an aggregate in windows can Keep them for a time, and its rankings follow it; keys without windows can Expire")
	case t.followsChanges():
		return errors.New("a change stream may remove a row from any window, so none can be dropped; delete the old rows at their source")
	case t.hasWatermark:
		return nil
	case t.window.Gap > 0:
		return errors.New("a row that is never late could continue a session that Keep has dropped; give EventTime a lateness")
	case slices.ContainsFunc(t.node.Inputs, (*Node).waitsForTheEnd):
		return errors.New("this table's rows come only when the job is finished, after Keep has dropped their windows; give EventTime a lateness")
	}
	return nil
}

// waitsForTheEnd reports whether some of n's rows come from windows that no watermark closes.
func (n *Node) waitsForTheEnd() bool {
	return n.hasDeadline() && !n.Table.hasWatermark || slices.ContainsFunc(n.Inputs, (*Node).waitsForTheEnd)
}

// Expire has a key deleted when it has had no row for d.
func (t *Table) Expire(site string, d time.Duration) {
	err := checkSpan("Expire", d)
	if t.aggregate() == nil || t.layout.Window != nil || t.contents.Expires {
		err = errors.New("call Expire once, on a persistent aggregate without windows; for windows there is Keep")
	} else if t.followsChanges() {
		err = errors.New("a key that had expired could not take the removal of one of its rows; have the rows expire in the table that they come from")
	}
	if err != nil {
		t.node.plan.Mistake(site, err)
		return
	}
	t.aggregate().expire = d
	t.contents.Expires = true
	t.layout.State = append(slices.Clip(t.layout.State), table.ExpiresField)
}

// AllowGaps lets the job start although the table has missed input.
func (t *Table) AllowGaps() { t.allowGaps = true }
