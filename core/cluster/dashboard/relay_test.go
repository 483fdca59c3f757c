package dashboard_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/dashboard"
)

// through asks the dashboard, as a browser that has logged in, with a real proxy between it and the topology orders.
func through(t *testing.T, worker http.HandlerFunc, method, path string) (status int, header http.Header, body string) {
	t.Helper()
	back := httptest.NewServer(worker)
	defer back.Close()
	proxy := httputil.NewSingleHostReverseProxy(lo.Must(url.Parse(back.URL)))
	front := httptest.NewServer(dashboard.New(source{routes: func(name string) http.Handler {
		return lo.Ternary[http.Handler](name == "orders", proxy, http.NotFoundHandler())
	}}))
	defer front.Close()
	r := lo.Must(http.NewRequest(method, front.URL+path, nil))
	r.Header = http.Header{"Authorization": {"Bearer hush"}, "Cookie": {"a=hush"}, "Referer": {"http://localhost/hush"}}
	answer, err := front.Client().Transport.RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	return answer.StatusCode, answer.Header, string(lo.Must(io.ReadAll(answer.Body)))
}

func TestAWorkerIsSentOnlyThePathAndTheQuery(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI, " ", r.Header) }
	for _, route := range []string{
		"/api/topology", "/api/job", "/api/tables", "/api/dead-letters?limit=5",
		"/api/tables/shops?search=a+%26b", "/api/tables/..%2F..%2Fdrpc%2Fring%3Fargs=%25",
	} {
		status, _, body := through(t, echo, http.MethodGet, "/topologies/orders"+route)
		if status != http.StatusOK || !strings.HasPrefix(body, route+" ") || strings.Contains(body, "hush") {
			t.Errorf("%s: %d %s", route, status, body)
		}
	}
}

func TestNothingElseReachesAWorker(t *testing.T) {
	worker := func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the worker got %s %s", r.Method, r.URL) }
	for _, route := range []string{"drpc/ring", "metrics", "api/rows/shops", "api/tables/", "api/tables/a/b", "cluster.html", "js/other.js"} {
		if status, _, _ := through(t, worker, http.MethodGet, "/topologies/orders/"+route); status != http.StatusNotFound {
			t.Errorf("%s: %d", route, status)
		}
	}
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		if status, _, _ := through(t, worker, method, "/topologies/orders/api/job"); status != http.StatusMethodNotAllowed {
			t.Errorf("%s: %d", method, status)
		}
	}
}

func TestAWorkerGivesOnlyAStatusAndABody(t *testing.T) {
	const markup = "<script>alert(1)</script>"
	for given, want := range map[int]int{200: 200, 410: 410, 503: 503, 302: 502, 401: 502, 407: 502} {
		status, header, body := through(t, func(w http.ResponseWriter, _ *http.Request) {
			for _, name := range []string{"Set-Cookie", "Location", "Refresh", "WWW-Authenticate", "Content-Security-Policy", "Access-Control-Allow-Origin", "Link"} {
				w.Header().Set(name, "theirs")
			}
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(given)
			fmt.Fprint(w, markup)
		}, http.MethodGet, "/topologies/orders/api/job")
		isJSON := header.Get("Content-Type") == "application/json" && header.Get("X-Content-Type-Options") == "nosniff"
		if status != want || !isJSON || strings.Contains(fmt.Sprint(header), "theirs") || (body == markup) != (given == want) {
			t.Errorf("for %d: %d %v %s", given, status, header, body)
		}
	}
}
