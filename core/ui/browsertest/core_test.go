package browsertest

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/ui"
)

func TestACoreTopologyMarksItsSlowestStageOfLate(t *testing.T) {
	b := newTab(t)
	var slow atomic.Value
	slow.Store("parse")
	stage := func(id string) func() core.Bolt {
		return func() core.Bolt {
			return core.BoltFunc(func(in core.Tuple, out *core.Collector) error {
				if slow.Load() == id {
					time.Sleep(2 * time.Millisecond) // the stage's work
				}
				return out.Emit(in.Value(0))
			})
		}
	}
	builder, n := core.NewBuilder("chain"), 0
	builder.Spout("numbers", func() core.Spout {
		return core.SpoutFunc(func(out *core.SpoutCollector) error { n++; return out.Track(n).Emit(n) })
	}).Output("n")
	builder.BasicBolt("parse", stage("parse")).Output("n").From("numbers", core.Shuffle())
	builder.BasicBolt("store", stage("store")).Output("n").From("parse", core.Shuffle())
	builder.BasicBolt("<audit>", func() core.Bolt {
		return core.BoltFunc(func(in core.Tuple, _ *core.Collector) error {
			return lo.Ternary(in.Source() == "store" && in.Value(0) == 1, errors.New("one is <odd>"), nil)
		})
	}).Executors(2).Tasks(4).From("numbers", core.Shuffle()).From("store", core.Shuffle())
	job := lo.Must(lo.Must(builder.Build()).Start(t.Context(), core.Config{QueueSize: 16, Logger: silent}))
	server := httptest.NewServer(http.StripPrefix("/jobs/chain", ui.Access{Token: "open-sesame"}.Protect(ui.New(job, ui.Options{}))))
	defer server.Close()

	b.open("http://anyone:open-sesame@" + server.Listener.Addr().String() + "/jobs/chain/")
	b.shows("nav button", "Overview", "Components")
	b.shows(".node strong", "numbers", "parse", "store", "<audit>")
	const marked = ".node:has(.mark:not(:empty)) strong"
	b.shows(marked, "parse")
	b.shows(".plot", "")
	b.screenshot("core")

	b.click(`[data-view="components"]`)
	b.mentions("#component-grid td", "Execute: one is <odd>")
	b.shows("#executor-grid td:first-child", "numbers", "parse", "store", "<audit>", "<audit>")
	b.shows("#worker-grid td:nth-last-child(-n+2)", "5", "7")
	b.screenshot("core-components")
	b.click(`[data-view="overview"]`)

	// The mark must move while the first stage still has the larger share of the whole run.
	b.await("#progress", "12 s", func([]string) bool { return job.Uptime() > 12*time.Second })
	slow.Store("store")
	b.shows(marked, "store")
	if stats := job.Stats(); stats["parse"].Capacity < stats["store"].Capacity {
		t.Errorf("the mark moved only when the whole run's capacities were %v and %v", stats["parse"].Capacity, stats["store"].Capacity)
	}

	job.Abort(errors.New("out of <ink>"))
	b.shows("#state, #alerts span", "Failed", "out of <ink>")
}
