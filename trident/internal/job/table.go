package job

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/table"
)

// At names the committed batch that a read shows. Gaps is shared, and must not be changed.
type At struct {
	Txid uint64
	Gaps []catalog.Gap
}

// Table reads one table's committed rows, from any goroutine.
type Table struct {
	Name   string
	Layout table.Layout
	// Ranking is zero unless the table is one.
	Ranking catalog.Ranking

	// view is nil until the job has seen its state.
	view    atomic.Pointer[view]
	rows    table.RowDecoder
	readers sync.Map // reflect.Type to *rowReader
}

// view ties a Table to a job's state.
type view struct {
	snapshots *snapshots
	keys      keyReader
	gaps      []catalog.Gap
}

// NewTable returns a table whose reads fail until a job has started with it.
func NewTable(name string, layout table.Layout) *Table {
	return &Table{Name: name, Layout: layout, rows: layout.RowDecoder()}
}

// Tables returns the job's tables that have rows to show, in the order of building.
func (j *Job) Tables() []*Table { return j.tables }

// Rankings returns those of a table that agree with it. One that is new or changed does so from the run's first commit.
func (j *Job) Rankings(of *Table) []*Table {
	last, r := j.snapshots.last.Load(), j.host.current()
	if r == nil {
		return nil
	}
	rebuilt := last != nil && last.Batch.Attempt.Epoch == r.spout.Config.Epoch
	return lo.Filter(j.tables, func(t *Table, _ int) bool {
		return t.Ranking.Of == of.Name && !t.Layout.Grouped && (rebuilt || !r.stale[t.Name])
	})
}

// LocalSize returns the bytes that this worker has of a table, or zero if that cannot be had.
func (j *Job) LocalSize(t *Table) int64 {
	r := j.host.current()
	if r == nil {
		return 0
	}
	pin, err := r.store.Pin()
	if err != nil {
		return 0
	}
	defer pin.Release()
	return pin.Size(t.Name)
}

func (t *Table) attach(from *snapshots, gaps []catalog.Gap) {
	t.view.Store(&view{snapshots: from, keys: from.state.table(t.Name), gaps: gaps})
}

func (t *Table) open(ctx context.Context) (*view, error) {
	v := t.view.Load()
	if v == nil {
		return nil, errors.New("its job has not started")
	}
	return v, ctx.Err()
}

// Keys returns the table's key columns.
func (t *Table) Keys() batch.Schema { return t.Layout.Keys }

// Results returns the columns that follow the keys and the window.
func (t *Table) Results() batch.Schema { return t.Layout.State.Select(t.Layout.Results) }

// HasWindows reports whether window_start and window_end follow the keys.
func (t *Table) HasWindows() bool { return t.Layout.Window != nil }

// IsRanking reports whether the rows end in a rank.
func (t *Table) IsRanking() bool { return t.Layout.Ranked }

// Gaps returns the batches whose input the table has missed. They must not be changed.
func (t *Table) Gaps() []catalog.Gap {
	if v := t.view.Load(); v != nil {
		return v.gaps
	}
	return nil
}

// Find returns the row of an encoded key, or nil. In a table of windows it is that of the window which start stands for, as in table.Window.
func (t *Table) Find(ctx context.Context, key []byte, start int64) (*batch.Batch, At, error) {
	v, err := t.open(ctx)
	if err != nil {
		return nil, At{}, err
	}
	if !t.HasWindows() {
		value, found, txid, err := v.keys.get(ctx, nil, key)
		if err != nil || !found {
			return nil, At{txid, v.gaps}, err
		}
		row, err := t.rows.Decode(key, value)
		return row, At{txid, v.gaps}, err
	}
	s, err := v.snapshots.newest(ctx)
	if err != nil {
		return nil, At{}, err
	}
	defer s.Release()
	row, err := t.Layout.Find(key, start, s.Record.Time, func(keys state.Keys) (*batch.Column, error) { return s.GetAll(t.Name, keys) })
	return row, At{s.Txid(), v.gaps}, err
}

// Scan passes all the rows of the newest batch to f, some at a time.
func (t *Table) Scan(ctx context.Context, f func(*batch.Batch) error) (At, error) {
	v, err := t.open(ctx)
	if err != nil {
		return At{}, t.wrap(err)
	}
	s, err := v.snapshots.newest(ctx)
	if err != nil {
		return At{}, t.wrap(err)
	}
	defer s.Release()
	return At{s.Txid(), v.gaps}, t.wrap(t.ScanSnapshot(ctx, s, f))
}

// ScanSnapshot is Scan for a batch that the caller has pinned.
func (t *Table) ScanSnapshot(ctx context.Context, s Snapshot, f func(*batch.Batch) error) error {
	return t.Layout.Scan(s, t.Name, func(keys, values *batch.Column) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return t.Layout.Rows(keys, values, s.Record.Time, f)
	})
}

// wrap names the table in an error.
func (t *Table) wrap(err error) error {
	if err == nil || err == ErrNotFound { //nolint:errorlint // only the bare sentinel goes unwrapped, so that == works on it
		return err
	}
	return fmt.Errorf("reading table %s: %w", t.Name, err)
}
