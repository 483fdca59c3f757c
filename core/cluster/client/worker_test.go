//go:build linux || darwin

package client_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/supervisor"
)

func TestWorkersAreRestarted(t *testing.T) {
	r := newRig(t)
	r.nimbus()
	own := r.supervisor()
	fuse := filepath.Join(t.TempDir(), "fuse")
	before := r.submit("words", 2, "-crash-if", fuse)

	following, stop := context.WithCancel(r.ctx)
	log, sink := io.Pipe()
	go func() {
		sink.CloseWithError(r.Logs(following, "words", client.LogOptions{Follow: true, Worker: fmt.Sprint(before.Workers[0].PID)}, sink))
	}()
	lines := bufio.NewScanner(log)
	follow := func(want string) {
		for lines.Scan() && lines.Text() != want {
		}
		r.equal("the log, followed", lines.Text(), want)
	}
	leader := before.Workers[0]
	follow(fmt.Sprint("began ", leader.PID))

	r.must(syscall.Kill(leader.PID, syscall.SIGKILL))
	r.must(os.RemoveAll(filepath.Join(own.config.Dir, "supervisor", "binaries")))
	_ = os.RemoveAll(leader.Dir) // it may be made again meanwhile
	after := r.replaced(before, leader.PID)
	restarted, _ := lo.Find(after.Workers, func(w client.Worker) bool { return w.Slot == leader.Slot })
	r.equal("the slot's folder", restarted.Dir, leader.Dir)
	r.equal("the other worker stays", lo.Contains(pids(after), before.Workers[1].PID), true)
	follow(fmt.Sprint("began ", restarted.PID))
	stop()
	_, err := io.Copy(io.Discard, log)
	r.must(err)
	r.until("words", "counts the restart", func(t client.Topology) bool { return t.Restarts == 1 })

	r.write(fuse, nil)
	r.fails(r.trySubmit("words", 1, "-crash-if", fuse), nil, "was accepted, but it does not run", "exit status 2: panic: the fuse has blown")
	crashing := r.topology("words")
	r.equal("status", []any{crashing.Status, crashing.Workers}, []any{client.Retrying, []client.Worker{}})
	r.equal("a crashed worker's log", strings.Contains(r.logs("words", client.LogOptions{}), "goroutine 1"), true)
	r.fails(r.Logs(r.ctx, "words", client.LogOptions{Worker: "../../id"}, io.Discard), client.ErrNotFound, leader.Slot)
	r.must(os.Remove(fuse))
	r.until("words", "has recovered", func(t client.Topology) bool { return t.Status == client.Active })
}

func TestFinishedWorkersStayDown(t *testing.T) {
	r := newRig(t)
	r.nimbus()
	own := r.supervisor()
	r.submit("words", 2, "-limit", "10")
	ended := r.until("words", "has ended", func(t client.Topology) bool {
		return len(t.Workers) == 0 && strings.Count(r.logs("words", client.LogOptions{}), "exit status 0") == 2
	})
	r.fails(r.Rebalance(r.ctx, "words", 1, nil), client.ErrRefused, "has finished")
	own.stop()
	own.start()
	r.eventually("the supervisor is back", func() bool { return len(r.cluster().Supervisors) == 1 })
	// A supervisor registers only after it has started what it means to.
	now := r.topology("words")
	r.equal("status, epoch and restarts", []any{now.Status, now.Epoch, now.Restarts}, []any{client.Finished, ended.Epoch, 0})
}

func TestOnlyAFinishedTopologyWithStateGetsWorkersAgain(t *testing.T) {
	r := newRig(t)
	r.nimbus()
	own := r.supervisor()
	r.submit("words", 1, "-limit", "3", "-linger")
	r.submit("sales", 1, "-key", "shop", "-limit", "1")
	for _, name := range []string{"words", "sales"} {
		finished := r.until(name, "has finished", func(t client.Topology) bool { return t.Status == client.Finished })
		r.must(syscall.Kill(finished.Workers[0].PID, syscall.SIGKILL))
	}
	r.equal("txid", r.rows("sales")[:2], "2:")
	r.until("words", "has lost its worker", func(t client.Topology) bool { return len(t.Workers) == 0 })
	own.stop()
	own.start()
	r.eventually("the supervisor is back", func() bool { return len(r.cluster().Supervisors) == 1 })
	words := r.topology("words")
	r.equal("status, epoch and restarts", []any{words.Status, words.Epoch, words.Restarts}, []any{client.Finished, uint64(1), 0})
}

func TestWorkersThatHangAreReplaced(t *testing.T) {
	r := newRig(t, func(c *cluster.Config) {
		c.Etcd.SessionTimeout, c.Supervisor.WorkerStartTimeout, c.Supervisor.StopTimeout = 4*time.Second, 6*time.Second, 2*time.Second
	})
	r.nimbus()
	r.supervisor()
	fuse := r.write(filepath.Join(t.TempDir(), "fuse"), nil)
	submitted := make(chan error, 1)
	go func() { submitted <- r.trySubmit("words", 1, "-stall-if", fuse, "-stubborn") }()
	r.eventually("it is listed", func() bool { return len(lo.Must(r.List(r.ctx))) == 1 })
	r.equal("status", r.topology("words").Status, client.Starting)
	r.eventually("it has begun", func() bool { return strings.Contains(r.logs("words", client.LogOptions{}), "began") })
	r.until("words", "was killed for not registering", func(t client.Topology) bool {
		return t.Status == client.Retrying && strings.Contains(t.Detail, "did not register within 6s")
	})
	r.must(os.Remove(fuse))
	before := r.until("words", "runs", func(t client.Topology) bool { return t.Status == client.Active })
	if err := <-submitted; err != nil { // it gives up at a second restart
		r.fails(err, nil, "did not register")
	}

	r.must(syscall.Kill(before.Workers[0].PID, syscall.SIGSTOP))
	after := r.replaced(before, before.Workers[0].PID)
	r.equal("the suspended worker is alive", alive(before.Workers[0].PID), false)

	r.must(r.Kill(r.ctx, "words", false))
	r.equal("the stubborn worker is alive", alive(after.Workers[0].PID), false)
}

