//go:build linux

package systemtest

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/core/cluster/client"
)

func TestSupervisedWorkersAreLostWithTheirDisks(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{})
	r.daemons()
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
	j.exact()
}

func TestReplicasAreLostWithTheirDisks(t *testing.T) {
	t.Parallel()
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

func TestAWorkerSuspendedPastItsLeaseIsFenced(t *testing.T) {
	t.Parallel()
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
