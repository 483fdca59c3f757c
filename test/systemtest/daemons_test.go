//go:build linux

package systemtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/test/devtest"
)

func TestDaemonsAndEtcdMembersAreKilled(t *testing.T) {
	if !haveServers() {
		t.Skip("needs GALE_TEST_ETCD and GALE_TEST_WEED")
	}
	takeTurn(t)
	r := newRig(t, options{installed: true})
	daemons, standby := r.daemons(), r.daemon("nimbus", "n2")
	leads := func(nimbus *devtest.Process) {
		r.equal("the leading Nimbus", lo.Must(r.Cluster(r.patience())).Nimbuses[0].PID, nimbus.PID)
	}
	input := r.files("input").flow()
	j := r.job("job", input, input.output...)
	before := j.submit(2)
	undisturbed := func() {
		t.Helper()
		j.goesOn()
		now := j.active(len(before.Workers))
		r.equal("the workers and their restarts", []any{pids(now), now.Restarts}, []any{pids(before), before.Restarts})
	}

	r.step("kill the leading Nimbus")
	leads(daemons[0])
	daemons[0].End(syscall.SIGKILL)
	undisturbed()
	grown := j.rebalance(3)
	leads(standby)
	r.equal("the first workers stay", lo.Every(pids(grown), pids(before)), true)
	before = grown

	r.step("kill a supervisor")
	daemons[1].End(syscall.SIGKILL)
	undisturbed()
	r.daemon("supervisor", "s1")
	undisturbed()
	r.equal("the epoch", j.active(3).Epoch, before.Epoch)
	r.step("destroy a worker that it has adopted")
	adopted, _ := lo.Find(before.Workers, func(w client.Worker) bool { return w.Supervisor == "s1" })
	r.destroy(adopted)
	before = j.active(3)
	r.equal("restarts", before.Restarts, 1)

	for _, leader := range []bool{false, true} {
		r.step("kill a member of etcd, its leader: %v", leader)
		current := r.etcdLeader()
		victim, _ := lo.Find(r.members, func(m *member) bool { return m == current == leader })
		victim.End(syscall.SIGKILL)
		undisturbed()
		r.must(r.Deactivate(r.patience(), j.name))
		r.must(r.Activate(r.patience(), j.name))
		r.revive(victim)
		undisturbed()
	}
	j.exact()
}

func TestOutagesStallAndHeal(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{installed: haveServers()})
	daemons := r.daemons()
	input := r.files("input").flow()
	j := r.job("job", input, append(input.output, "-urls", r.folder("urls"))...)
	before := j.submit(2)

	// With etcd away, only a worker itself can be asked.
	own := func(pid int) (s status) {
		answer, err := http.Get(string(lo.Must(os.ReadFile(r.in("urls", fmt.Sprint(pid))))) + "/api/job")
		r.must(err)
		defer answer.Body.Close()
		r.must(json.NewDecoder(answer.Body).Decode(&s))
		return s
	}
	stalls := func(cause string, lasting time.Duration) {
		t.Helper()
		for _, pid := range pids(before) {
			r.until(func() error {
				s := own(pid)
				return lo.Validate(s.State != "running" && strings.Contains(s.Error, cause), "process %d should blame %s, and has %+v", pid, cause, s)
			})
		}
		stalled := own(before.Workers[0].PID)
		r.step("%s: %s", stalled.State, stalled.Error)
		r.throughout(lasting, func() error {
			s := own(before.Workers[0].PID)
			return lo.Validate(s.Txid == stalled.Txid && strings.Contains(s.Error, cause), "in the outage, %+v has become %+v", stalled, s)
		})
	}
	heals := func() {
		t.Helper()
		j.goesOn()
		now := j.active(2)
		r.equal("the workers and their restarts", []any{pids(now), now.Restarts}, []any{pids(before), 0})
		r.equal("a daemon has ended", slices.ContainsFunc(daemons, (*devtest.Process).Ended), false)
	}
	all := func(signal syscall.Signal) {
		for _, m := range r.members {
			m.Signal(signal)
		}
	}
	heals()

	r.step("etcd is killed, for longer than it takes to give up on a supervisor or a silent worker")
	all(syscall.SIGKILL)
	stalls("etcd", 6*sessionTimeout)
	r.revive(r.members...)
	heals()

	r.step("etcd hangs")
	all(syscall.SIGSTOP)
	stalls("etcd", sessionTimeout)
	all(syscall.SIGCONT)
	heals()

	r.step("the blob store fails")
	mend := r.breakBlobs()
	stalls("blob store", sessionTimeout)
	r.await(j.name, "blame the blob store", func(t client.Topology) bool {
		return t.Status == client.Stalled && strings.Contains(t.Detail, "blob store")
	})
	mend()
	heals()

	if r.installed {
		r.step("the blob store hangs")
		server := r.s3Number("weed.pid")
		r.signal(server, syscall.SIGSTOP)
		stalls("blob store", sessionTimeout)
		r.signal(server, syscall.SIGCONT)
		heals()
	}

	// What was stored around the outages must also be enough to restore from.
	r.step("destroy all")
	r.destroy(j.active(2).Workers...)
	j.active(2)
	j.exact()
}
