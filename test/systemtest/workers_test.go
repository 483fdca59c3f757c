//go:build linux

package systemtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/client"
)

func TestSupervisedWorkersAreLostWithTheirDisks(t *testing.T) {
	takeTurn(t)
	r := newRig(t, options{})
	r.config.Nimbus.SupervisorTimeout = sessionTimeout
	daemons := r.daemons()
	input := r.topic().flow()
	j := r.job("job", input, input.output...)
	before := j.submit(3)
	replaced := func(lost ...client.Worker) {
		t.Helper()
		after := j.active(3)
		for _, w := range before.Workers {
			gone := slices.ContainsFunc(lost, func(l client.Worker) bool { return l.PID == w.PID })
			r.equal(fmt.Sprint("process ", w.PID, " is still a worker"), slices.Contains(pids(after), w.PID), !gone)
		}
		j.goesOn()
		before = after
	}
	j.goesOn()

	r.step("destroy a follower")
	r.destroy(before.Workers[1])
	replaced(before.Workers[1])
	r.step("destroy the leader")
	r.destroy(before.Workers[0])
	replaced(before.Workers[0])
	// The commit is in etcd and no store has it; then the sink's transaction is open.
	for _, step := range []string{"replica/appended", "sink/before-commit"} {
		replaced(j.destroyAt(step))
	}
	r.step("destroy all")
	r.destroy(before.Workers...)
	replaced(before.Workers...)

	r.step("lose a whole machine")
	daemons[2].End(syscall.SIGKILL)
	lost := lo.Filter(before.Workers, func(w client.Worker, _ int) bool { return w.Supervisor == "s2" })
	r.destroy(lost...)
	replaced(lost...)
	r.step("check")
	j.exact()
}

func TestReplicasAreLostWithTheirDisks(t *testing.T) {
	takeTurn(t)
	r := newRig(t, options{plain: true})
	input := r.topic().flow()
	j := r.job("job", input, input.output...)
	for _, machine := range []string{"a", "b", "c"} {
		j.replica(machine)
	}
	for i, place := range []int{1, 0} {
		lost := j.active(3).Workers[place]
		j.goesOn()
		r.step("destroy worker %d, and replace it", place)
		r.destroy(lost)
		j.replica(fmt.Sprint("new", i))
	}
	for i, place := range []int{1, 0} {
		lost := j.active(3 - i).Workers[place]
		j.goesOn()
		r.step("destroy worker %d for good", place)
		r.destroy(lost)
	}
	j.active(1)
	j.goesOn()
	j.exact()
}

// Whoever kills a worker and then deletes its folder may find that the next is already running on it.
func TestADiskIsDeletedUnderARunningWorker(t *testing.T) {
	takeTurn(t)
	r := newRig(t, options{plain: true})
	input := r.topic().flow()
	j := r.job("job", input, append(input.output, "-memory", "4096", "-snapshot-every", "4")...)
	j.replica("a")
	j.active(1)
	j.replica("b")
	all := pids(j.active(2))
	lose := func(w client.Worker) {
		r.step("delete the disk of process %d", w.PID)
		r.until(func() error { return os.RemoveAll(w.Dir) })
	}
	for _, place := range []int{1, 0} {
		j.goesOn()
		w := j.active(2).Workers[place]
		lose(w)
		r.until(func() error {
			return lo.Validate(len(lo.Must(filepath.Glob(filepath.Join(w.Dir, "shards-*", "GALE")))) > 0, "process %d has not made its store again", w.PID)
		})
		j.goesOn()
		r.equal("the workers", pids(j.active(2)), all)
	}

	// A worker that cannot restore leaves, for its scheduler to start again, and takes no other with it.
	trap := j.trap("state/restore-move")
	j.replica("c")
	w, release := trap.caught()
	third := r.await(j.name, "have a third worker", func(t client.Topology) bool { return len(t.Workers) == 3 })
	lose(w)
	release()
	r.equal("the exit code", j.replicas[w.PID].Wait(), 1)
	r.equal("the workers", pids(j.active(2)), lo.Without(pids(third), w.PID))
	j.goesOn()
	j.exact()
}

func TestAWorkerSuspendedPastItsLeaseIsFenced(t *testing.T) {
	takeTurn(t)
	r := newRig(t, options{plain: true})
	input := r.topic().flow()
	j := r.job("job", input, input.output...)
	for _, machine := range []string{"a", "b", "c"} {
		j.replica(machine)
	}
	all := pids(j.active(3))
	follower := func() client.Worker {
		w := j.active(3).Workers[2]
		r.signal(w.PID, syscall.SIGSTOP)
		return w
	}
	// The leaders wake with a commit, and then a delivery, that others have made in their place.
	aboutToCommit := func() client.Worker { return j.suspendAt("replica/uploaded") }
	aboutToDeliver := func() client.Worker { return j.suspendAt("sink/before-commit") }
	for _, suspend := range []func() client.Worker{follower, aboutToCommit, aboutToDeliver} {
		j.goesOn()
		zombie := j.replicas[suspend().PID]
		said := len(zombie.Output())
		r.equal("the others go on with the suspended worker", slices.Contains(pids(j.active(2)), zombie.PID), false)
		j.goesOn()
		r.step("resume process %d", zombie.PID)
		zombie.Signal(syscall.SIGCONT)
		r.equal("the workers", pids(j.active(3)), all)
		r.equal("it says that it lost its place", strings.Contains(zombie.Output()[said:], "lost its place"), true)
	}
	j.goesOn()
	j.exact()
}
