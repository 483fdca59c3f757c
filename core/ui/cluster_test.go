package ui_test

import (
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/core/ui"
	"github.com/galestream/gale/test/clustertest"
)

func TestAJobOnAClusterShowsItsWorkersAndItsPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := core.NewBuilder("pair")
		b.Spout("nothing", func() core.Spout {
			return core.SpoutFunc(func(*core.SpoutCollector) error { return core.ErrIdle })
		}).Output("n").OnWorkers(1)
		b.BasicBolt("sink", func() core.Bolt {
			return core.BoltFunc(func(core.Tuple, *core.Collector) error { return nil })
		}).Executors(3).Tasks(6).OnWorkers(1, 1, 0).From("nothing", core.Shuffle())
		topology, cluster := lo.Must(b.Build()), clustertest.New(t, 2)
		var jobs []*core.Job
		join := func(slot string) http.Handler {
			jobs = append(jobs, lo.Must(topology.Start(t.Context(), core.Config{Cluster: cluster.Slot(slot), Logger: slog.New(slog.DiscardHandler)})))
			synctest.Wait()
			return ui.New(jobs[len(jobs)-1], ui.Options{})
		}
		defer func() {
			for _, job := range jobs {
				job.Abort(nil)
				<-job.Done()
			}
		}()

		first := join("a")
		if got := topologyOf(first); got.Name != "pair" || got.State != "waiting" || len(got.Workers)+len(got.Components) > 0 {
			t.Errorf("alone: %+v", got)
		}
		for _, h := range []http.Handler{first, join("b")} {
			got := topologyOf(h)
			var places []int
			for _, c := range got.Components {
				for _, e := range c.Executors {
					places = append(places, e.Worker)
				}
			}
			if got.State != "running" || len(got.Workers) != 2 || !got.Workers[0].Leader || got.Workers[1].Leader || !slices.Equal(places, []int{1, 1, 1, 0}) {
				t.Errorf("together: %+v", got)
			}
		}
		jobs[1].Abort(nil)
		synctest.Wait()
		if got := topologyOf(first); got.State != "idle" || !strings.Contains(got.Error, "has ended") {
			t.Errorf("after the other has left: %+v", got)
		}
	})
}

func TestALingeringJobHasFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := core.NewBuilder("short")
		b.Spout("nothing", func() core.Spout {
			return core.SpoutFunc(func(*core.SpoutCollector) error { return io.EOF })
		})
		job := clustertest.New(t, 1).Start("a", lo.Must(b.Build()), core.Config{})
		job.WaitFinished()
		if got := topologyOf(ui.New(job, ui.Options{})); got.State != "finished" || len(got.Workers) != 1 {
			t.Errorf("%+v", got)
		}
	})
}

func TestTheEndOfAnEpochIsNoFailure(t *testing.T) {
	job := tenNumbers(t, core.ErrIdle)
	job.Abort(provider.ErrEpochEnded)
	<-job.Done()
	if got := topologyOf(ui.New(job, ui.Options{})); got.State != "waiting" || got.Error != provider.ErrEpochEnded.Error() {
		t.Errorf("%+v", got)
	}
}
