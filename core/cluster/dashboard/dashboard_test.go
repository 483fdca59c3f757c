package dashboard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/dashboard"
)

// A source is a cluster whose answers a test chooses.
type source struct {
	list   func(context.Context) ([]client.Topology, error)
	logs   func(name string, options client.LogOptions, w io.Writer) error
	routes func(name string) http.Handler
}

func (source) Cluster(context.Context) (client.Cluster, error) {
	return client.Cluster{Nimbuses: []client.Nimbus{{Host: "north", Leader: true}}, Supervisors: []client.Supervisor{}}, nil
}

func (s source) List(ctx context.Context) ([]client.Topology, error) { return s.list(ctx) }

func (s source) Logs(_ context.Context, name string, options client.LogOptions, w io.Writer) error {
	return s.logs(name, options, w)
}

func (s source) Routes(name string) http.Handler { return s.routes(name) }

func (s source) get(path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	dashboard.New(s).ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func TestTheReportHasNoArguments(t *testing.T) {
	w := source{list: func(context.Context) ([]client.Topology, error) {
		return []client.Topology{{Name: "orders", Status: client.Active, Args: []string{"--password=hush"}}}, nil
	}}.get("/api/cluster")
	if body := w.Body.String(); !strings.Contains(body, `"name":"orders","status":"active"`) || !strings.Contains(body, `"host":"north"`) || strings.Contains(body, "hush") {
		t.Errorf("%d %s", w.Code, body)
	}
}

func TestAnOutageOfEtcdIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := source{list: func(ctx context.Context) ([]client.Topology, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}}.get("/api/cluster")
		if w.Code != http.StatusBadGateway || !strings.Contains(w.Body.String(), "etcd has not answered in 4s") {
			t.Errorf("%d %s", w.Code, w.Body)
		}
	})
}

func TestLogs(t *testing.T) {
	s := source{logs: func(name string, options client.LogOptions, w io.Writer) error {
		switch name {
		case "absent":
			return fmt.Errorf("absent: %w", client.ErrNotFound)
		case "half":
			fmt.Fprint(w, "one\n")
			return errors.New("south is down")
		case "huge":
			for i := range 3000 {
				fmt.Fprintf(w, "%01023d\n", i)
			}
		default:
			fmt.Fprint(w, name, options)
		}
		return nil
	}}
	type answer struct {
		Status      int
		Text, Error string
		Cut         bool
	}
	const badTail = "; give a number of lines from 1 to 2000"
	lastMiB := strings.Join(lo.Times(1024, func(i int) string { return fmt.Sprintf("%01023d\n", 3000-1024+i) }), "")
	for path, want := range map[string]answer{
		"a":                    {200, "a{ 100 false}", "", false},
		"a?worker=w&tail=2000": {200, "a{w 2000 false}", "", false},
		"a?tail=0":             {400, "", `tail is "0"` + badTail, false},
		"a?tail=2001":          {400, "", `tail is "2001"` + badTail, false},
		"absent":               {404, "", "absent: not found", false},
		"half":                 {200, "one\n", "south is down", false},
		"huge":                 {200, lastMiB, "", true},
	} {
		w := s.get("/api/logs/" + path)
		got := answer{Status: w.Code}
		if err := json.Unmarshal(w.Body.Bytes(), &got); err != nil || got != want {
			t.Errorf("%s: got %.100v, %v", path, got, err)
		}
	}
}

// The source has no routes, so asking it for any would panic.
func TestThePagesFilesAreThisBinarys(t *testing.T) {
	for folder, script := range map[string]string{"/": "js/cluster/main.js", "/topologies/orders/": "js/main.js"} {
		index := source{}.get(folder)
		if policy := index.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(index.Body.String(), script) {
			t.Errorf("%s has the policy %q, and is %s", folder, policy, index.Body)
		}
		for _, link := range regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(index.Body.String(), -1) {
			if w := (source{}).get(folder + link[1]); w.Code != http.StatusOK {
				t.Errorf("%s%s: %d", folder, link[1], w.Code)
			}
		}
	}
	if w := (source{}).get("/topologies/a:b"); w.Header().Get("Location") != "./a:b/" {
		t.Errorf("without its slash: %d %v", w.Code, w.Header())
	}
}
