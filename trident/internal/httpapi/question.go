package httpapi

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/job"
	"github.com/galestream/gale/trident/internal/table"
)

// question is which rows of a table are asked for.
type question struct {
	Table string
	// Key is encoded. It is nil unless one key is asked for.
	Key    []byte       `json:",omitzero"`
	Search string       `json:",omitzero"`
	Window table.Window `json:",omitzero"`
}

func parseQuestion(t *job.Table, query url.Values) (q question, err error) {
	q = question{Table: t.Name, Search: query.Get("search")}
	if len(q.Search) > maxSearch {
		return q, badRequest("search for at most %d bytes", maxSearch)
	}
	switch window := query.Get("window"); {
	case window == "":
	case !t.HasWindows():
		return q, badRequest("table %s has no windows", t.Name)
	case window == "latest":
		q.Window.Latest = true
	default:
		start, err := parseTime(window)
		if err != nil {
			return q, badRequest("window is %.100q; give latest, or a time that names it: %w", window, err)
		}
		q.Window = table.Window{One: true, Start: start.UnixNano()}
	}
	switch {
	case !query.Has("key") && !query.Has("null"):
		if q.Window.Latest && !query.Has("top") {
			return q, badRequest("window=latest goes with top or key; to page through a window, give its start")
		}
	case t.Layout.Grouped:
		return q, badRequest("a ranking in groups is read whole")
	case t.IsRanking():
		return q, badRequest("a ranking is read whole; look the key up in table %s", t.Ranking.Of)
	case q.Search != "":
		return q, badRequest("give key or search, not both")
	default:
		if q.Key, err = parseKey(t.Keys(), query["key"], query["null"]); err != nil {
			return q, badRequest("table %s: %w", t.Name, err)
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
		values[i] = value
		texts = texts[1:]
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
