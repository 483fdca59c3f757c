package window

import (
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Table describes a table that may have windows.
type Table struct {
	State operator.State
	// NewValues gets the rows that a batch changes, and Closed the windows that it closes.
	NewValues, Closed task.Output
	// Rearm is set when the stored timers may not be those that this run needs.
	Rearm bool
}

// Closer writes a table's entries. On the way it emits the windows that have closed, and drops the
// entries that have been kept long enough. Each entry has a timer for the next time that either is due.
//
// An operator embeds it, and so is an operator.Scheduler and an operator.Narrower.
type Closer struct {
	*operator.Context
	Values *keyed.Values
	// RowsPerWindow is the most rows that one window of an entry has. It is 1 unless it is set.
	RowsPerWindow int
	// OnDrop, if set, is called for each entry that has been kept long enough.
	OnDrop func(key, value []byte) error

	spec   *Table
	closed *task.Emitter
	// closes is set if something happens at the end of each window.
	closes bool
	// timers is nil if the passing of time does nothing to the table.
	timers *keyed.Timers
}

// NewCloser returns one task's, for one attempt.
func NewCloser(c *operator.Context, spec *Table) *Closer {
	own := &Closer{Context: c, Values: c.Values(), RowsPerWindow: 1, spec: spec, closed: c.Emitter(&spec.Closed)}
	own.closes = c.Layout.Window != nil && (own.closed.Wanted() || c.Layout.Window.Gap > 0)
	if own.closes || c.Layout.Keep > 0 {
		own.timers = c.EventTimers(func(timers []keyed.Timer) (*batch.Column, error) {
			return own.ties(len(timers), func(i int) []byte { return timers[i].Key })
		})
	}
	return own
}

// ties orders n entries by their keys, as the rows of a closed window are.
func (c *Closer) ties(n int, entry func(i int) []byte) (*batch.Column, error) {
	var keys []*batch.Column
	if schema := c.Layout.GroupKey(); len(schema) > 0 { // or else the entries of one window close together
		encoded := col.Build(n, func(dst []byte, i int) []byte {
			key, _ := table.CutSuffix(entry(i))
			return append(dst, key...)
		})
		var err error
		keys, err = batch.DecodeRows(schema, encoded)
		if err != nil {
			return nil, err
		}
	}
	return col.Build(n, func(dst []byte, i int) []byte { return task.AppendOrdered(append(dst, 0), keys, i) }), nil
}

// Watermarks returns a function that gives, for each of some entries, the time by which its windows have closed at a frontier.
func (c *Closer) Watermarks(f protocol.Frontier, entries *batch.Column) (func(entry int) int64, error) {
	if !f.Splits() {
		return func(int) int64 { return f.Through }, nil
	}
	ties, err := c.ties(entries.Len(), entries.Bytes)
	return func(entry int) int64 { return f.For(ties.Bytes(entry)) }, c.Values.Wrap(err)
}

// nextDue returns when an entry next needs looking at, after a watermark.
func (c *Closer) nextDue(items []table.Span, watermark int64) int64 {
	due, last := protocol.EndOfTime, protocol.NoTime
	for _, item := range items {
		last = max(last, c.Layout.LastEnd(item))
		if !c.closes {
			continue
		}
		if open := c.Layout.Clip(item, watermark, protocol.EndOfTime); open.N > 0 {
			due = min(due, open.End)
		}
	}
	if c.Layout.Keep > 0 && len(items) > 0 {
		due = min(due, last+int64(c.Layout.Keep))
	}
	return due
}

func (c *Closer) setTimer(key []byte, at int64) {
	if at != protocol.EndOfTime {
		c.timers.Set(keyed.Timer{At: at, Shard: c.Layout.Shard(key), Key: key})
	}
}

// DueEntries returns the entries in which the batch closes or drops a window.
func (c *Closer) DueEntries(b *operator.Batch) (state.Keys, error) {
	if !slices.ContainsFunc(b.Due, isRearm) {
		return keyed.KeysOf(b.Due), nil
	}
	// Narrow has seen to it that the step has no other timers.
	for _, timer := range b.Due {
		if err := c.rearm(timer.Shard, b.From); err != nil {
			return state.Keys{}, err
		}
	}
	return keyed.KeysOf(nil), nil
}

// Write stages the entries' new values. fired has the groups of those that DueEntries returned.
func (c *Closer) Write(b *operator.Batch, touched *state.Touched, values *batch.Column, fired []uint32) error {
	if c.timers == nil {
		return c.Values.Write(b.Work, values)
	}
	from, err := c.Watermarks(b.From, touched.Keys)
	if err != nil {
		return err
	}
	to, err := c.Watermarks(b.To, touched.Keys)
	if err != nil {
		return err
	}
	pass := closing{Closer: c, horizon: c.Layout.Horizon(b.Prepare.After), closedKeys: batch.NewBuilder(batch.Bytes)}
	if c.closed.Wanted() {
		pass.closedKeys.Grow(len(fired), 0)
		pass.closedSpans = make([]table.Span, 0, len(fired))
	}
	hasFired := col.Among(values.Len(), fired)
	dropped := make([]bool, values.Len())
	for i := range dropped {
		e := entry{key: touched.Keys.Bytes(i), before: touched.Values.Bytes(i), after: values.Bytes(i), fired: hasFired[i]}
		dropped[i], err = pass.advance(e, from(i), to(i))
		if err != nil {
			return c.Values.Wrap(err)
		}
		if dropped[i] && c.OnDrop != nil {
			if err := c.OnDrop(e.key, e.after); err != nil {
				return err
			}
		}
	}
	c.KeepDropped(b, touched.Keys, values, dropped)
	if err := c.Values.Write(b.Work, col.NullWhere(values, dropped)); err != nil {
		return err
	}
	closed := table.Spans{Keys: pass.closedKeys.Finish(), Items: pass.closedSpans}
	if c.Layout.Ranked {
		closed, err = c.Layout.Spans(pass.closedRankings.Take())
		if err != nil {
			return c.Values.Wrap(err)
		}
	}
	return EmitSpans(b.Work, c.closed, &c.Layout, closed)
}

// closing is the work of one Write.
type closing struct {
	*Closer
	horizon     int64
	closedKeys  *batch.Builder
	closedSpans []table.Span
	// closedRankings takes their place in a table of rankings.
	closedRankings table.Rankings
	// before and after are scratch.
	before, after []table.Span
}

// entry is one that a batch has loaded, with its value before and after the batch.
type entry struct {
	key, before, after []byte
	// fired is set if its timer has.
	fired bool
}

// advance takes an entry from one watermark to another, and reports whether it is to be dropped.
func (c *closing) advance(e entry, from, to int64) (drop bool, err error) {
	c.after, err = c.Layout.EntrySpans(c.after[:0], e.key, e.after)
	if err != nil || len(c.after) == 0 {
		return false, err
	}
	if c.closed.Wanted() && c.nextDue(c.after, from) <= to {
		if err := c.collect(e, from, to); err != nil {
			return false, err
		}
	}
	// While the operator is behind, the horizon may have passed a window that it has yet to close.
	if c.Layout.LastEnd(c.after[len(c.after)-1]) <= min(c.horizon, to) {
		return true, nil
	}
	due := c.nextDue(c.after, to)
	if due <= to {
		return false, nil // the job is finished, and the horizon will never reach the entry
	}
	if !e.fired {
		c.before, err = c.Layout.EntrySpans(c.before[:0], e.key, e.before)
		if err != nil || due == c.nextDue(c.before, to) {
			return false, err
		}
	}
	c.setTimer(e.key, due)
	return false, nil
}

// collect adds the windows of an entry that end after one time and by another.
func (c *closing) collect(e entry, from, to int64) error {
	if c.Layout.Ranked {
		if c.Layout.Clip(c.after[0], from, to).N == 0 {
			return nil
		}
		return c.closedRankings.Add(&c.Layout, e.key, e.after)
	}
	first := len(c.closedSpans)
	if cap(c.closedSpans)-first < len(c.after) {
		c.closedSpans = slices.Grow(c.closedSpans, first) // append grows a large slice by only a quarter
	}
	all, err := c.Layout.Collect(c.closedSpans, c.closedKeys, e.key, e.after)
	closed := table.Spans{Items: all[first:]}.Within(&c.Layout, from, to)
	c.closedSpans = all[:first+len(closed.Items)]
	return err
}

// EmitSpans emits a row for each window of some spans. If the output has event time, that is the
// window's last instant, so the row is never late for a later window.
func EmitSpans(w *task.Work, to *task.Emitter, l *table.Layout, s table.Spans) error {
	if !to.Wanted() {
		return nil
	}
	return l.Expand(s, func(rows *batch.Batch) error {
		columns := rows.Columns()
		out := task.Emission{Columns: columns, Len: rows.Len()}
		if to.Time.ID == 0 {
			return to.Emit(w, out)
		}
		ties, ends := columns[:len(l.Keys)], columns[len(l.Keys)+1]
		if l.Ranked {
			ties = append(rows.Select(l.Per).Columns(), columns[len(columns)-1])
		}
		out.Times = lo.Map(ends.Ints(), func(end int64, _ int) int64 { return end - 1 })
		out.Order = task.ByTimeAnd(out.Times, ties)
		return to.Emit(w, out)
	})
}
