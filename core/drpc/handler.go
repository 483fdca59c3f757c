package drpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/access"
)

// Prefix is the path under which a [Handler] serves, and is to be mounted.
const Prefix = "/drpc/"

var (
	errBadRequest = errors.New("bad request")
	errForbidden  = errors.New("request refused")
	errMethod     = errors.New("use GET or POST")
)

// statuses ties errors to HTTP, for the handler and the client. Any other error
// is a 500.
var statuses = []struct {
	err    error
	status int
}{
	{errBadRequest, http.StatusBadRequest},
	{errForbidden, http.StatusForbidden},
	{errMethod, http.StatusMethodNotAllowed},
	{ErrUnknownFunction, http.StatusNotFound},
	{ErrTooLarge, http.StatusRequestEntityTooLarge},
	{ErrBusy, http.StatusTooManyRequests},
	{ErrUnavailable, http.StatusServiceUnavailable},
	{ErrTimeout, http.StatusGatewayTimeout},
	{ErrFailed, http.StatusInternalServerError},
}

type errorBody struct {
	Error string `json:"error"`
}

// HandlerConfig holds the settings of a [Handler]. The zero value works.
type HandlerConfig struct {
	Limits

	// Hosts lists the DNS names, without ports, by which the server is reached.
	// IP addresses and localhost need no entry. Under any other name only a POST
	// from outside a browser is served, since a page may point its own name at
	// this server.
	Hosts []string
}

// A Handler serves the functions of a [Caller]:
//
//	POST /drpc/FUNCTION            the body is the arguments
//	GET  /drpc/FUNCTION?args=ARGS
//	GET  /drpc/FUNCTION/ARGS
//
// It answers with the result, or with {"error":"…"} and a status other than 200.
// It refuses requests that pages of other origins make, and authenticates nobody.
type Handler struct {
	caller Caller
	limits Limits
	hosts  []string
	slots  chan struct{} // one for each request that is being read or run
}

// NewHandler returns a handler for the functions of c.
func NewHandler(c Caller, config HandlerConfig) *Handler {
	limits := config.orDefaults()
	return &Handler{caller: c, limits: limits, hosts: slices.Clone(config.Hosts), slots: make(chan struct{}, limits.MaxCalls)}
}

// ServeHTTP answers one call.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Allow", "GET, POST")

	// A failed write means that the client has gone, and there is nobody to tell.
	result, err := h.serve(w, r)
	if err != nil {
		w.WriteHeader(statusOf(err))
		_ = json.NewEncoder(w).Encode(errorBody{err.Error()})
		return
	}
	_, _ = w.Write(result)
}

func statusOf(err error) int {
	for _, s := range statuses {
		if errors.Is(err, s.err) {
			return s.status
		}
	}
	return http.StatusInternalServerError
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.Method != http.MethodGet && r.Method != http.MethodPost {
		return nil, errMethod
	}
	if err := access.CheckCall(r, h.hosts); err != nil {
		return nil, fmt.Errorf("%w: %w", errForbidden, err)
	}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	default:
		return nil, h.limits.busy()
	}
	ctx, cancel := h.limits.withTimeout(r.Context())
	defer cancel()

	function, args, err := parseURL(r.URL)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	body, err := h.readBody(w, r)
	switch {
	case err != nil:
		return nil, err
	case body != "" && args != "":
		return nil, fmt.Errorf("%w: there are arguments in both the URL and the body; send them once", errBadRequest)
	case len(args) > h.limits.MaxArgs:
		return nil, h.limits.tooLarge()
	}
	result, err := h.caller.Call(ctx, function, args+body)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w: %w", ErrTimeout, err)
	}
	return result, err
}

// parseURL refuses what it does not understand, so that a misspelt parameter
// does not run the function on an empty string.
func parseURL(u *url.URL) (function, args string, err error) {
	path, ok := strings.CutPrefix(u.EscapedPath(), Prefix)
	if !ok {
		return "", "", fmt.Errorf("the path must be %sFUNCTION", Prefix)
	}
	function, args, _ = strings.Cut(path, "/")
	function, functionErr := url.PathUnescape(function)
	args, argsErr := url.PathUnescape(args)
	query, queryErr := url.ParseQuery(u.RawQuery)
	switch err := errors.Join(functionErr, argsErr, queryErr); {
	case err != nil:
		return "", "", err
	case len(query) == 0:
		return function, args, nil
	case len(query) > 1 || len(query["args"]) != 1 || args != "":
		return "", "", errors.New("give the arguments once, URL-encoded, in the path or as the only parameter, args")
	}
	return function, query.Get("args"), nil
}

func (h *Handler) readBody(w http.ResponseWriter, r *http.Request) (string, error) {
	limit := int64(h.limits.MaxArgs)
	if r.ContentLength == 0 {
		return "", nil
	}
	if r.ContentLength > limit {
		return "", h.limits.tooLarge()
	}
	// A body that never ends must not keep its slot. Where the writer has no
	// deadlines, the server's own apply.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(h.limits.Timeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return "", h.limits.tooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "", fmt.Errorf("%w: the body took more than %v to arrive", ErrTimeout, h.limits.Timeout)
	case err != nil:
		return "", fmt.Errorf("%w: read the body: %w", errBadRequest, err)
	}
	return string(body), nil
}
