package trident

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/job"
	"github.com/galestream/gale/trident/internal/plan"
)

// Table is keyed state that lasts across batches and runs. Read it with [Get],
// [Rows] or [Table.Scan], from any goroutine, between the start of its job and
// [Job.Close]. Its other methods are for building, and only for a table that was built.
type Table struct {
	// topology is nil for a table that was found in a folder, and step also for a Forward.
	topology *Topology
	step     *plan.Table
	// reader is replaced whenever the job starts. Before that it can describe the table, but not read it.
	reader atomic.Pointer[job.Table]
}

// thenTable adds a step whose state has rows to show.
func (s *Stream) thenTable(site string, step plan.Step) *Table {
	return s.topology.table(s.node.Then(site, step).Table)
}

func (t *Topology) table(step *plan.Table) *Table {
	table := &Table{topology: t, step: step}
	table.reader.Store(job.NewTable(step.Name, step.Layout()))
	t.tables[step.Name] = table
	return table
}

func (t *Table) built() *plan.Table {
	if t.step == nil {
		panic("trident: table " + t.Name() + " is a Forward or was found in a folder, so nothing can be built on it")
	}
	return t.step
}

// Name returns the table's name.
func (t *Table) Name() string { return t.reader.Load().Name }

// Schema returns the table's columns: the keys, the window if it has windows, the
// results, and the rank if it is a ranking.
func (t *Table) Schema() batch.Schema { return t.reader.Load().Layout.Schema() }

// Keys returns the table's key columns.
func (t *Table) Keys() batch.Schema { return t.reader.Load().Keys() }

// HasWindows reports whether window_start and window_end follow the keys.
func (t *Table) HasWindows() bool { return t.reader.Load().HasWindows() }

// IsRanking reports whether the table came from TopN or BottomN, and so ends in a rank.
func (t *Table) IsRanking() bool { return t.reader.Load().IsRanking() }

// RankedPer returns, for a ranking in groups, the indexes in Schema of the groups' columns.
func (t *Table) RankedPer() []int { return slices.Clone(t.reader.Load().Layout.Per) }

// NewValues streams, in each batch, the new row of every key and window that the
// batch touched, or all rows of every ranking that it changed. A key's last row is
// the same however the input was batched; how many come before it is not. Keys
// that are deleted make no row.
//
// So a persistent aggregate of these rows is refused if it would depend on the
// batching, as a count or a sum does. [ops.Last] by the same key does not.
func (t *Table) NewValues() *Stream { return t.topology.stream(t.built().NewValues(callSite())) }

// Closed streams each window's final rows, once, when the watermark passes its
// end. Their event time is the window's last instant, so they can fill longer windows.
func (t *Table) Closed() *Stream { return t.topology.stream(t.built().Closed(callSite())) }

// Changes streams, for each row that a batch changes, the old row out and the new row in. A key that is deleted
// or expires has only the first, and a window that [Table.Keep] drops has neither.
//
// Whatever is made of a change stream follows it: after each batch, an aggregate, a join or
// a ranking of it is that of the table's rows as they then stand, and a sink has had the deletes.
func (t *Table) Changes() *Stream { return t.topology.stream(t.built().Changes()) }

// Keep drops a window, from the table and its rankings, when the watermark is d
// past its end. Without it, windows stay for ever.
//
// With [NeverLate] the watermark is the newest time itself. A window then takes
// rows until it is dropped, and one that comes after that is a dead letter.
func (t *Table) Keep(d time.Duration) *Table {
	t.built().Keep(callSite(), d)
	return t
}

// Expire deletes a key when it has had no row for d, by the clock. The time may
// change between runs, but whether keys expire at all may not.
func (t *Table) Expire(d time.Duration) *Table {
	t.built().Expire(callSite(), d)
	return t
}

// AllowGaps lets the job start although this table has missed input: it was
// added after its source was first read, or left out for some runs. Every read
// then lists the missed batches in [At.Gaps].
func (t *Table) AllowGaps() *Table {
	if t.step != nil {
		t.step.AllowGaps()
	}
	return t
}
