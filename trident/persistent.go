package trident

import (
	"errors"
	"slices"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/operator/aggregate"
	"github.com/galestream/gale/trident/internal/operator/session"
	windows "github.com/galestream/gale/trident/internal/operator/window"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

var errNoEventTime = errors.New("windows need rows with an event time: call EventTime on the stream. " +
	"New values, the rows of per-batch steps and those of a Process without a lateness have none; closed windows do")

// Windowed is a stream whose rows are grouped by key and by window.
type Windowed struct {
	grouped *Grouped
	window  ops.Window
}

// Window groups each key's rows further, by their event time.
func (g *Grouped) Window(w ops.Window) *Windowed { return &Windowed{g, w} }

// Window groups rows by their event time alone.
func (s *Stream) Window(w ops.Window) *Windowed { return &Windowed{&Grouped{stream: s}, w} }

// PersistentAggregate keeps the aggregates of all rows in a table with one row
// and no key. See [Grouped.PersistentAggregate].
func (s *Stream) PersistentAggregate(table string, aggregators ...ops.Aggregator) *Table {
	return (&Grouped{stream: s}).persistentAggregate(callSite(), table, nil, aggregators)
}

// PersistentAggregate keeps each key's aggregates in the named table, over the
// job's whole life. A row of the table is the keys, then the results.
func (g *Grouped) PersistentAggregate(table string, aggregators ...ops.Aggregator) *Table {
	return g.persistentAggregate(callSite(), table, nil, aggregators)
}

// PersistentAggregate keeps each key's aggregates for each window in the named
// table. A row is the keys, window_start, window_end, and then the results. Open
// windows can be read; see also [Table.Closed] and [Table.Keep].
func (w *Windowed) PersistentAggregate(table string, aggregators ...ops.Aggregator) *Table {
	return w.grouped.persistentAggregate(callSite(), table, &w.window, aggregators)
}

func (g *Grouped) persistentAggregate(site, name string, window *ops.Window, aggregators []ops.Aggregator) *Table {
	t := g.stream.topology
	n, grouping := g.group(site, "PersistentAggregate("+name+")", aggregators)
	if window != nil {
		grouping.Window, grouping.Time = window, n.time
		if err := window.Check(); err != nil {
			t.fail(n, err)
		} else if n.time.ID == 0 {
			t.fail(n, errNoEventTime)
		} else if window.Gap > 0 && !grouping.Merges() {
			t.fail(n, errors.New("sessions join up as rows come, so their aggregators need a merge; for a first or last value use ops.MinBy or ops.MaxBy"))
		}
	}
	table := t.table(n, "table", name, grouping.Layout())
	table.grouping, table.signature = grouping, signatures(grouping)
	n.bolt.does, n.bolt.single = describe(grouping), len(g.keys) == 0
	planned := func() *shuffle.Grouping {
		// A tombstone must fall between the right rows.
		if from := g.stream.node.head().bolt.source; from != nil && slices.Contains(t.buried(from), n) {
			ordered := *grouping
			ordered.Order = g.stream.node.order
			return &ordered
		}
		return grouping
	}
	n.shuffle(planned)
	n.bolt.factory = func(p *plan) task.Spec {
		switch {
		case window == nil:
			return &aggregate.Aggregate{State: p.kept(table).State, NewValues: p.kept(table).NewValues, Grouping: planned(), Expire: table.expire}
		case window.Gap > 0:
			return &session.Sessions{Table: p.kept(table), Grouping: grouping}
		default:
			return &windows.Windows{Table: p.kept(table), Grouping: grouping}
		}
	}
	return table.finish()
}
