package browsertest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/ui"
	"github.com/galestream/gale/test/clustertest"
)

// emit starts a topology that emits n tuples, and is then idle.
func emit(t *testing.T, n int) *core.Job {
	builder := core.NewBuilder("tally")
	builder.Spout("numbers", func() core.Spout {
		return core.SpoutFunc(func(out *core.SpoutCollector) error {
			n--
			if n < 0 {
				return core.ErrIdle
			}
			return out.Emit(n)
		})
	}).Output("n")
	job := lo.Must(lo.Must(builder.Build()).Start(t.Context(), core.Config{Logger: silent}))
	t.Cleanup(func() { <-job.Done() })
	return job
}

func TestThePageFollowsAJobThroughEpochs(t *testing.T) {
	b := newTab(t)
	var current atomic.Pointer[core.Job]
	server := httptest.NewServer(ui.Follow(current.Load, ui.Options{Name: "tally"}))
	defer server.Close()
	waits := func() {
		t.Helper()
		b.shows("h1, #state, #alerts strong, #topology .empty, .node", "tally", "Waiting", "Waiting for workers.", "No tasks are running.")
		b.shows("#tiles .value", slices.Repeat([]string{"–"}, 6)...)
	}
	b.open(server.URL)
	waits()
	b.shows("nav > *", "Overview", "Components")
	b.screenshot("waiting")

	current.Store(emit(t, 900))
	b.mentions("#tiles .card", "Emitted900")
	b.shows("#state, #alerts p, .node strong", "Running", "numbers")
	current.Store(nil)
	waits()
	b.click(`[data-view="components"]`)
	b.shows("#worker-grid :is(td, .empty)", "No tasks are running.")
	b.click(`[data-view="overview"]`)
	current.Store(emit(t, 7))
	b.mentions("#tiles .card", "Emitted7")

	// Each pair is an uptime and a total. The third epoch has outlasted the second when it is first seen.
	const rates = `import("./js/pulse.js").then(async ({Pulse}) => {
		const topology = await (await fetch("api/topology")).json(), pulse = new Pulse();
		for (const [uptime_seconds, emitted] of [[5, 50], [6, 60], [1, 900], [2, 920], [3, 30], [4, 60]]) {
			pulse.add({...topology, uptime_seconds, components: [{...topology.components[0], emitted}]});
		}
		return pulse.history.map(sample => sample.records_per_second);
	})`
	if got := eval[[]float64](b, rates); !slices.Equal(got, []float64{10, 20, 30}) {
		t.Errorf("the rates through three epochs are %v", got)
	}
}

func TestComponentsNamesEachWorkerAndTheLeader(t *testing.T) {
	b := newTab(t)
	builder, cluster := core.NewBuilder("pair"), clustertest.New(t, 2)
	builder.Spout("nothing", func() core.Spout {
		return core.SpoutFunc(func(*core.SpoutCollector) error { return core.ErrIdle })
	}).Executors(3).OnWorkers(1, 1, 0)
	jobs := lo.Map([]string{"north", "south"}, func(slot string, _ int) *core.Job {
		job := lo.Must(lo.Must(builder.Build()).Start(t.Context(), core.Config{Cluster: cluster.Slot(slot), Logger: silent}))
		t.Cleanup(func() { <-job.Done() })
		return job
	})
	server := httptest.NewServer(ui.New(jobs[0], ui.Options{}))
	defer server.Close()
	b.open(server.URL + "#view=components")
	b.shows("#worker-grid td:is(:first-child, :last-child)", "1 (leader)", "1", "2", "2")
	hosts := b.texts("#worker-grid td:nth-child(2)")
	b.shows("#executor-grid td:nth-child(3)", "2 · "+hosts[1], "2 · "+hosts[1], "1 · "+hosts[0])
	b.screenshot("workers")
	jobs[1].Abort(nil)
	b.shows("#state, #alerts strong", "Idle", "No tasks are running.")
}

func TestARestoreShowsItsProgress(t *testing.T) {
	b := newTab(t)
	s := newShop(t, orders(3, "acme", 0)...).follow()
	// While pause is set, its members replace those of api/job, and the routes are as between two epochs.
	var pause atomic.Pointer[map[string]any]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch members := pause.Load(); {
		case members == nil:
			s.Handler().ServeHTTP(w, r)
		case r.URL.Path == "/api/job":
			var job map[string]any
			running := httptest.NewRecorder()
			s.Handler().ServeHTTP(running, r)
			lo.Must0(json.NewDecoder(running.Body).Decode(&job))
			maps.Copy(job, *members)
			_ = json.NewEncoder(w).Encode(job)
		case strings.HasPrefix(r.URL.Path, "/api/") && r.URL.Path != "/api/topology":
			http.Error(w, `{"error":"between epochs"}`, http.StatusServiceUnavailable)
		default:
			ui.Follow(func() *core.Job { return nil }, ui.Options{Extended: true}).ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	const unreadable = "The job's state can be read only while its workers run."

	pause.Store(&map[string]any{"state": "waiting", "error": "1 of <2> have come", "txid": 0, "records": 0})
	b.open(server.URL)
	b.shows("#state, #alerts span, #top-empty", "Waiting", "1 of <2> have come", unreadable)
	b.mentions("#tiles .card", "Records–")
	pause.Store(nil)
	b.shows("#state, #bars .value", "Running", "3")
	b.click(`[data-view="tables"]`)
	b.mentions("#browse-grid td", "acme")

	pause.Store(&map[string]any{"state": "restoring", "restore": map[string]int{"done": 0, "total": 0}})
	b.shows("#state, #alerts :is(span, progress), #browse-grid :is(td, .empty)", "Restoring", "Its size is not known yet.", unreadable)
	pause.Store(&map[string]any{"state": "restoring", "restore": map[string]int{"done": 768 << 20, "total": 2 << 30}})
	b.shows("#alerts span", "768 MiB of 2 GiB (37%)")
	if share := eval[float64](b, `document.querySelector("progress").position`); share != 0.375 {
		t.Errorf("the bar is at %v", share)
	}
	b.click(`[data-view="overview"]`)
	b.shows("h1, #tiles .value", "orders", "–", "–", "–", "3", "0", "–")
	b.screenshot("restoring")

	// No batch has committed meanwhile, and yet the rows must come back.
	pause.Store(nil)
	b.shows("#state, #alerts p, #bars .value", "Running", "3")
}
