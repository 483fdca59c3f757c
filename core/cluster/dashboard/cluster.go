package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/internal/page"
)

// clusterTimeout is less than the page waits, so that it can tell an outage of etcd from one of this server.
const clusterTimeout = 4 * time.Second

// A clusterReport is the answer of api/cluster.
type clusterReport struct {
	// Time is what the daemons' starts are compared with, since a viewer's clock may be wrong.
	Time time.Time `json:"time"`
	client.Cluster
	Topologies []topologyReport `json:"topologies"`
}

// A topologyReport has no arguments or settings, which may hold passwords.
type topologyReport struct {
	Name     string          `json:"name"`
	Status   client.Status   `json:"status"`
	Detail   string          `json:"detail"`
	Workers  []client.Worker `json:"workers"`
	Wanted   int             `json:"wanted_workers"`
	Epoch    uint64          `json:"epoch"`
	Restarts int             `json:"restarts"`
	Uptime   int64           `json:"uptime_seconds"`
	Managed  bool            `json:"managed"`
}

func (s server) cluster(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), clusterTimeout)
	defer cancel()
	report := clusterReport{Time: time.Now()}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		report.Cluster, err = s.source.Cluster(ctx)
		return err
	})
	reads.Go(func() error {
		topologies, err := s.source.List(ctx)
		report.Topologies = lo.Map(topologies, func(t client.Topology, _ int) topologyReport {
			return topologyReport{t.Name, t.Status, t.Detail, t.Workers, t.Wanted, t.Epoch, t.Restarts, t.Uptime, t.Managed}
		})
		return err
	})
	if err := reads.Wait(); err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("the cluster's etcd has not answered in %v", clusterTimeout)
		}
		page.ServeError(w, http.StatusBadGateway, err)
		return
	}
	page.ServeJSON(w, http.StatusOK, report)
}
