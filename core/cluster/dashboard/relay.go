package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/galestream/gale/core/internal/page"
)

// relayTimeout is as long as a job's page waits for anything.
const relayTimeout = time.Minute

// jobRoutes are those that a job's page reads. No other is passed to a worker.
var jobRoutes = []string{"/api/topology", "/api/job", "/api/tables", "/api/tables/{table}", "/api/dead-letters"}

// relay asks a worker for one of jobRoutes. The request is a new one, with only the
// browser's query, so that no credential or cookie reaches a user's program.
func (s server) relay(w http.ResponseWriter, r *http.Request, route string) {
	ctx, cancel := context.WithTimeout(r.Context(), relayTimeout)
	defer cancel()
	target := "http://localhost" + strings.Replace(route, "{table}", url.PathEscape(r.PathValue("table")), 1)
	ask, err := http.NewRequestWithContext(ctx, http.MethodGet, target, http.NoBody)
	if err != nil {
		page.ServeError(w, http.StatusBadRequest, err)
		return
	}
	ask.URL.RawQuery = r.URL.RawQuery
	answer := &jsonAnswer{to: w, dropped: http.Header{}}
	s.source.Routes(r.PathValue("name")).ServeHTTP(answer, ask)
	answer.WriteHeader(http.StatusOK)
}

// A jsonAnswer passes on a worker's status and body, as JSON whatever they claim to be.
// It has no Unwrap, so nothing reaches the browser's connection around it.
type jsonAnswer struct {
	to      http.ResponseWriter
	dropped http.Header
	// refused is set if the body is not to be passed on.
	begun, refused bool
}

func (a *jsonAnswer) Header() http.Header { return a.dropped }

func (a *jsonAnswer) WriteHeader(status int) {
	if a.begun || status < http.StatusOK {
		return
	}
	a.begun = true
	// A browser acts on the others: at a 401 it would forget the cluster's token.
	if status == http.StatusOK || status >= http.StatusBadRequest && status != http.StatusUnauthorized && status != http.StatusProxyAuthRequired {
		page.BeginJSON(a.to, status)
		return
	}
	a.refused = true
	page.ServeError(a.to, http.StatusBadGateway, fmt.Errorf("the worker answered with status %d, which is not passed on", status))
}

func (a *jsonAnswer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	if a.refused {
		return len(p), nil
	}
	return a.to.Write(p)
}
