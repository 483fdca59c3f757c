package drpc_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/drpc"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/test/clustertest"
)

// spread starts workers that each have a server of their own, as processes would.
func spread(t *testing.T, c *clustertest.Cluster, workers int, limits drpc.Limits, declare func(*drpc.Server) *core.Builder) []*drpc.Server {
	t.Helper()
	servers := lo.Times(workers, func(i int) *drpc.Server {
		server := drpc.NewServer(limits)
		c.Start(fmt.Sprint(i), lo.Must(declare(server).Build()), quiet)
		return server
	})
	synctest.Wait()
	return servers
}

func TestEveryWorkerAnswers(t *testing.T) {
	for _, workers := range []int{2, 3, 12} { // of twelve, two have no task
		synctest.Test(t, func(t *testing.T) {
			var calls sync.WaitGroup
			for i, server := range spread(t, clustertest.New(t, workers), workers, drpc.Limits{}, squareTopology) {
				for n := i; n < i+5; n++ {
					calls.Go(func() { expectResult(t, server, "square", fmt.Sprint(n), fmt.Sprint(n*n)) })
				}
			}
			calls.Wait()
		})
	}
}

// The spout, the bolt and the return bolt have a worker each, and the last has no task.
func TestErrorsKeepTheirIdentityBetweenWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clustertest.New(t, 4)
		servers := spread(t, c, 4, drpc.Limits{MaxArgs: 16, MaxCalls: 1, Timeout: time.Hour}, obeyTopology)
		for _, server := range servers {
			expectError(t, server, "obey", "none", drpc.ErrFailed, "no result")
			expectError(t, server, "obey", "twice", drpc.ErrFailed, "more than one")
			expectError(t, server, "obey", "NaN", drpc.ErrFailed, "JSON")
			expectError(t, server, "obey", "hold", drpc.ErrTimeout, "message timeout")
			expectError(t, server, "obey", "seventeen letters", drpc.ErrTooLarge, "16 bytes")
			expectResult(t, server, "obey", "", `""`)
		}

		var calls sync.WaitGroup
		calls.Go(func() { expectError(t, servers[3], "obey", "hold", drpc.ErrUnavailable, "epoch has ended") })
		synctest.Wait()
		for _, server := range servers {
			expectError(t, server, "obey", "second", drpc.ErrBusy, "the limit is 1")
		}
		c.Cut("1")
		calls.Wait()
	})
}

func TestCallsFollowTheEpochs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clustertest.New(t, 4)
		c.SetActive(false)
		servers := spread(t, c, 4, drpc.Limits{}, obeyTopology)
		for _, server := range servers {
			expectError(t, server, "obey", "inactive", drpc.ErrUnavailable, "")
		}
		c.SetActive(true)
		synctest.Wait()

		var calls sync.WaitGroup
		calls.Go(func() { expectResult(t, servers[3], "obey", "slow", `"slow"`) })
		synctest.Wait()
		c.Resize(2)
		calls.Wait()
		<-time.After(time.Second)
		expectResult(t, servers[1], "obey", "again", `"again"`)
		expectError(t, servers[3], "obey", "spare", drpc.ErrUnavailable, "")
	})
}

func TestWithoutAckersOnACluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clustertest.New(t, 3)
		c.SetSettings(provider.Settings{Ackers: core.NoAckers})
		for _, server := range spread(t, c, 3, drpc.Limits{}, obeyTopology) {
			expectError(t, server, "obey", "hold", drpc.ErrTimeout, "after 30s")
			expectResult(t, server, "obey", "slow", `"slow"`)
		}
	})
}
