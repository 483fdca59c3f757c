package trident

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	tables "github.com/galestream/gale/trident/internal/table"
)

// topQuestion asks for the n rows with the largest values of the result at index by.
type topQuestion struct {
	table  *Table
	n, by  int
	window tables.Window
}

func (w *web) top(ctx context.Context, t *Table, asked question, query url.Values) (a answer, err error) {
	q := topQuestion{table: t, window: asked.Window}
	if q.n, err = count(query, "top", 10, maxTop); err != nil {
		return a, err
	}
	if by := query.Get("by"); by != "" || len(t.results()) != 1 {
		if q.by, err = t.results().Index(cut(by)); err != nil {
			return a, badRequest("by names the result to rank by: %w", err)
		}
	}
	from := w.sourceOf(q)
	if !w.isLarge(from) {
		return w.scanTop(ctx, from, q)
	}
	kept := func() (ok bool) {
		a, ok = w.scans.kept(q, w.job.Stats().Txid)
		return ok
	}
	err = w.scans.inTurn(ctx, kept, func() (err error) {
		began := time.Now()
		if a, err = w.scanTop(ctx, from, q); err == nil {
			w.scans.keep(q, a, time.Since(began))
		}
		return err
	})
	return a, err
}

// sourceOf returns a ranking that has all the rows asked for, or else the table itself.
func (w *web) sourceOf(q topQuestion) *Table {
	last, run := w.job.pins.last.Load(), w.job.run.Load()
	if run == nil {
		return q.table
	}
	rebuilt := last != nil && last.Batch.Attempt.Epoch == run.spout.Config.Epoch
	return lo.FindOrElse(q.table.rankings, q.table, func(t *Table) bool {
		r := t.ranking
		return r.order == Descending && r.n >= q.n && r.by == t.layout.Results[q.by] && (rebuilt || !run.stale[t])
	})
}

// scanTop orders rows as a ranking does: by value, with nulls last, and then by key.
func (w *web) scanTop(ctx context.Context, from *Table, q topQuestion) (answer, error) {
	s, err := w.job.pins.snapshot(ctx)
	if err != nil {
		return answer{}, err
	}
	defer s.Release()
	b, keys, shown := best{n: q.n}, len(from.Keys()), lo.Range(len(q.table.Schema()))
	// A row begins with its key and then its window, which together settle ties.
	ties, results := keys, keys
	if from.HasWindows() {
		ties, results = keys+1, keys+len(tables.WindowSchema)
	}
	scan := func(f func(entries, values *batch.Column) error) error { return s.scan(from.name, f) }
	window, err := from.settleWindow(ctx, s, q.window, scan)
	if err != nil {
		return answer{}, err
	}
	var order []byte
	err = scan(func(entries, values *batch.Column) error {
		return from.layout.RowsIn(window, entries, values, s.record.Time, func(rows *batch.Batch) error {
			rows = rows.Select(shown)
			for row := range rows.Len() {
				order = rows.Column(results+q.by).AppendOrdered(order[:0], row, true)
				for _, c := range rows.Columns()[:ties] {
					order = c.AppendOrdered(order, row, false)
				}
				b.offer(order, 0, rows, row)
			}
			return ctx.Err()
		})
	})
	return answer{At: At{Txid: s.txid()}, rows: lo.Map(b.sorted(), func(r candidate, _ int) []byte { return r.json })}, err
}

// best keeps the first n rows in an order, in room for twice as many.
type best struct {
	n    int
	rows []candidate
	// floor is the order from which rows cannot be among the first n, or empty.
	floor string
}

type candidate struct {
	order string
	start int64
	json  []byte
}

func (b *best) offer(order []byte, start int64, rows *batch.Batch, row int) {
	if b.floor != "" && string(order) >= b.floor {
		return
	}
	if b.rows = append(b.rows, candidate{string(order), start, rowJSON(rows, row)}); len(b.rows) == 2*b.n {
		b.floor = b.sorted()[b.n-1].order
	}
}

func (b *best) sorted() []candidate {
	slices.SortFunc(b.rows, func(x, y candidate) int { return strings.Compare(x.order, y.order) })
	b.rows = b.rows[:min(b.n, len(b.rows))]
	return b.rows
}
