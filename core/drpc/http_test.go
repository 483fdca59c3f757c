package drpc_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/core/drpc"
)

type callerFunc func(ctx context.Context, function, args string) ([]byte, error)

func (f callerFunc) Call(ctx context.Context, function, args string) ([]byte, error) {
	return f(ctx, function, args)
}

var echo = callerFunc(func(_ context.Context, function, args string) ([]byte, error) {
	return json.Marshal(function + ":" + args)
})

func serve(t *testing.T, h http.Handler) *drpc.Client {
	mux := http.NewServeMux()
	mux.Handle(drpc.Prefix, h)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &drpc.Client{URL: server.URL + "/", HTTP: server.Client()}
}

func record(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestClientCallsATopology(t *testing.T) {
	server := drpc.NewServer(drpc.Limits{})
	topology, err := squareTopology(server).Build()
	if err != nil {
		t.Fatal(err)
	}
	job, err := topology.Start(t.Context(), quiet)
	if err != nil {
		t.Fatal(err)
	}
	client := serve(t, drpc.NewHandler(server, drpc.HandlerConfig{}))
	expectResult(t, client, "square", "10", "100")
	expectError(t, client, "square", "ten", drpc.ErrFailed, "a bolt failed")
	expectError(t, client, "cube", "10", drpc.ErrUnknownFunction, "have square")
	expectError(t, client, "square", strings.Repeat("1", 1<<20+1), drpc.ErrTooLarge, "1048576")
	if err := job.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	expectError(t, client, "square", "10", drpc.ErrUnavailable, "not running")
}

func TestClientKeepsNamesAndErrors(t *testing.T) {
	expectResult(t, serve(t, drpc.NewHandler(echo, drpc.HandlerConfig{})), "a/b ?#%", "x=1+2\n", `"a/b ?#%:x=1+2\n"`)
	for cause, want := range map[error]error{drpc.ErrBusy: drpc.ErrBusy, drpc.ErrTimeout: drpc.ErrTimeout, context.DeadlineExceeded: drpc.ErrTimeout, io.EOF: drpc.ErrFailed} {
		failing := callerFunc(func(context.Context, string, string) ([]byte, error) { return nil, fmt.Errorf("why: %w", cause) })
		expectError(t, serve(t, drpc.NewHandler(failing, drpc.HandlerConfig{})), "f", "", want, "why")
	}
}

func TestClientRefusesOtherAnswers(t *testing.T) {
	small := serve(t, drpc.NewHandler(echo, drpc.HandlerConfig{}))
	small.MaxResult = 4
	for want, client := range map[string]*drpc.Client{
		"MaxResult":        small,
		"status 404":       serve(t, http.NotFoundHandler()),
		"status 302":       serve(t, http.RedirectHandler("/elsewhere", http.StatusFound)),
		"status 200":       serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })),
		"http://host:port": {URL: "no-scheme"},
	} {
		if _, err := client.Call(t.Context(), "f", "args"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestRoute(t *testing.T) {
	h := drpc.NewHandler(echo, drpc.HandlerConfig{Limits: drpc.Limits{MaxArgs: 8}})
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"GET", "/drpc/f", "", 200, `"f:"`},
		{"GET", "/drpc/f?args=a+b%26", "", 200, `"f:a b\u0026"`},
		{"GET", "/drpc/f/a%20b/c", "", 200, `"f:a b/c"`},
		{"POST", "/drpc/f", "12345678", 200, `"f:12345678"`},
		{"POST", "/drpc/f", "123456789", 413, "8 bytes"},
		{"GET", "/drpc/f?args=123456789", "", 413, "8 bytes"},
		{"GET", "/drpc/f?arg=a", "", 400, "only parameter"},
		{"GET", "/drpc/f?args=a&args=b", "", 400, "once"},
		{"GET", "/drpc/f?args=%zz", "", 400, "escape"},
		{"POST", "/drpc/f?args=a", "b", 400, "once"},
		{"GET", "/f", "", 400, "/drpc/FUNCTION"},
		{"HEAD", "/drpc/f", "", 405, "GET or POST"},
		{"OPTIONS", "/drpc/f", "", 405, "GET or POST"},
	} {
		// The wrapped reader hides the length, as a chunked body does.
		w := record(h, httptest.NewRequest(c.method, "http://localhost"+c.path, io.MultiReader(strings.NewReader(c.body))))
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.want) || !json.Valid(w.Body.Bytes()) {
			t.Errorf("%s %s: got %d %s, want %d with %s", c.method, c.path, w.Code, w.Body, c.status, c.want)
		}
		if w.Header().Get("Content-Type") != "application/json" || w.Header().Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s %s: got the headers %v", c.method, c.path, w.Header())
		}
	}
}

