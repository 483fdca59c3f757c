package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/internal/suggest"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/job"
)

// refusal is an error with an HTTP status.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

var errJobClosed = refusal{errors.New("the job has been closed"), http.StatusServiceUnavailable}

// route makes a handler of a read that returns JSON. It refuses other parameters
// than those named, so that a misspelt one does not answer another question.
func (s *Server) route(read func(*http.Request, url.Values) ([]byte, error), known ...string) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Cache-Control", "no-store")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			out.Header().Set("Allow", "GET, HEAD")
			s.fail(out, refuse(http.StatusMethodNotAllowed, "use GET"))
			return
		}
		query, err := parseQuery(r.URL.RawQuery, known)
		if err != nil {
			s.fail(out, err)
			return
		}
		body, err := read(r, query)
		if err != nil {
			s.fail(out, err)
			return
		}
		out.Header().Set("Content-Type", "application/json")
		_, _ = out.Write(append(body, '\n')) // the client has gone
	}
}

func parseQuery(raw string, known []string) (url.Values, error) {
	if len(raw) > maxHeaderBytes {
		return nil, refuse(http.StatusRequestURITooLong, "the query is longer than %d bytes", maxHeaderBytes)
	}
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, badRequest("the query is not URL-encoded: %w", err)
	}
	for name, values := range query {
		if !slices.Contains(known, name) {
			return nil, badRequest("no parameter %.100q%s", name, suggest.Hint(cut(name), known))
		}
		if len(values) > 1 && name != "key" && name != "null" {
			return nil, badRequest("give %s once", name)
		}
	}
	return query, nil
}

// count reads a parameter that is from 1 to most.
func count(query url.Values, name string, usual, most int) (int, error) {
	if query.Get(name) == "" {
		return usual, nil
	}
	n, err := strconv.Atoi(query.Get(name))
	if err != nil || n < 1 || n > most {
		return 0, badRequest("%s is %.100q; give a number from 1 to %d", name, query.Get(name), most)
	}
	return n, nil
}

func (s *Server) fail(out http.ResponseWriter, err error) {
	r, known := errors.AsType[refusal](err)
	switch {
	case known:
	case s.life.Err() == nil && errors.Is(err, job.ErrUnavailable):
		r = refusal{err, http.StatusServiceUnavailable}
	case s.life.Err() != nil || errors.Is(err, state.ErrClosed):
		r = errJobClosed
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		r = refusal{fmt.Errorf("the read did not finish within %v; for the top of a very large table, add a TopN to the job", requestTimeout), http.StatusGatewayTimeout}
	default:
		s.log.Error("a read failed", "job", s.job.Name(), "cause", err)
		r = refusal{err, http.StatusInternalServerError}
	}
	out.Header().Set("Content-Type", "application/json")
	out.WriteHeader(r.status)
	_ = json.NewEncoder(out).Encode(map[string]string{"error": r.Error()}) // the client has gone
}

// answer is rows of one batch, as JSON objects.
type answer struct {
	job.At
	rows [][]byte
	// cursor is empty on the last page.
	cursor string
}

// open returns the answer's object, without its closing brace.
func (a answer) open() []byte {
	text := strconv.AppendUint([]byte(`{"txid":`), a.Txid, 10)
	if len(a.Gaps) > 0 {
		gaps, _ := json.Marshal(a.Gaps) // numbers always encode
		text = append(append(text, `,"gaps":`...), gaps...)
	}
	text = append(text, `,"rows":[`...)
	for i, row := range a.rows {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, row...)
	}
	return append(text, ']')
}

func (a answer) json() []byte {
	if a.cursor == "" {
		return append(a.open(), `,"cursor":null}`...)
	}
	return fmt.Appendf(a.open(), `,"cursor":%q}`, a.cursor)
}

// Call runs a DRPC function. The answer is a JSON object with the txid, any gaps, and the rows.
func (s *Server) Call(ctx context.Context, function, args string) ([]byte, error) {
	rows, at, err := s.job.Call(ctx, function, args)
	if err != nil {
		return nil, err
	}
	all := answer{At: at}
	for row := range rows.Len() {
		all.rows = append(all.rows, rowJSON(rows, row))
	}
	return append(all.open(), '}'), nil
}

func rowJSON(rows *batch.Batch, row int) []byte {
	text, _ := format.JSONEncoder().AppendRow(nil, rows, row) // JSON can say every value
	return text
}
