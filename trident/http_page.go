package trident

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	tables "github.com/galestream/gale/trident/internal/table"
)

// pageTime ends a page that is slow to fill, as a search for a rare key is.
const pageTime = 2 * time.Second

var errPageFull = errors.New("the page is full")

// page answers from the cursor's batch, or from the newest for a first page.
func (w *web) page(ctx context.Context, t *Table, q question, after string, limit int) (a answer, err error) {
	at := cursor{question: q, Run: w.cursors.run}
	if after != "" {
		if at, err = parseCursor(after); err != nil {
			return a, err
		}
		if !at.continues(t, q) {
			return a, badRequest("the cursor is from another table, key, search or window")
		}
	}
	read := func() (err error) {
		a, err = w.readPage(ctx, t, at, after == "", limit)
		return err
	}
	if (at.Search != "" || at.Key == nil && at.Window.One) && w.isLarge(t) {
		err = w.scans.inTurn(ctx, nil, read)
	} else {
		err = read()
	}
	if after != "" && (errors.Is(err, state.ErrClosed) || errors.Is(err, ErrUnavailable)) && w.life.Err() == nil {
		err = errExpired
	}
	return a, err
}

// continues reports whether the cursor fits the table, and whatever was asked for beside it.
func (c cursor) continues(t *Table, q question) bool {
	all := tables.Window{}
	return c.Table == q.Table && (q.Key == nil || bytes.Equal(q.Key, c.Key)) && (q.Search == "" || q.Search == c.Search) &&
		(q.Window == all || q.Window == c.Window) && (t.HasWindows() || c.Key == nil && c.Window == all) && (c.Key == nil || t.ranking == nil)
}

func (w *web) readPage(ctx context.Context, t *Table, at cursor, first bool, limit int) (a answer, err error) {
	var s snapshot
	if first {
		s, err = w.job.pins.snapshot(ctx)
	} else {
		s, err = w.follow(ctx, at)
	}
	if err != nil {
		return a, err
	}
	at.Txid, a.Txid = s.txid(), s.txid()
	if at.Key != nil {
		a.rows, err = t.windowsOfKey(ctx, s, &at, limit)
	} else {
		a.rows, err = t.rowsFrom(ctx, s, &at, limit)
	}
	if errors.Is(err, errPageFull) {
		a.cursor, err = at.String(), nil
	}
	if first && a.cursor != "" {
		w.cursors.keep(s, time.Now())
	} else if first {
		s.Release()
	}
	return a, err
}

// follow returns a cursor's batch. On a cluster, another worker may have given the cursor.
func (w *web) follow(ctx context.Context, at cursor) (snapshot, error) {
	s, err := w.cursors.follow(at, time.Now())
	if err == nil || w.job.member == nil || at.Txid == 0 {
		return s, err
	}
	if s, err = w.job.pins.onCluster(ctx, at.Txid); err != nil {
		return s, err
	}
	w.cursors.keep(s, time.Now())
	return w.cursors.follow(at, time.Now())
}

// rowsFrom moves the cursor past the rows that it returns. With errPageFull there may be more.
func (t *Table) rowsFrom(ctx context.Context, s snapshot, at *cursor, limit int) (page [][]byte, _ error) {
	skip, size, search, deadline := at.Skip, 0, strings.ToLower(at.Search), time.Now().Add(pageTime)
	from := at.Place
	err := s.ScanFrom(t.name, from, func(place state.Place, keys, values *batch.Column) error {
		if at.Place, at.Skip = place, skip; place > from && skip == 0 && time.Now().After(deadline) {
			return errPageFull
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return t.layout.RowsIn(at.Window, keys, values, s.record.Time, func(rows *batch.Batch) error {
			for row := range rows.Len() {
				switch {
				case search != "" && !keyContains(rows, len(t.Keys()), row, search):
				case skip > 0:
					skip--
				case len(page) == limit || size >= maxPageBytes:
					return errPageFull
				default:
					page = append(page, rowJSON(rows, row))
					size += len(page[len(page)-1])
					at.Skip++
				}
			}
			return nil
		})
	})
	return page, err
}

// keyContains looks for lower-case text in each key column, as rows spell it.
func keyContains(rows *batch.Batch, keys, row int, search string) bool {
	for i, c := range rows.Columns()[:keys] {
		var text string
		if c.IsNull(row) {
			continue
		} else if c.Type() == batch.String {
			text = c.Text(row)
		} else {
			object := rowJSON(batch.New(batch.Schema{{Type: c.Type()}}, rows.Columns()[i:i+1], rows.Len()), row)
			text = string(bytes.Trim(object[len(`{"":`):], `"}`))
		}
		if strings.Contains(strings.ToLower(text), search) {
			return true
		}
	}
	return false
}

// settleWindow turns the latest window into the one that it is, among the entries that scan passes on.
func (t *Table) settleWindow(ctx context.Context, s snapshot, asked tables.Window, scan func(func(keys, values *batch.Column) error) error) (tables.Window, error) {
	if !asked.Latest {
		return asked, nil
	}
	return t.layout.Latest(s.record.Time, func(f func(keys, values *batch.Column) error) error {
		return scan(func(keys, values *batch.Column) error { return errors.Join(f(keys, values), ctx.Err()) })
	})
}

// windowsOfKey is rowsFrom for one key's windows, which come oldest first.
func (t *Table) windowsOfKey(ctx context.Context, s snapshot, at *cursor, limit int) ([][]byte, error) {
	b := best{n: limit + 1}
	scan := func(f func(keys, values *batch.Column) error) error { return tables.ScanKey(s.Pin, t.name, at.Key, f) }
	window, err := t.settleWindow(ctx, s, at.Window, scan)
	if err != nil {
		return nil, err
	}
	err = scan(func(keys, values *batch.Column) error {
		return t.layout.RowsIn(window, keys, values, s.record.Time, func(rows *batch.Batch) error {
			starts := rows.Column(len(t.Keys()))
			var order []byte
			for row, start := range starts.Ints() {
				if at.From == nil || start >= *at.From {
					order = starts.AppendOrdered(order[:0], row, false)
					b.offer(order, start, rows, row)
				}
			}
			return ctx.Err()
		})
	})
	var page [][]byte
	size := 0
	for _, r := range b.sorted() {
		if err == nil && (len(page) == limit || size >= maxPageBytes) {
			at.From = &r.start
			return page, errPageFull
		}
		page, size = append(page, r.json), size+len(r.json)
	}
	return page, err
}
