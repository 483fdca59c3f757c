package drpc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const defaultMaxResult = 64 << 20

// A Client is the [Caller] for the functions that a [Handler] serves elsewhere.
type Client struct {
	// URL is what comes before /drpc/, such as "http://localhost:8080".
	URL string

	// HTTP makes the requests: [http.DefaultClient] by default. Redirects are
	// never followed, as most would drop the arguments.
	HTTP *http.Client

	// MaxResult is the size of the largest result that is read: 64 MiB by default.
	MaxResult int
}

// Call runs a function and returns its result as JSON. Give ctx a deadline: the
// server's own does not help if the server is gone.
func (c *Client) Call(ctx context.Context, function, args string) ([]byte, error) {
	target := strings.TrimRight(c.URL, "/") + Prefix + url.PathEscape(function)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, strings.NewReader(args))
	if err != nil || request.URL.Host == "" {
		return nil, fmt.Errorf("function %q: Client.URL must have the form http://host:port", function)
	}
	request.Header.Set("Content-Type", "text/plain; charset=utf-8")

	client := *http.DefaultClient
	if c.HTTP != nil {
		client = *c.HTTP
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("function %q: %w", function, err)
	}
	defer response.Body.Close() //nolint:errcheck // All that matters has been read by then.

	limit := c.MaxResult
	if limit <= 0 {
		limit = defaultMaxResult
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("function %q: read the answer: %w", function, err)
	case len(body) > limit:
		return nil, fmt.Errorf("function %q: the answer is over %d bytes; ask for less, or raise Client.MaxResult", function, limit)
	case response.StatusCode == http.StatusOK && json.Valid(body):
		return body, nil
	}
	var refusal errorBody
	if json.Unmarshal(body, &refusal) != nil || refusal.Error == "" {
		return nil, fmt.Errorf("function %q: %s gave no DRPC answer (status %s); check Client.URL", function, request.URL.Redacted(), response.Status)
	}
	return nil, remoteError{response.StatusCode, refusal.Error}
}

// A remoteError has the server's words, and wraps the error that its status means.
type remoteError struct {
	status int
	text   string
}

func (e remoteError) Error() string { return e.text }

func (e remoteError) Unwrap() error {
	for _, s := range statuses {
		if s.status == e.status {
			return s.err
		}
	}
	return nil
}