func TestAnOutageOfEtcdRestartsNoWorker(t *testing.T) {
	r := newRig(t, func(c *cluster.Config) {
		c.Etcd.SessionTimeout, c.Supervisor.WorkerStartTimeout, c.Nimbus.SupervisorTimeout = 4*time.Second, 8*time.Second, 4*time.Second
	})
	r.nimbus()
	r.supervisor()
	r.supervisor()
	before := r.submit("words", 2)
	r.etcd.Stop(0)
	outage, cancel := context.WithTimeout(r.ctx, 10*time.Second) // longer than all those limits
	defer cancel()
	_, err := r.List(outage)
	r.fails(err, context.DeadlineExceeded)
	r.etcd.Restart()
	after := r.until("words", "runs again", func(t client.Topology) bool {
		return t.Status == client.Active && t.Detail == "" && t.Epoch > before.Epoch
	})
	r.equal("workers", lo.Keyify(pids(after)), lo.Keyify(pids(before)))
	r.must(r.Kill(r.ctx, "words", true))
}

func TestWorkersOutliveTheirSupervisor(t *testing.T) {
	const logSize = 8 << 10
	r := newRig(t, func(c *cluster.Config) {
		c.Etcd.SessionTimeout, c.Nimbus.SupervisorTimeout, c.Supervisor.LogSize = 6*time.Second, time.Second, logSize
	})
	r.nimbus()
	first := r.supervisor()
	before := r.submit("words", 1, "-say", strings.Repeat("loud", 500))
	worker := before.Workers[0]
	first.stop()
	second := r.supervisor()
	r.fails(r.Logs(r.ctx, "words", client.LogOptions{}, io.Discard), nil, "supervisor "+worker.Supervisor+" is down")

	// By its 400th tuple it has run for longer than both timeouts, and written a hundred times its log's size.
	logs := lo.Must(filepath.Glob(filepath.Join(first.config.Dir, "supervisor", "workers", "*")))[0]
	r.eventually("the worker has gone on", func() bool {
		text, _ := os.ReadFile(filepath.Join(logs, "worker.log")) // it may be being replaced
		_, last, _ := strings.Cut(string(text), "loud ")
		var n int
		_, _ = fmt.Sscan(last, &n) // there may be no line
		return n >= 400
	})
	for _, path := range filesIn(logs) {
		if info, err := os.Stat(path); err == nil && info.Size() > logSize {
			t.Errorf("%s has %d bytes", path, info.Size())
		}
	}
	r.equal("workers with no supervisor", pids(r.topology("words")), pids(before))

	first.start()
	r.eventually("the supervisor is back", func() bool { return len(r.cluster().Supervisors) == 2 })
	adopted := r.topology("words")
	r.equal("adopted", []any{pids(adopted), adopted.Epoch, adopted.Restarts}, []any{pids(before), before.Epoch, 0})
	r.must(syscall.Kill(worker.PID, syscall.SIGKILL))
	again := r.replaced(before, worker.PID)
	r.equal("the slot", again.Workers[0].Slot, worker.Slot)

	first.stop()
	r.must(supervisor.StopWorkers(r.ctx, first.config))
	r.equal("alive after StopWorkers", alive(again.Workers[0].PID), false)
	moved := r.replaced(again, again.Workers[0].PID)
	r.equal("moved", strings.HasPrefix(moved.Workers[0].Dir, second.config.Dir), true)
}

func TestADamagedBinaryIsNotRun(t *testing.T) {
	// The damage is reported only once the killed worker's lease has run out.
	r := newRig(t, func(c *cluster.Config) { c.Etcd.SessionTimeout = 6 * time.Second })
	r.nimbus()
	own := r.supervisor()
	before := r.submit("words", 1)
	own.stop()
	r.must(supervisor.StopWorkers(r.ctx, own.config))
	for _, path := range append(filesIn(r.config.Blobs), filesIn(own.config.Dir, "supervisor", "binaries")...) {
		r.must(os.Truncate(path, 1<<20))
	}
	own.start()
	r.until("words", "names the damage", func(t client.Topology) bool {
		return t.Status == client.Retrying && strings.Contains(t.Detail, before.Binary[:12]+": it is damaged in the blob store")
	})
	r.equal("status once submitted again", r.submit("words", 0).Status, client.Active)
}

func TestTwoSupervisorsCannotShareAnID(t *testing.T) {
	r := newRig(t, func(c *cluster.Config) { c.Etcd.SessionTimeout, c.Supervisor.ID = 3*time.Second, "rack-1" })
	r.supervisor()
	r.fails(supervisor.Run(r.ctx, r.config), nil, "also has the id rack-1")
}
