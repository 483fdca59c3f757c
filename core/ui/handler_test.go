package ui_test

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/internal/page"
	"github.com/galestream/gale/core/ui"
)

// tenNumbers starts a topology whose bolt fails on one number, with a very long error.
func tenNumbers(t *testing.T, end error) *core.Job {
	b, n := core.NewBuilder("ten"), 0
	b.Spout("numbers", func() core.Spout {
		return core.SpoutFunc(func(out *core.SpoutCollector) error {
			n++
			if n > 10 {
				return end
			}
			return out.Track(n).Emit(n)
		})
	}).Output("n")
	b.BasicBolt("picky", func() core.Bolt {
		return core.BoltFunc(func(in core.Tuple, _ *core.Collector) error {
			return lo.Ternary(in.Value(0) == 7, errors.New(strings.Repeat("é", 1<<20)), nil)
		})
	}).Executors(2).Tasks(4).From("numbers", core.Fields("n"))
	return lo.Must(lo.Must(b.Build()).Start(t.Context(), core.Config{Logger: slog.New(slog.DiscardHandler)}))
}

func finishedDashboard(t *testing.T) http.Handler {
	job := tenNumbers(t, io.EOF)
	lo.Must0(job.Wait())
	return ui.New(job, ui.Options{})
}

func askDashboard(h http.Handler, method, path string, header ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
	for _, pair := range lo.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	h.ServeHTTP(w, r)
	return w
}

type topologyAnswer struct {
	Name, State, Error string
	Workers            []struct {
		PID    int
		Leader bool
	}
	Components []struct {
		Acked, Failed, Executed int
		Inputs                  []struct{ Source, Grouping string }
		LastError               struct{ Message string } `json:"last_error"`
		Executors               []struct {
			Worker   int
			Tasks    []int
			Executed int
		}
	}
}

func topologyOf(h http.Handler) (answer topologyAnswer) {
	lo.Must0(json.NewDecoder(askDashboard(h, http.MethodGet, "/api/topology").Body).Decode(&answer))
	return answer
}

func TestTheTopologyHasEachComponentsFigures(t *testing.T) {
	got := topologyOf(finishedDashboard(t))
	spout, bolt := got.Components[0], got.Components[1]
	for claim, holds := range map[string]bool{
		"state":     got.Name == "ten" && got.State == "finished",
		"worker":    len(got.Workers) == 1 && got.Workers[0].PID == os.Getpid(),
		"counts":    spout.Acked == 9 && spout.Failed == 1 && bolt.Executed == 10,
		"input":     bolt.Inputs[0].Source == "numbers" && bolt.Inputs[0].Grouping == "fields(n)",
		"executors": len(bolt.Executors[1].Tasks) == 2 && bolt.Executors[0].Executed+bolt.Executors[1].Executed == 10,
		"error":     strings.HasPrefix(bolt.LastError.Message, "Execute: éé") && len(bolt.LastError.Message) < 5000,
	} {
		if !holds {
			t.Errorf("%s: %+v", claim, got)
		}
	}
}

func TestAnAbortedTopologyHasFailed(t *testing.T) {
	job := tenNumbers(t, core.ErrIdle)
	h := ui.New(job, ui.Options{})
	if got := topologyOf(h); got.State != "running" {
		t.Errorf("before the abort: %s", got.State)
	}
	job.Abort(errors.New("out of ink"))
	<-job.Done()
	if got := topologyOf(h); got.State != "failed" || got.Error != "out of ink" {
		t.Errorf("after it: %s, %q", got.State, got.Error)
	}
}

func TestFollowShowsWhicheverJobIsCurrent(t *testing.T) {
	var job *core.Job
	h := ui.Follow(func() *core.Job { return job }, ui.Options{Name: "tally"})
	waits := func(when string) {
		t.Helper()
		got := topologyOf(h)
		if got.Name != "tally" || got.State != "waiting" || got.Components == nil || got.Workers == nil || len(got.Components)+len(got.Workers) > 0 {
			t.Errorf("%s: %+v", when, got)
		}
	}
	waits("before the first epoch")
	job = tenNumbers(t, io.EOF)
	lo.Must0(job.Wait())
	if got := topologyOf(h); got.Name != "tally" || got.Components[1].Executed != 10 {
		t.Errorf("in an epoch: %+v", got)
	}
	job = nil
	waits("after it")
}

func TestThePageNeedsOnlyItsOwnFiles(t *testing.T) {
	h := finishedDashboard(t)
	index := askDashboard(h, http.MethodGet, "/")
	if policy := index.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	links := regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(index.Body.String(), -1)
	paths := lo.Map(links, func(link []string, _ int) string { return link[1] })
	if len(paths) == 0 {
		t.Fatalf("the page is %q", index.Body)
	}
	for _, path := range append(paths, lo.Must(fs.Glob(page.Files, "js/*"))...) {
		w := askDashboard(h, http.MethodGet, "/"+path)
		if w.Code != http.StatusOK || strings.HasSuffix(path, ".js") != strings.HasPrefix(w.Header().Get("Content-Type"), "text/javascript") {
			t.Errorf("%s: %d, %s", path, w.Code, w.Header().Get("Content-Type"))
		}
		if again := askDashboard(h, http.MethodGet, "/"+path, "If-None-Match", w.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s, asked for again: %d", path, again.Code)
		}
	}
}

func TestTheDashboardAnswersNothingElse(t *testing.T) {
	h := finishedDashboard(t)
	for _, path := range []string{"/js", "/js/", "/../handler.go", "/api/job"} {
		if w := askDashboard(h, http.MethodGet, path); w.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, w.Code)
		}
	}
	if w := askDashboard(h, http.MethodPost, "/api/topology"); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST: %d", w.Code)
	}
}
