//go:build unix

package devtest

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// A Cluster is one "gale dev", which is its Process.
type Cluster struct {
	*Process
	// Gale is the program, Dir the cluster's folder, and Config the file for clients.
	Gale, Dir, Config string

	t     testing.TB
	flags []string
}

// Start runs "gale dev" with further flags until the test ends, and waits until it is ready.
func Start(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "cluster")
	c := &Cluster{Gale: Build(t, "cmd/gale"), Dir: dir, Config: filepath.Join(dir, "client.yaml"), t: t, flags: flags}
	c.Restart()
	return c
}

// Restart runs "gale dev" again on the same folder, once the test has ended it.
func (c *Cluster) Restart() {
	c.t.Helper()
	c.Process = Spawn(c.t, nil, c.Gale, append([]string{"dev", "--dir", c.Dir}, c.flags...)...)
	c.AwaitOutput("export GALE_CONFIG=")
}

// Env is what a client of the cluster has in its environment.
func (c *Cluster) Env() []string { return []string{"GALE_CONFIG=" + c.Config} }

// Run runs a gale command on the cluster.
func (c *Cluster) Run(args ...string) Result {
	c.t.Helper()
	return Run(c.t, c.Env(), c.Gale, args...)
}

// Must is Run for a command that has to succeed.
func (c *Cluster) Must(args ...string) Result {
	c.t.Helper()
	result := c.Run(args...)
	if result.Code != 0 {
		c.t.Fatalf("gale %q: exit %d\n%s", args, result.Code, result.Stderr)
	}
	return result
}

// A Topology is a line of "gale list".
type Topology struct {
	Name, Status, Detail string
	Epoch                uint64
	Restarts             int
	Workers              []Worker
}

// A Worker is one of a topology's processes.
type Worker struct {
	PID                         int
	Host, Dir, Slot, Supervisor string
	Leader                      bool
}

// PIDs returns those of the workers, the leader's first.
func (t Topology) PIDs() []int {
	return lo.Map(t.Workers, func(w Worker, _ int) int { return w.PID })
}

// A Daemon is a line of "gale list --daemons".
type Daemon struct {
	Kind, ID, Dashboard string
	PID                 int
	Leader              bool
}

// Topology returns the zero value if the cluster has none of that name.
func (c *Cluster) Topology(name string) Topology {
	c.t.Helper()
	found, _ := lo.Find(Lines[Topology](c.t, c.Must("list", "--json", "--all").Stdout), func(t Topology) bool { return t.Name == name })
	return found
}

// Daemons returns the Nimbuses, and then the supervisors.
func (c *Cluster) Daemons() []Daemon {
	c.t.Helper()
	return Lines[Daemon](c.t, c.Must("list", "--daemons").Stdout)
}

// Await waits until a topology has a status and so many workers, all of them alive.
func (c *Cluster) Await(name, status string, workers int) (found Topology) {
	c.t.Helper()
	defer c.logsOnFailure(name)()
	Eventually(c.t, func() error {
		found = c.Topology(name)
		if found.Status != status || len(found.Workers) != workers || !lo.EveryBy(found.PIDs(), Alive) {
			return fmt.Errorf("want %s to be %s with %d workers, and have %+v", name, status, workers, found)
		}
		return nil
	})
	return found
}

// AwaitRows queries a table until check, which is given its JSON Lines, has no complaint.
func (c *Cluster) AwaitRows(name, table string, check func(rows string) error) {
	c.t.Helper()
	defer c.logsOnFailure(name)()
	Eventually(c.t, func() error {
		result := c.Run("query", name, table)
		if result.Code != 0 {
			return fmt.Errorf("query %s %s: exit %d\n%s", name, table, result.Code, result.Stderr)
		}
		return check(result.Stdout)
	})
}

// logsOnFailure returns a function that shows a topology's logs if the test has failed in between.
func (c *Cluster) logsOnFailure(name string) func() {
	before := c.t.Failed()
	return func() {
		if c.t.Failed() && !before {
			c.t.Logf("the logs of %s:\n%s", name, c.Run("logs", name, "--tail", "30").Stdout)
		}
	}
}

// Lines decodes JSON Lines.
func Lines[T any](t testing.TB, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		values = append(values, value)
	}
	return values
}
