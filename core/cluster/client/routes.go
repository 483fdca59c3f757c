package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"time"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/internal/page"
	"github.com/galestream/gale/internal/backoff"
)

// Rows writes every row of a table, as of one committed batch, as JSON Lines, and returns
// that batch's txid. It waits for workers that are between epochs. If it fails once it
// has begun to write, what it wrote is only part of the table.
func (c *Client) Rows(ctx context.Context, name, table string, w io.Writer) (txid uint64, _ error) {
	if table == "" || table == "." || table == ".." {
		return 0, control.NotFound("%q cannot name a table", table)
	}
	answer, err := c.get(ctx, name, "/api/rows/"+url.PathEscape(table))
	if err != nil {
		return 0, err
	}
	defer func() { _ = answer.Body.Close() }() // it was only read
	if txid, err = strconv.ParseUint(answer.Header.Get("Gale-Txid"), 10, 64); err != nil {
		return 0, control.NotFound("%s has no tables: it is not a Trident job", name)
	}
	if _, err := io.Copy(w, answer.Body); err != nil {
		return 0, fmt.Errorf("the rows of %s in %s were cut short; ask again: %w", table, name, err)
	}
	return txid, nil
}

// get returns the first good answer of a topology's workers.
func (c *Client) get(ctx context.Context, name, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(c.config.Etcd.ConnectTimeout); ; {
		answer, err := workers{c, name}.RoundTrip(request)
		if err == nil && answer.StatusCode == http.StatusOK {
			return answer, nil
		} else if err == nil {
			err = errorOf(name, answer)
		}
		if !errors.Is(err, control.ErrUnavailable) || time.Now().After(deadline) || !backoff.Sleep(ctx, 2*pollPeriod) {
			return nil, err
		}
	}
}

// errorOf reads and closes an answer that is not a success.
func errorOf(from string, answer *http.Response) error {
	var body struct{ Error string }
	_ = json.NewDecoder(io.LimitReader(answer.Body, 1<<20)).Decode(&body) // without a cause, the status must do
	_ = answer.Body.Close()
	cause := cmp.Or(body.Error, answer.Status)
	switch {
	case answer.StatusCode == http.StatusNotFound && body.Error == "":
		return control.NotFound("%s does not serve %s; only Trident jobs have tables", from, answer.Request.URL.Path)
	case answer.StatusCode == http.StatusNotFound:
		return control.NotFound("%s: %s", from, cause)
	case answer.StatusCode == http.StatusServiceUnavailable || answer.StatusCode == http.StatusTooManyRequests:
		return control.Unavailable("%s: %s", from, cause)
	default:
		return fmt.Errorf("%s: %s", from, cause)
	}
}

// Routes returns a proxy to the HTTP routes of a topology's workers, the leader's if it answers.
// It gives whoever reaches it the reach of the cluster's credentials, and passes on no
// Authorization or Cookie header. Paths must be as a worker has them. With no worker to ask, it answers 503.
func (c *Client) Routes(name string) http.Handler {
	return &httputil.ReverseProxy{
		Transport: workers{c, name},
		Rewrite: func(r *httputil.ProxyRequest) {
			// Who may ask, and from which page, is for the proxy's owner to judge.
			for _, header := range []string{"Authorization", "Cookie", "Origin", "Referer", "Sec-Fetch-Site", "User-Agent"} {
				r.Out.Header.Del(header)
			}
		},
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			status := http.StatusServiceUnavailable
			if errors.Is(err, ErrNotFound) {
				status = http.StatusNotFound
			}
			page.ServeError(w, status, err)
		},
	}
}

// workers sends a request to the first of a topology's workers that can be reached.
type workers struct {
	client *Client
	name   string
}

func (w workers) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	view, t, err := w.client.find(ctx, w.name)
	if err != nil {
		return nil, err
	}
	live := members(t)
	now := describe(view, t, time.Now())
	if len(live) == 0 {
		if now.Status == Killed || t.Spent() || !t.Managed() && (now.Status == Finished || now.Status == Stalled) {
			return nil, fmt.Errorf("%s has no worker to ask: it is %s", w.name, summary(now))
		}
		return nil, control.Unavailable("%s has no worker to ask: it is %s", w.name, summary(now))
	}
	transport, err := w.client.transport(ctx, w.name)
	if err != nil {
		return nil, err
	}
	for _, m := range live {
		out := request.Clone(ctx)
		out.URL.Scheme, out.URL.Host, out.Host = "https", m.HTTP, "localhost"
		var answer *http.Response
		if answer, err = w.client.whileRegistered(transport, out, w.client.registry.MemberKey(w.name, m.ID)); err == nil {
			return answer, nil
		}
		// Only a read is sure to be safe to repeat.
		if request.Method != http.MethodGet || request.ContentLength != 0 || ctx.Err() != nil {
			break
		}
	}
	return nil, control.Unavailable("no worker of %s answers, and it is %s: %v", w.name, summary(now), err)
}

// whileRegistered gives up a request, and its answer's body, once the server's key has gone from etcd.
func (c *Client) whileRegistered(transport http.RoundTripper, request *http.Request, key string) (*http.Response, error) {
	ctx, stop := c.whileExists(request.Context(), key, errors.New("it has lost its registration"))
	answer, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		stop()
		return nil, err
	}
	answer.Body = watchedBody{answer.Body, stop}
	return answer, nil
}

type watchedBody struct {
	io.ReadCloser
	stop func()
}

func (b watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

// transport returns the one for a topology's workers and supervisors.
func (c *Client) transport(ctx context.Context, name string) (*http.Transport, error) {
	set, err := c.registry.WorkerCredentials(ctx, name, false)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.transports[string(set.Cert)] == nil {
		security, err := set.Client()
		if err != nil {
			return nil, err
		}
		c.transports[string(set.Cert)] = &http.Transport{
			TLSClientConfig: security, DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: time.Minute,
		}
	}
	return c.transports[string(set.Cert)], nil
}
