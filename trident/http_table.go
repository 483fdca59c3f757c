package trident

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/stage"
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

// question is which rows of a table are asked for.
type question struct {
	Table string
	// Key is encoded. It is nil unless one key is asked for.
	Key    []byte       `json:",omitzero"`
	Search string       `json:",omitzero"`
	Window stage.Window `json:",omitzero"`
}

func (t *Table) results() batch.Schema { return t.layout.State.Select(t.layout.Results) }

// named finds a table to read. Between epochs a client is told so at once, and need not wait.
func (w *web) named(name string) (*Table, error) {
	tables := w.shown()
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

func (t *Table) parseQuestion(query url.Values) (q question, err error) {
	if q.Table, q.Search = t.name, query.Get("search"); len(q.Search) > maxSearch {
		return q, badRequest("search for at most %d bytes", maxSearch)
	}
	switch window := query.Get("window"); {
	case window == "":
	case !t.HasWindows():
		return q, badRequest("table %s has no windows", t.name)
	case window == "latest":
		q.Window.Latest = true
	default:
		start, err := parseTime(window)
		if err != nil {
			return q, badRequest("window is %.100q; give latest, or its start: %w", window, err)
		}
		q.Window = stage.Window{One: true, Start: start.UnixNano()}
	}
	switch {
	case !query.Has("key") && !query.Has("null"):
		if q.Window.Latest && !query.Has("top") {
			return q, badRequest("window=latest goes with top or key; to page through a window, give its start")
		}
	case t.ranking != nil:
		return q, badRequest("a ranking is read whole; look the key up in table %s", t.ranking.of.name)
	case q.Search != "":
		return q, badRequest("give key or search, not both")
	default:
		if q.Key, err = parseKey(t.Keys(), query["key"], query["null"]); err != nil {
			return q, badRequest("table %s: %w", t.name, err)
		}
	}
	return q, nil
}

// parseKey encodes a key from the names of its null columns, and a text for each other one.
func parseKey(keys batch.Schema, texts, nulls []string) ([]byte, error) {
	null := make([]bool, len(keys))
	for _, name := range nulls {
		i, err := keys.Index(cut(name))
		if err != nil {
			return nil, fmt.Errorf("null names a key column: %w", err)
		}
		null[i] = true
	}
	if len(texts) != lo.Count(null, false) {
		return nil, fmt.Errorf("its key is %v; give one key for each column, in that order, or null=COLUMN in its place", keys)
	}
	values := make([]any, len(keys))
	for i, f := range keys {
		if null[i] {
			continue
		}
		value, err := parseValue(f.Type, texts[0])
		if err != nil {
			return nil, fmt.Errorf("key column %q has type %v, and %.100q is none: %w", f.Name, f.Type, texts[0], err)
		}
		values[i], texts = value, texts[1:]
	}
	return batch.KeyOf(keys, values...)
}

// parseValue reads a value as rows spell it.
func parseValue(t batch.Type, text string) (any, error) {
	switch t.Kind {
	case batch.KindString:
		return text, nil
	case batch.KindBytes:
		return base64.StdEncoding.DecodeString(text)
	case batch.KindBool:
		return strconv.ParseBool(text)
	case batch.KindFloat:
		return strconv.ParseFloat(text, 64)
	case batch.KindTime:
		return parseTime(text)
	default:
		return batch.ParseDecimal(text)
	}
}

func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339Nano, text)
	if _, ok := batch.Nanos(t); err != nil || !ok {
		return t, errors.New("a time is written as 2026-03-04T05:06:07Z, with %2B for a plus sign, in the years 1678 to 2261")
	}
	return t, nil
}
