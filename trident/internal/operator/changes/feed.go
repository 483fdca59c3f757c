// Package changes has the small operators of change streams: the one that makes such a stream of a
// table, and those that part its rows by weight or make them ready for a sink. Package task says what the rows mean.
package changes

import (
	"bytes"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Feed describes a table's change stream. For each row that a batch changes, it has the old one out and the new one in.
type Feed struct{ Output task.Output }

// Observe implements operator.Observed.
func (f *Feed) Observe(c *operator.Context) operator.Observer {
	return &feed{layout: &c.Layout, rowKey: c.Layout.RowKey(), out: c.Emitter(&f.Output)}
}

type feed struct {
	layout *table.Layout
	rowKey []int
	out    *task.Emitter
}

func (f *feed) Changed(b *operator.Batch, c *operator.Change) error {
	rows, err := c.Rows()
	if err != nil {
		return err
	}
	isSame := f.sameResults(rows)
	removed, added := table.Spans{Keys: rows.Keys}, table.Spans{Keys: rows.Keys}
	for i, item := range rows.Items {
		had := !rows.Old.IsNull(i)
		if had && item.Value != nil && isSame(i) {
			continue
		}
		if item.Value != nil {
			added.Items = append(added.Items, item)
		}
		if had {
			item.Value = rows.Old.Bytes(i)
			removed.Items = append(removed.Items, item)
		}
	}
	if err := f.emit(b.Work, removed, true); err != nil {
		return err
	}
	return f.emit(b.Work, added, false)
}

// sameResults returns a function that reports whether users see no change in a row that was there and still is.
func (f *feed) sameResults(rows operator.ChangedRows) func(i int) bool {
	if len(f.layout.Results) == len(f.layout.State) || rows.Before == nil {
		return func(i int) bool { return bytes.Equal(rows.Old.Bytes(i), rows.Items[i].Value) }
	}
	results := func(state []*batch.Column) *batch.Column {
		return batch.EncodeRows(col.Select(state, f.layout.Results), len(rows.Items))
	}
	before, after := results(rows.Before), results(rows.After)
	return func(i int) bool { return bytes.Equal(before.Bytes(i), after.Bytes(i)) }
}

func (f *feed) emit(w *task.Work, spans table.Spans, removed bool) error {
	return f.layout.Expand(spans, func(rows *batch.Batch) error {
		identity := func() *batch.Column { return batch.EncodeRows(col.Select(rows.Columns(), f.rowKey), rows.Len()) }
		return f.out.Emit(w, task.Emission{Columns: rows.Columns(), Len: rows.Len(), Removed: removed, Identity: identity})
	})
}
