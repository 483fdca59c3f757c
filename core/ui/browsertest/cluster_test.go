package browsertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/dashboard"
	"github.com/galestream/gale/core/ui"
)

const markup = `<script>document.title="run"</script>`

// A farm is a cluster whose records a test sets. The topology orders is a real job.
type farm struct {
	mu         sync.Mutex
	daemons    client.Cluster
	topologies []client.Topology
	log        string
	down       error
	orders     http.Handler
}

func (f *farm) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *farm) Cluster(context.Context) (c client.Cluster, err error) {
	f.set(func() { c, err = f.daemons, f.down })
	return c, err
}

func (f *farm) List(context.Context) (all []client.Topology, err error) {
	f.set(func() { all, err = f.topologies, f.down })
	return all, err
}

func (f *farm) Logs(_ context.Context, name string, options client.LogOptions, w io.Writer) (err error) {
	if name != "orders" {
		return errors.New("its <supervisor> is down")
	}
	f.set(func() { _, err = fmt.Fprintf(w, "%s%d lines of %q\n", f.log, options.Tail, options.Worker) })
	return err
}

func (f *farm) Routes(name string) http.Handler {
	if name == "orders" {
		return f.orders
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":"it has no workers"}`, http.StatusServiceUnavailable)
	})
}

// serve returns the page's URL, which is below a path and has the token.
func (f *farm) serve(t *testing.T) string {
	server := httptest.NewServer(http.StripPrefix("/gale", ui.Access{Token: "open-sesame"}.Protect(dashboard.New(f))))
	t.Cleanup(server.Close)
	return "http://anyone:open-sesame@" + server.Listener.Addr().String() + "/gale/"
}

func newFarm(t *testing.T) *farm {
	started := time.Now().Add(-26*time.Hour - time.Minute)
	return &farm{
		orders: newShop(t, orders(3, "acme", 0)...).follow().Handler(),
		log:    strings.Repeat("level=INFO msg=\"committed a batch\" records=3\n", 90) + markup + "\n",
		daemons: client.Cluster{
			Nimbuses: []client.Nimbus{
				{Host: "north", PID: 11, Address: "north:6627", Leader: true, Started: started},
				{Host: "south", PID: 12, Address: "south:6627", Started: started},
			},
			Supervisors: []client.Supervisor{
				{ID: "n1", Host: "north", PID: 21, Platform: "linux/amd64", Slots: 4, Used: 3, Topologies: []string{"orders", markup}, Started: started},
				{ID: "s1", Host: "south", PID: 22, Platform: "linux/arm64", Slots: 4, Used: 1, Topologies: []string{"orders"}, Started: started},
			},
		},
		topologies: []client.Topology{
			{Name: "orders", Status: client.Active, Managed: true, Wanted: 2, Epoch: 3, Uptime: 4000, Workers: []client.Worker{
				{Slot: "n1-0", Supervisor: "n1", Host: "north", PID: 31, Cores: 8, Leader: true, State: "running", Uptime: 4000},
				{Slot: "s1-0", Supervisor: "s1", Host: "south", PID: 32, Cores: 8, State: "running", Uptime: 90},
			}},
			{Name: markup, Status: client.Failed, Detail: "out of <i>ink</i>", Managed: true, Wanted: 2, Restarts: 5, Workers: []client.Worker{}},
		},
	}
}

func TestTheClustersPageLeadsToATopologyAndBack(t *testing.T) {
	b := newTab(t)
	b.open(newFarm(t).serve(t))
	b.shows("#tiles .value", "2", "2", "5", "4", "2", "2")
	b.shows("#topology-grid td",
		"orders", "active", "2", "0", "1 h 6 min", "3", "–", "Logs",
		markup, "failed", "0 of 2", "5", "–", "–", "out of <i>ink</i>", "Logs")
	b.shows("#supervisor-grid td:nth-child(-n+3)", "n1", "3", "1", "s1", "1", "3")
	b.shows("#nimbus-grid td:is(:nth-child(2), :last-child)", "leader", "1 d 2 h", "standby", "1 d 2 h")
	b.shows("#state, #alerts strong", "Degraded", markup+" has failed.")
	b.screenshot("cluster")

	b.click("#theme")
	b.click(`#topology-grid a[href="topologies/orders/#theme=dark"]`)
	b.shows("[data-theme=dark] :is(h1, #bars .value)", "orders", "3")
	b.screenshot("cluster-topology")
	b.click(`[data-view="tables"]`)
	b.mentions("#browse-grid td", "acme")
	b.click("#back")
	b.shows("[data-theme=dark] h1", "Cluster")

	b.click("#topology-grid tr:last-child a")
	b.shows("h1, #alerts strong", markup, "Disconnected: it has no workers.")
	b.screenshot("cluster-no-workers")
	b.click("#to-logs")
	b.shows("#log-empty", "The logs cannot be read: its <supervisor> is down.")
}

