//go:build linux || darwin

package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/test/devtest"
)

func settingsOf(c *devtest.Cluster) cluster.Config { return lo.Must(cluster.LoadConfig(c.Config)) }

func daemonPIDs(c *devtest.Cluster) []int {
	return lo.Map(c.Daemons(), func(d devtest.Daemon, _ int) int { return d.PID })
}

func TestDevOutlivesItsDaemonsAndResumes(t *testing.T) {
	c, input := startDev(t), newFeed(t)
	c.Must(submit(c, "edits", input.aggregate("--follow"))...)
	c.AwaitRows("edits", "aggregate", input.counted)
	workers, daemons, settings := c.Await("edits", "active", 2).PIDs(), daemonPIDs(c), settingsOf(c)
	equal(t, len(daemons), 3)
	for _, pid := range daemons {
		contains(t, c.Output(), fmt.Sprintf("pid=%d\n", pid))
		lo.Must0(syscall.Kill(pid, syscall.SIGKILL))
	}
	devtest.Eventually(t, func() error {
		daemons = daemonPIDs(c)
		return lo.Validate(len(daemons) == 3 && lo.EveryBy(daemons, devtest.Alive), "the daemons are %v", daemons)
	})
	equal(t, c.Await("edits", "active", 2).PIDs(), workers)

	equal(t, c.End(syscall.SIGTERM), 0)
	equal(t, lo.SomeBy(slices.Concat(workers, daemons), devtest.Alive), false)
	fails(t, c.Run("list"), "only while its cluster runs")
	input.grow()
	c.Restart()
	equal(t, settingsOf(c).Etcd.Endpoints, settings.Etcd.Endpoints)
	c.AwaitRows("edits", "aggregate", input.counted)
	equal(t, strings.Count(c.Must("logs", "edits").Stdout, "exit status 0"), 2)

	// One supervisor dies with the run, and so leaves its worker to the next.
	workers, daemons = c.Await("edits", "active", 2).PIDs(), daemonPIDs(c)
	lo.Must0(syscall.Kill(daemons[1], syscall.SIGSTOP))
	c.End(syscall.SIGKILL)
	lo.Must0(syscall.Kill(daemons[1], syscall.SIGKILL))
	devtest.Eventually(t, func() error {
		left := lo.Filter(slices.Concat(workers, daemons), func(pid, _ int) bool { return devtest.Alive(pid) })
		return lo.Validate(len(left) == 1 && slices.Contains(workers, left[0]), "%v are left of %v and %v", left, workers, daemons)
	})
	taken := lo.Must(net.Listen("tcp", strings.TrimPrefix(settings.Etcd.Endpoints[0], "https://")))
	defer taken.Close()
	input.grow()
	c.Restart()
	equal(t, lo.SomeBy(workers, devtest.Alive), false)
	c.AwaitRows("edits", "aggregate", input.counted)
}

func TestARestartOfDevIsNoFailureAndEndsNoQueries(t *testing.T) {
	c, input := startDev(t), newFeed(t)
	c.Must(submit(c, "bounded", input.aggregate())...)
	c.Must(submit(c, "following", input.aggregate("--follow"))...)
	c.Await("bounded", "finished", 2)
	equal(t, c.End(syscall.SIGTERM), 0)
	c.Restart()
	for _, name := range []string{"bounded", "following"} {
		c.AwaitRows(name, "aggregate", input.counted)
	}
	equal(t, strings.Contains(c.Output(), "has failed"), false)
	equal(t, strings.Contains(c.Must("list").Stdout, `"restarts":1`), false)
}

func TestDevAdmitsOnlyItsOwner(t *testing.T) {
	c := startDev(t, "--supervisors", "1")
	equal(t, lo.Must(os.Stat(c.Dir)).Mode().Perm(), 0o700)
	fails(t, c.Run("dev", "--dir", c.Dir), "another cluster is running")

	status := func(url, token string, security *tls.Config) int {
		request := lo.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		request.SetBasicAuth("", token)
		answer, err := (&http.Transport{TLSClientConfig: security, DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return 0
		}
		defer answer.Body.Close()
		return answer.StatusCode
	}
	dashboard, token := c.Daemons()[0].Dashboard, strings.TrimSpace(string(lo.Must(os.ReadFile(filepath.Join(c.Dir, "dashboard-token")))))
	contains(t, c.Output(), dashboard)
	equal(t, strings.Contains(c.Output(), token), false)
	equal(t, []int{status(dashboard, token, nil), status(dashboard, "", nil)}, []int{http.StatusOK, http.StatusUnauthorized})

	var ports map[string]int
	lo.Must0(json.Unmarshal(lo.Must(os.ReadFile(filepath.Join(c.Dir, "ports.json"))), &ports))
	owner := lo.Must(settingsOf(c).ClientTLS())
	anonymous := owner.Clone()
	anonymous.Certificates = nil
	for _, port := range []int{ports["etcd"], ports["etcd_peer"]} {
		url := fmt.Sprintf("://127.0.0.1:%d/version", port)
		equal(t, []int{status("https"+url, "", owner), status("https"+url, "", anonymous), status("http"+url, "", nil)}, []int{http.StatusOK, 0, 0})
	}
}
