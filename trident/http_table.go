package trident

import (
	"context"
	"net/http"
	"net/url"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/suggest"
)

const (
	defaultRows = 100
	maxRows     = 10_000
	maxTop      = 1000
	maxSearch   = 1000
	// maxPageBytes ends a page early. Its last row may pass it.
	maxPageBytes = 8 << 20
	// maxReads bounds the pages, searches and tops in progress. Lookups of one row need no slot.
	maxReads = 32
)

// named finds a table to read. Between epochs a client is told so at once, and need not wait.
func (w *web) named(name string) (*Table, error) {
	tables := w.job.topology.shownTables()
	t, found := lo.Find(tables, func(t *Table) bool { return t.name == name })
	if !found {
		return nil, refuse(http.StatusNotFound, "no table %.200q%s", name, suggest.Hint(cut(name), lo.Map(tables, func(t *Table, _ int) string { return t.name })))
	}
	return t, w.checkRun()
}

func (w *web) checkRun() error { return lo.Ternary(w.job.run.Load() == nil, errBetweenEpochs, nil) }

func (w *web) table(r *http.Request, query url.Values) ([]byte, error) {
	t, err := w.named(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	q, err := t.parseQuestion(query)
	if err != nil {
		return nil, err
	}
	limit, err := count(query, "limit", defaultRows, maxRows)
	if err != nil {
		return nil, err
	}
	var a answer
	switch top := query.Has("top"); {
	case top && (q.Key != nil || q.Search != "" || query.Get("cursor") != "" || query.Has("limit")), !top && query.Has("by"):
		err = badRequest("top goes with by and window, and with nothing else")
	case q.Key != nil && (!t.HasWindows() || q.Window.One):
		a, err = w.lookUp(r.Context(), t, q)
	default:
		a, err = w.limited(r.Context(), func(ctx context.Context) (answer, error) {
			if top {
				return w.top(ctx, t, q, query)
			}
			return w.page(ctx, t, q, query.Get("cursor"), limit)
		})
	}
	a.Gaps = t.Gaps()
	return a.json(), err
}

// limited runs a read that may take long, unless too many are under way.
func (w *web) limited(ctx context.Context, read func(context.Context) (answer, error)) (answer, error) {
	select {
	case w.reads <- struct{}{}:
		defer func() { <-w.reads }()
	default:
		return answer{}, refuse(http.StatusTooManyRequests, "%d pages, searches and tops are in progress; try again later", maxReads)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(w.life, cancel)()
	return read(ctx)
}

func (w *web) lookUp(ctx context.Context, t *Table, q question) (a answer, err error) {
	var row *batch.Batch
	v := t.view.Load()
	if row, a.Txid, err = t.find(ctx, v, q.Key, q.Window.Start); row != nil {
		a.rows = [][]byte{rowJSON(row, 0)}
	}
	return a, err
}