func TestLogsFollowUnlessSomebodyIsReading(t *testing.T) {
	b := newTab(t)
	f := newFarm(t)
	b.open(f.serve(t) + "#view=workers")
	b.shows("#worker-grid td:nth-child(2)", "n1-0 (leader)", "s1-0")
	b.screenshot("cluster-workers")
	b.click("#worker-grid tr:last-child td:last-child a")
	b.mentions("#log", markup+"\n100 lines of \"s1-0\"")
	b.pick("#log-worker", "All workers")
	b.pick("#log-tail", "500")
	b.mentions("#log", `500 lines of ""`)
	f.set(func() { f.log += "first\n" })
	b.mentions("#log", "first")
	b.screenshot("cluster-logs")

	eval[int](b, `document.querySelector("#log").scrollTop = 0`)
	b.shows("#log-pace", "paused")
	for _, cause := range []string{"one poll", "another"} {
		f.set(func() {
			f.log += "second\n"
			f.topologies = []client.Topology{{Name: "orders", Status: client.Stalled, Detail: cause, Workers: []client.Worker{}}}
		})
		b.shows("#alerts span", cause)
	}
	if strings.Contains(b.texts("#log")[0], "second") {
		t.Error("the log moved on while it was scrolled up")
	}
	eval[int](b, `document.querySelector("#log").scrollTop = 1e6`)
	b.mentions("#log", "second")
	if n := eval[int](b, `document.querySelectorAll("main :is(script, i)").length`); n != 0 {
		t.Errorf("%d elements were made from data", n)
	}
}

func TestAnEmptyClusterThenAnOutage(t *testing.T) {
	b := newTab(t)
	f := &farm{daemons: client.Cluster{Nimbuses: []client.Nimbus{}, Supervisors: []client.Supervisor{}}}
	b.open(f.serve(t))
	b.shows("#alerts strong, .grid .empty", "No Nimbus leads.",
		"No topologies. Start one with gale submit.", "No supervisors. Start one with gale supervisor.", "No Nimbus is registered.")
	b.screenshot("cluster-empty")
	b.click(`[data-view="logs"]`)
	b.shows("#log-empty", "No topologies, and so no logs.")
	b.click(`[data-view="summary"]`)

	f.set(func() { f.down = errors.New("etcd has no leader") })
	b.shows("#state, #alerts strong", "Disconnected", "Disconnected: etcd has no leader.")
	b.mentions("#alerts", "These figures are from")
	f.set(func() { f.down, f.daemons.Nimbuses = nil, []client.Nimbus{{Leader: true}} })
	b.shows("#state, #alerts p", "Healthy")
}

func TestTheClusterOnAPhone(t *testing.T) {
	b := newTab(t)
	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateTouch))
	b.prefer("dark")
	page := newFarm(t).serve(t)
	for _, view := range []struct{ name, path, content string }{
		{"summary", "", "#summary td"}, {"workers", "#view=workers", "#workers td"}, {"logs", "#view=logs", "#log"}, {"topology", "topologies/orders/", "#bars li"},
	} {
		b.open(page + view.path)
		b.mentions("[data-theme=dark] "+view.content, "")
		b.fitsAPhone("cluster-" + view.name)
	}
	b.open(page + "#view=logs")
	b.shows("#log-pace", "following")
	if below := eval[float64](b, `{ const e = document.querySelector("#log"); e.scrollHeight - e.scrollTop - e.clientHeight }`); below > 1 {
		t.Errorf("%v pixels of the log are below its box", below)
	}
}
