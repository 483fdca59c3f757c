// Package window keeps a table of tumbling, sliding or calendar windows. Its [Closer] has what the
// passing of event time does to any table with windows, so sessions and rankings use it too.
package window

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/keyindex"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/members"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Windows describes the operator.
type Windows struct {
	Table
	Grouping *shuffle.Grouping
}

// Bolt implements task.Spec.
func (w *Windows) Bolt(budget *task.Budget) func() core.Bolt {
	grid := w.State.Layout.Grid()
	return operator.Bolt(budget, w.State, func(c *operator.Context) operator.Operator {
		own := &windows{
			Closer: NewCloser(c, &w.Table), grouping: w.Grouping, grid: grid,
			accs: shuffle.NewAccumulators(w.Grouping), splitter: newSplitter(grid), newValues: c.Emitter(&w.NewValues),
		}
		own.members = members.Open(c, own.accs)
		if own.members != nil {
			own.splitter.unshared = true
			own.OnDrop = own.clearMembers
		}
		return own
	})
}

type windows struct {
	*Closer
	grouping  *shuffle.Grouping
	grid      table.Grid
	accs      shuffle.Accumulators
	members   *members.Keeper
	panes     keyindex.Index
	splitter  splitter
	newValues *task.Emitter
	// scratch is the memory of the last batch's changed spans.
	scratch []table.Span
}

// assignment is the windows of one entry that one incoming row falls in. from and to are at
// first their places in the block, and after the split those of the spans that get rows.
type assignment struct{ part, row, from, to int32 }

func (w *windows) Process(b *operator.Batch) error {
	parts, err := w.byPane(b.Parts)
	if err != nil {
		return err
	}
	assignments, entries := w.assign(parts)
	due, err := w.DueEntries(b)
	if err != nil {
		return err
	}
	touched, err := w.Values.Load(b.Work, entries, due)
	if err != nil {
		return err
	}
	split, err := w.splitter.split(touched, assignments)
	if err != nil {
		return w.Values.Wrap(err)
	}
	before, err := batch.DecodeRows(w.Layout.State, split.before)
	if err != nil {
		return w.Values.Wrap(err)
	}
	after, err := w.add(before, parts, assignments)
	if err != nil {
		return err
	}
	if err := w.spill(touched, split, after); err != nil {
		return err
	}
	encoded := col.NullWhere(batch.EncodeRows(after, split.before.Len()), w.grouping.Emptied(after))
	values := split.values(touched, encoded)
	if err := w.Write(b, touched, values, touched.Groups[1]); err != nil {
		return err
	}
	if !w.newValues.Wanted() && !w.Observed() {
		return nil
	}
	changed := split.changed(w.scratch[:0], w.grid, touched, encoded)
	w.scratch = changed.Items
	defer clear(w.scratch)
	// These values still have a window that closes and is dropped in this batch, since it must be ranked.
	err = w.Notify(b, touched.Keys, values, func() (operator.ChangedRows, error) {
		return operator.ChangedRows{Spans: changed, Old: split.before, Before: before, After: after}, nil
	})
	if err != nil {
		return err
	}
	changed.Items = slices.DeleteFunc(changed.Items, func(item table.Span) bool { return item.Value == nil })
	return EmitSpans(b.Work, w.newValues, &w.Layout, changed)
}

// spill keeps the values of large groups out of their state. Each group is one window.
func (w *windows) spill(touched *state.Touched, split split, after []*batch.Column) error {
	if w.members == nil {
		return nil
	}
	spans := lo.Filter(split.spans, func(s span, _ int) bool { return s.group >= 0 })
	return w.members.Spill(after, func(g int) members.Group {
		return members.Group{Entry: touched.Keys.Bytes(int(spans[g].entry)), Window: int(spans[g].from)}
	})
}

func (w *windows) clearMembers(entry, _ []byte) error {
	for window := range int(w.grid.PerBlock) {
		if err := w.members.Clear(members.Group{Entry: entry, Window: window}); err != nil {
			return err
		}
	}
	return nil
}

// byPane merges the rows of each key and pane, where each would be spread over several windows.
func (w *windows) byPane(parts task.Parts) (task.Parts, error) {
	if w.grid.PerBlock == 1 || w.grouping.Order.ID != 0 {
		return w.grouping.InOrder(parts), nil
	}
	state, err := w.accs.Reduce(&w.panes, parts)
	if err != nil {
		return nil, err
	}
	keys, hashes := w.panes.Take()
	merged := shuffle.Keyed(keys, hashes, w.Layout.State, state)
	merged.Combined = true
	return task.Parts{merged}, nil
}

// assign returns the assignments of all rows, in order, and the entry of each.
func (w *windows) assign(parts task.Parts) ([]assignment, state.Keys) {
	rows := lo.SumBy(parts, task.Part.Len)
	size := lo.SumBy(parts, func(p task.Part) int { return p.Keys.Size() })
	perRow := int(min(w.grid.PerBlock, 2))
	assignments := make([]assignment, 0, perRow*rows)
	entries := keyed.NewKeyList(perRow*rows, perRow*size)
	var entry []byte
	for p, part := range parts {
		for row, hash := range part.Hashes.Uints() {
			key, pane, firstOpen := shuffle.CutPane(part.Keys.Bytes(row))
			first, last := w.grid.Windows(pane)
			first = max(first, firstOpen)
			for first <= last {
				block := table.FloorDiv(first, w.grid.PerBlock)
				base := block * w.grid.PerBlock
				end := min(last+1, base+w.grid.PerBlock)
				entry = table.WithSuffix(entry[:0], key, block)
				entries.Add(state.ShardOf(hash), entry)
				assignments = append(assignments, assignment{int32(p), int32(row), int32(first - base), int32(end - base)})
				first = end
			}
		}
	}
	return assignments, entries.Finish()
}

// add gives each row to its spans, in order, and returns their new state.
func (w *windows) add(before []*batch.Column, parts task.Parts, assignments []assignment) ([]*batch.Column, error) {
	if err := w.accs.Load(before); err != nil {
		return nil, err
	}
	for p, part := range parts {
		n, _ := slices.BinarySearchFunc(assignments, int32(p+1), func(a assignment, part int32) int { return cmp.Compare(a.part, part) })
		if err := w.spread(assignments[:n], part); err != nil {
			return nil, err
		}
		assignments = assignments[n:]
	}
	return w.accs.State()
}

func (w *windows) spread(assignments []assignment, part task.Part) error {
	if !part.Combined {
		return copyOut(assignments, part.Rows.Columns(), w.accs.Add)
	}
	return w.accs.WithState(part.Rows.Columns(), func(acc ops.Accumulator, own []*batch.Column) error {
		spreader, ok := acc.(ops.Spreader)
		if !ok {
			return copyOut(assignments, own, acc.(ops.Merger).Merge)
		}
		for _, a := range assignments {
			if err := spreader.Spread(uint32(a.from), uint32(a.to), own, int(a.row)); err != nil {
				return err
			}
		}
		return nil
	})
}

// copyOut passes f a copy of each assignment's row for each of its spans, some at a time.
func copyOut(assignments []assignment, values []*batch.Column, f func(groups []uint32, values []*batch.Column) error) error {
	var rows []int32
	var groups []uint32
	for i, a := range assignments {
		for span := a.from; span < a.to; span++ {
			rows = append(rows, a.row)
			groups = append(groups, uint32(span))
		}
		if i+1 < len(assignments) && len(rows) < table.ChunkRows {
			continue
		}
		if err := f(groups, col.Gather(values, rows)); err != nil {
			return err
		}
		rows, groups = rows[:0], groups[:0]
	}
	return nil
}