func TestOtherOriginsRunNothing(t *testing.T) {
	const browser = "User-Agent=Mozilla/5.0"
	for _, c := range []struct {
		name, method, host, headers string
		served                      bool
	}{
		{"a program", "GET", "127.0.0.1:80", "", true},
		{"a program, by IPv6", "GET", "[::1]:80", "", true},
		{"a program, by a listed name", "GET", "Gale.test:80", "", true},
		{"a program's POST, by any name", "POST", "other.test", "", true},
		{"the address bar", "GET", "localhost", browser + " Sec-Fetch-Site=none", true},
		{"the server's own page", "POST", "localhost", browser + " Sec-Fetch-Site=same-origin Origin=http://localhost", true},
		{"its own page over plain HTTP", "GET", "gale.test", browser + " Referer=http://gale.test/", true},
		{"an image", "GET", "localhost", browser + " Sec-Fetch-Site=cross-site", false},
		{"a page on another port", "GET", "localhost", browser + " Sec-Fetch-Site=same-site", false},
		{"a form", "POST", "localhost", browser + " Sec-Fetch-Site=cross-site Origin=http://other.test", false},
		{"a form over plain HTTP", "POST", "gale.test", browser + " Origin=null", false},
		{"a fetch over plain HTTP", "GET", "gale.test", "Origin=http://other.test", false},
		{"an image over plain HTTP", "GET", "gale.test", browser + " Referer=http://other.test/", false},
		{"the same with no referrer", "GET", "gale.test", browser, false},
		{"a rebound name's POST", "POST", "other.test", browser + " Origin=http://other.test", false},
		{"a rebound name's disguised GET", "GET", "other.test", "User-Agent=curl/8", false},
	} {
		ran := false
		h := drpc.NewHandler(callerFunc(func(context.Context, string, string) ([]byte, error) {
			ran = true
			return []byte("1"), nil
		}), drpc.HandlerConfig{Hosts: []string{"gale.test"}})
		r := httptest.NewRequest(c.method, "/drpc/f", nil)
		r.Host = c.host
		for header := range strings.FieldsSeq(c.headers) {
			name, value, _ := strings.Cut(header, "=")
			r.Header.Set(name, value)
		}
		w := record(h, r)
		if ran != c.served || (w.Code == http.StatusForbidden) == c.served || w.Header().Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s: the function ran: %v, and the answer is %d %v %s", c.name, ran, w.Code, w.Header(), w.Body)
		}
	}
}

func TestHandlerBoundsAnyCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := drpc.NewHandler(callerFunc(func(ctx context.Context, _, _ string) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}), drpc.HandlerConfig{Limits: drpc.Limits{MaxCalls: 1}})
		status := func() int { return record(h, httptest.NewRequest(http.MethodPost, "/drpc/f", nil)).Code }
		first := make(chan int)
		go func() { first <- status() }()
		synctest.Wait()
		if got := fmt.Sprint(status(), <-first, status()); got != "429 504 504" {
			t.Errorf("got %s for the second call, the first and a later one; want 429 504 504", got)
		}
	})
}

func TestABodyThatStallsTimesOut(t *testing.T) {
	client := serve(t, drpc.NewHandler(echo, drpc.HandlerConfig{Limits: drpc.Limits{Timeout: 20 * time.Millisecond}}))
	body, writer := io.Pipe()
	defer writer.Close()
	response, err := client.HTTP.Post(client.URL+"drpc/f", "text/plain", body)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusGatewayTimeout {
		t.Errorf("got the status %s, want 504", response.Status)
	}
}
