package trident

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/operator"
	queries "github.com/galestream/gale/trident/internal/operator/query"
	windows "github.com/galestream/gale/trident/internal/operator/window"
	"github.com/galestream/gale/trident/internal/shuffle"
	tables "github.com/galestream/gale/trident/internal/table"
)

// Table is keyed state that lasts across batches and runs. Read it with [Get],
// [Rows] or [Table.Scan], from any goroutine, between the start of its job and
// [Job.Close]. Its other methods are for building, and only for a table that was built.
type Table struct {
	name   string
	layout tables.Layout
	view   atomic.Pointer[view]

	topology *Topology
	// node is nil for a table that was found in a folder, and for a Forward.
	node *node
	// These are stored, and may not change between runs.
	signature []string
	window    ops.Window
	input     string
	timed     bool

	// hidden is set for state that has no rows to show.
	hidden    bool
	allowGaps bool
	grouping  *shuffle.Grouping
	expire    time.Duration

	newValues, closed *Stream
	// closedAt is where its closed windows were first asked for.
	closedAt string
	rankings []*Table
	ranking  *ranking
}

// table makes n keep a table.
func (t *Topology) table(n *node, kind, name string, layout tables.Layout) *Table {
	t.claim(n.site, "table", name)
	if n.function != "" {
		t.fail(n, errors.New("a DRPC stream reads state and writes none"))
	}
	table := &Table{
		name: name, layout: layout, topology: t, node: n, window: lo.FromPtr(layout.Window),
		input: n.origin, timed: lo.EveryBy(n.inputs, (*node).timed),
	}
	table.layout.Dropped = new(tables.Floor)
	if table.layout.Streams = nil; table.timed {
		table.layout.Streams = lo.Map(n.sources(), func(s *source, _ int) string { return s.name })
	}
	n.bolt = &bolt{kind: kind, name: name, role: writes, table: table}
	return table
}

// finish adds the node of a table that has rows to show.
func (t *Table) finish() *Table {
	top, n := t.topology, t.node
	top.anew(n, top.newColumns(t.Schema()), "new values of table "+t.name)
	top.add(n)
	f, keys := n.flow, len(t.layout.Keys)
	f.keyed, f.key = true, n.columns[:keys+lo.Ternary(t.layout.Window != nil, 1, 0)]
	if t.layout.Ranked {
		f.key = append(slices.Clip(f.key[keys:]), n.columns[len(n.columns)-1])
	}
	t.newValues = top.port(n, f)
	top.updates[t.newValues.node] = t.updates(f.columns, f.key)
	f.origin, f.time = "closed windows of table "+t.name, top.hidden("time", batch.Time)
	t.closed = top.port(n, f)
	return t
}

func (t *Table) mustBeBuilt() {
	if t.node == nil {
		panic("trident: table " + t.name + " is a Forward or was found in a folder, so nothing can be built on it")
	}
}

// Name returns the table's name.
func (t *Table) Name() string { return t.name }

// Schema returns the table's columns: the keys, the window if it has windows, the
// results, and the rank if it is a ranking.
func (t *Table) Schema() batch.Schema { return t.layout.Schema() }

// Keys returns the table's key columns.
func (t *Table) Keys() batch.Schema { return t.layout.Keys }

// HasWindows reports whether window_start and window_end follow the keys.
func (t *Table) HasWindows() bool { return t.layout.Window != nil }

// IsRanking reports whether the table came from TopN or BottomN, and so ends in a rank.
func (t *Table) IsRanking() bool { return t.layout.Ranked }

// NewValues streams, in each batch, the new row of every key and window that the
// batch touched, or all rows of every ranking that it changed. A key's last row is
// the same however the input was batched; how many come before it is not. Keys
// that are deleted make no row.
//
// So a persistent aggregate of these rows is refused if it would depend on the
// batching, as a count or a sum does. [ops.Last] by the same key does not.
func (t *Table) NewValues() *Stream {
	t.mustBeBuilt()
	if t.window.Gap > 0 {
		t.topology.mistakeAt(callSite(), errors.New("a session's bounds change as it grows, so its new values would not replace each other; use Closed"))
	}
	return t.newValues
}

// Closed streams each window's final rows, once, when the watermark passes its
// end. Their event time is the window's last instant, so they can fill longer windows.
func (t *Table) Closed() *Stream {
	t.mustBeBuilt()
	if t.closedAt = callSite(); t.layout.Window == nil {
		t.topology.mistakeAt(t.closedAt, fmt.Errorf("table %s has no windows to close", t.name))
	}
	return t.closed
}

// Keep drops a window, from the table and its rankings, when the watermark is d
// past its end. Without it, windows stay for ever.
func (t *Table) Keep(d time.Duration) *Table {
	t.mustBeBuilt()
	err := checkSpan("Keep", d)
	if !t.node.unknown && (t.layout.Window == nil || !t.timed || t.ranking != nil) {
		err = errors.New("only a table of windows whose input has a lateness can Keep them for a time; keys without windows can Expire")
	}
	if err != nil {
		t.topology.mistakeAt(callSite(), err)
	}
	t.layout.Keep = d
	for _, r := range t.rankings {
		r.layout.Keep = d
	}
	return t
}

// Expire deletes a key when it has had no row for d, by the clock. The time may
// change between runs, but whether keys expire at all may not.
func (t *Table) Expire(d time.Duration) *Table {
	t.mustBeBuilt()
	err := checkSpan("Expire", d)
	if t.grouping == nil || t.layout.Window != nil || t.expire != 0 {
		err = errors.New("call Expire once, on a persistent aggregate without windows; for windows there is Keep")
	}
	if err != nil {
		t.topology.mistakeAt(callSite(), err)
		return t
	}
	t.expire, t.signature = d, append(t.signature, "expiry")
	t.layout.State = append(slices.Clip(t.layout.State), tables.ExpiresField)
	for _, r := range t.rankings {
		r.layout.State = t.layout.State
	}
	return t
}

// AllowGaps lets the job start although this table has missed input: it was
// added after its source was first read, or left out for some runs. Every read
// then lists the missed batches in [At.Gaps].
func (t *Table) AllowGaps() *Table {
	t.allowGaps = true
	return t
}

// kept plans what all tables have in common.
func (p *plan) kept(t *Table) windows.Table {
	k := windows.Table{State: operator.State{Name: t.name, Store: p.store, Layout: t.layout}, Rearm: p.stale[t]}
	if !t.hidden {
		k.NewValues, k.Closed = p.output(t.newValues.node), p.output(t.closed.node)
	}
	for _, r := range t.rankings {
		k.State.Observers = append(k.State.Observers, p.feed(r))
	}
	for _, n := range p.watchers(t) {
		k.State.Observers = append(k.State.Observers, &queries.Feed{To: p.id(n)})
	}
	return k
}

func (t *Table) results() batch.Schema { return t.layout.State.Select(t.layout.Results) }
