package durability

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/test/clustertest"
	"github.com/galestream/gale/trident"
)

// writeOperators returns the specimens of everyOperator that this release writes:
//
//	closed/state/…           a folder whose job was closed
//	killed/state/…           one whose process got SIGKILL just before a commit, with that batch's deltas
//	backup/state/file        a backup of the first
//	cluster/state/…          the log and blobs of two workers that were closed
//	crashed-cluster/state/…  those of two that had uploaded a batch's deltas, and not yet logged it
//
// Beside each state is outputs/…, with what its sinks had taken. In the first round memory is
// so short that tables are folded into pages, and a cluster writes a snapshot. The second is
// left in deltas, and the sinks are down, so its rows wait in the outboxes.
func writeOperators(t *testing.T) files {
	f := files{}
	closed := t.TempDir()
	closeAll(t, writeFolder(t, closed).jobs)
	f.put("closed", readFiles(t, os.DirFS(closed)))

	var backup bytes.Buffer
	stored, err := trident.Inspect(stateFolder(closed))
	must(t, err)
	must(t, errors.Join(stored.Backup(t.Context(), &backup), stored.Close()))
	f["backup/state/file"] = backup.Bytes()
	f.put("backup/outputs", f.under("closed/outputs"))

	f.put("killed", writeKilledFolder(t))
	f.put("cluster", writeCluster(t, false))
	f.put("crashed-cluster", writeCluster(t, true))
	return f
}

func stateFolder(dir string) string { return filepath.Join(dir, "state") }

func outputsFolder(dir string) string { return filepath.Join(dir, "outputs") }

// A crew is the one job of a folder, or a cluster's workers with the leader first.
type crew struct {
	world *world
	jobs  []*trident.Job
}

func startCrew(t *testing.T, w *world, configs []trident.Config, tune func(*trident.Config)) crew {
	c := crew{world: w}
	for _, config := range configs {
		config.Clock = w
		tune(&config)
		job, err := everyOperator(w).Start(context.Background(), config)
		must(t, err)
		t.Cleanup(func() {
			job.Abort()
			_ = job.Close() // It says that it was aborted, if a failed test has left it running.
		})
		c.jobs = append(c.jobs, job)
	}
	return c
}

// closeAll closes workers together, since each may wait for the others.
func closeAll(t *testing.T, jobs []*trident.Job) {
	var group errgroup.Group
	for _, job := range jobs {
		group.Go(job.Close)
	}
	must(t, group.Wait())
}

func writeFirstRound(t *testing.T, dir string, configs []trident.Config) crew {
	c := startCrew(t, newWorld(t, 1, outputsFolder(dir)), configs, func(config *trident.Config) {
		config.Parallelism = 3
		config.BatchRows = 1000
		config.Memory = 1
	})
	awaitRecords(t, c.jobs[0], recordsUpTo(1))
	must(t, c.jobs[0].Sync(t.Context()))
	return c
}

func writeSecondRound(t *testing.T, dir string, configs []trident.Config) crew {
	w := newWorld(t, specimenRounds, outputsFolder(dir))
	w.outage = true
	c := startCrew(t, w, configs, func(config *trident.Config) {
		config.Parallelism = 3
		config.BatchRows = 400
	})
	leader := c.jobs[0]
	awaitRecords(t, leader, recordsUpTo(specimenRounds))
	hasFailed := func(sink trident.SinkStatus) bool { return sink.Batches == 0 || sink.Err != nil }
	await(t, leader, func() bool { return lo.EveryBy(leader.Sinks(), hasFailed) })
	return c
}

// writeFolder returns the job of the second round, still running.
func writeFolder(t *testing.T, dir string) crew {
	configs := []trident.Config{{Dir: stateFolder(dir)}}
	closeAll(t, writeFirstRound(t, dir, configs).jobs)
	return writeSecondRound(t, dir, configs)
}

// doomedOrders make the batch that a crash cuts short. They are of one partition, so the
// batch has the first of them, whose document makes a delta that is a file.
func doomedOrders() []order {
	orders := ordersIn(specimenRounds)
	return lo.Filter(orders, func(o order, _ int) bool { return o.partition == orders[0].partition })
}

const victimVariable = "GALE_DURABILITY_VICTIM"

// killNote is what the victim prints last, which tells its death from a failure.
const killNote = "killing myself before a commit"

func writeKilledFolder(t *testing.T) files {
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), lo.Must(os.Executable()), "-test.run=^TestVictim$")
	cmd.Env = append(os.Environ(), victimVariable+"="+dir)
	printed, err := cmd.CombinedOutput()
	if err == nil || !bytes.HasSuffix(printed, []byte(killNote)) {
		t.Fatalf("the victim ended with %v:\n%s", err, printed)
	}
	return readFiles(t, os.DirFS(dir))
}

// TestVictim is the process that writeKilledFolder starts.
func TestVictim(t *testing.T) {
	dir := os.Getenv(victimVariable)
	if dir == "" {
		t.Skip("it runs only as another test's child")
	}
	c := writeFolder(t, dir)
	failpoint.Set(func(step string) error {
		if step != "commit/before" {
			return nil
		}
		lo.Must(os.Stdout.WriteString(killNote))
		lo.Must0(lo.Must(os.FindProcess(os.Getpid())).Kill())
		select {}
	})
	c.world.logs.addOrders(doomedOrders())
	await(t, c.jobs[0], func() bool { return c.jobs[0].Stats().Records > recordsUpTo(specimenRounds) })
	t.Fatal("a batch has committed without passing the failpoint")
}

func writeCluster(t *testing.T, crash bool) files {
	dir := t.TempDir()
	cluster := clustertest.New(t, 2)
	configs := workersOf(cluster, "a", "b")
	usualCost := limits.MinCheckpointCost
	defer func() { limits.MinCheckpointCost = usualCost }()

	limits.MinCheckpointCost = 1
	c := writeFirstRound(t, dir, configs)
	await(t, c.jobs[0], func() bool {
		checkpoint, _, err := cluster.Storage().Log.Read(t.Context())
		must(t, err)
		return checkpoint.Number > 0
	})
	closeAll(t, c.jobs)

	limits.MinCheckpointCost = 1 << 30
	c = writeSecondRound(t, dir, configs)
	if crash {
		crashBeforeAppend(t, cluster, c)
	} else {
		closeAll(t, c.jobs)
	}
	f := readFiles(t, os.DirFS(dir))
	f.put("state", clusterFiles(t, cluster.Storage()))
	return f
}

// crashBeforeAppend aborts the workers in the next batch. From its append on, nothing reaches the storage.
func crashBeforeAppend(t *testing.T, cluster *clustertest.Cluster, c crew) {
	var crashed atomic.Bool
	cluster.Intercept(func(op, _ string, do func() error) error {
		if op == "append" {
			crashed.Store(true)
		}
		if crashed.Load() {
			return errOutage
		}
		return do()
	})
	c.world.logs.addOrders(doomedOrders())
	await(t, c.jobs[0], crashed.Load)
	for _, job := range c.jobs {
		job.Abort()
	}
	for _, job := range c.jobs {
		_ = job.Close() // It says that it was aborted.
	}
}
