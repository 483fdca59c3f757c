package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/internal/page"
)

// The limits of one read of logs, which docs/dashboard.md states.
const (
	defaultLogLines = "100"
	maxLogLines     = 2000
	maxLogBytes     = 1 << 20
	logsTimeout     = 10 * time.Second
)

// A logsReport is the answer of api/logs.
type logsReport struct {
	Text string `json:"text"`
	// Cut is set if the text's start was left out for its size.
	Cut bool `json:"cut"`
	// Error says why there may be more than the text, as when one supervisor of several is down.
	Error string `json:"error"`
}

func (s server) logs(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	tail, err := strconv.Atoi(cmp.Or(query.Get("tail"), defaultLogLines))
	if err != nil || tail < 1 || tail > maxLogLines {
		page.ServeError(w, http.StatusBadRequest, fmt.Errorf("tail is %.40q; give a number of lines from 1 to %d", query.Get("tail"), maxLogLines))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), logsTimeout)
	defer cancel()
	var end logEnd
	err = s.source.Logs(ctx, r.PathValue("name"), client.LogOptions{Worker: query.Get("worker"), Tail: tail}, &end)
	report := logsReport{Text: end.kept.String(), Cut: end.cut}
	if err != nil {
		if report.Text == "" {
			page.ServeError(w, statusOf(err), err)
			return
		}
		report.Error = err.Error()
	}
	page.ServeJSON(w, http.StatusOK, report)
}

// A logEnd keeps the last maxLogBytes that were written to it.
type logEnd struct {
	kept bytes.Buffer
	cut  bool
}

func (e *logEnd) Write(p []byte) (int, error) {
	e.kept.Write(p)
	if excess := e.kept.Len() - maxLogBytes; excess > 0 {
		e.kept.Next(excess)
		e.cut = true
	}
	return len(p), nil
}
