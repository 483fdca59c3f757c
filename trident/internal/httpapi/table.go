package httpapi

import (
	"context"
	"net/http"
	"net/url"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/suggest"
	"github.com/galestream/gale/trident/internal/job"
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
func (s *Server) named(name string) (*job.Table, error) {
	tables := s.job.Tables()
	t, found := lo.Find(tables, func(t *job.Table) bool { return t.Name == name })
	if !found {
		return nil, refuse(http.StatusNotFound, "no table %.200q%s", name, suggest.Hint(cut(name), lo.Map(tables, func(t *job.Table, _ int) string { return t.Name })))
	}
	return t, s.job.Available()
}

func (s *Server) table(r *http.Request, query url.Values) ([]byte, error) {
	t, err := s.named(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	q, err := parseQuestion(t, query)
	if err != nil {
		return nil, err
	}
	limit, err := count(query, "limit", defaultRows, maxRows)
	if err != nil {
		return nil, err
	}
	var a answer
	top := query.Has("top")
	switch {
	case top && (q.Key != nil || q.Search != "" || query.Get("cursor") != "" || query.Has("limit")), !top && query.Has("by"):
		err = badRequest("top goes with by and window, and with nothing else")
	case q.Key != nil && (!t.HasWindows() || q.Window.One):
		a, err = lookUp(r.Context(), t, q)
	default:
		a, err = s.limited(r.Context(), func(ctx context.Context) (answer, error) {
			if top {
				return s.top(ctx, t, q, query)
			}
			return s.page(ctx, t, q, query.Get("cursor"), limit)
		})
	}
	a.Gaps = t.Gaps()
	return a.json(), err
}

// limited runs a read that may take long, unless too many are under way.
func (s *Server) limited(ctx context.Context, read func(context.Context) (answer, error)) (answer, error) {
	select {
	case s.reads <- struct{}{}:
		defer func() { <-s.reads }()
	default:
		return answer{}, refuse(http.StatusTooManyRequests, "%d pages, searches and tops are in progress; try again later", maxReads)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	return read(ctx)
}

func lookUp(ctx context.Context, t *job.Table, q question) (answer, error) {
	row, at, err := t.Find(ctx, q.Key, q.Window.Start)
	if row == nil {
		return answer{At: at}, err
	}
	return answer{At: at, rows: [][]byte{rowJSON(row, 0)}}, err
}
