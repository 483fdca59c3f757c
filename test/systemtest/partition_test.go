//go:build linux

package systemtest

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/test/devtest"
)

// A network is a bridge in the test's own namespace, which has etcd, and a namespace for each
// machine. No namespace has a name or a way out, and each goes with its last process.
type network struct{ *testing.T }

const hub = "10.0.0.1"

// newNetwork returns nil once it has run the whole test again, in a namespace of its own.
func newNetwork(t *testing.T) *network {
	if os.Getenv(roleVariable) != "isolated" {
		again := self("isolated", "-test.run=^"+t.Name()+"$", "-test.v")
		for _, pkg := range []string{jobPackage, etcdPackage} {
			again.Env = append(again.Env, programVariable(pkg)+"="+program(t, pkg))
		}
		again.Stdout, again.Stderr, again.SysProcAttr = t.Output(), t.Output(), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		if err := again.Run(); err != nil {
			t.Fatal(err)
		}
		return nil
	}
	if links := lo.Must(exec.Command("ip", "-oneline", "link", "show", "up").Output()); len(links) > 0 {
		t.Fatalf("this is no new namespace, as it has\n%s", links)
	}
	n := &network{t}
	n.ip(nil, "link set lo up", "link add hub type bridge", "address add "+hub+"/24 dev hub", "link set hub up")
	return n
}

func (n *network) ip(launcher []string, commands ...string) {
	n.Helper()
	for _, command := range commands {
		words := slices.Concat(launcher, []string{"ip"}, strings.Fields(command))
		if result := devtest.Run(n.T, nil, words[0], words[1:]...); result.Code != 0 {
			n.Fatalf("%q: %s", words, result.Stderr)
		}
	}
}

type machine struct {
	// port is its link's end on the bridge, and launcher begins a command that is to run on it.
	port, address string
	launcher      []string
}

func (n *network) machine(number int) machine {
	holder := self("holder")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	life := lo.Must(holder.StdinPipe())
	lo.Must0(holder.Start())
	n.Cleanup(func() { lo.Must0(life.Close()); lo.Must0(holder.Wait()) })
	pid := strconv.Itoa(holder.Process.Pid)
	m := machine{fmt.Sprint("port", number), fmt.Sprint("10.0.0.", 10+number), []string{"nsenter", "--net", "--target", pid}}
	n.ip(nil, "link add "+m.port+" type veth peer name eth0 netns "+pid, "link set "+m.port+" master hub up")
	n.ip(m.launcher, "link set lo up", "address add "+m.address+"/24 dev eth0", "link set eth0 up")
	return m
}

func TestAWorkerCutOffIsFenced(t *testing.T) {
	if os.Getenv("GALE_TEST_NETNS") == "" {
		t.Skip("needs GALE_TEST_NETNS")
	}
	t.Parallel()
	n := newNetwork(t)
	if n == nil {
		return
	}
	r := newRig(t, options{plain: true, host: hub})
	// A worker that is cut off still reaches the input, the blobs and the sink, so only fences stop it.
	input := r.files("input").flow()
	j := r.job("job", input, input.output...)
	machines := map[int]machine{}
	for i := range 3 {
		m := n.machine(i)
		machines[j.replica(m.port, m.launcher...).PID] = m
	}
	all := pids(j.active(3))

	// Packets are dropped without a word, and the worker's own link stays up.
	fromAll := func(m machine) (cut, heal string) {
		return "link set " + m.port + " nomaster", "link set " + m.port + " master hub"
	}
	fromEtcd := func(m machine) (cut, heal string) {
		return "route add blackhole " + m.address, "route delete blackhole " + m.address
	}
	for _, test := range []struct {
		place     int
		partition func(machine) (cut, heal string)
	}{{1, fromAll}, {0, fromAll}, {0, fromEtcd}} {
		j.goesOn()
		zombie := j.replicas[j.active(3).Workers[test.place].PID]
		said := len(zombie.Output())
		cut, heal := test.partition(machines[zombie.PID])
		r.step("worker %d: %s", test.place, cut)
		n.ip(nil, cut)
		r.equal("the others go on with the worker that is cut off", slices.Contains(pids(j.active(2)), zombie.PID), false)
		j.goesOn()
		r.until(func() error {
			return lo.Validate(strings.Contains(zombie.Output()[said:], "lost its place"), "process %d has not seen that it is cut off", zombie.PID)
		})
		r.step("heal")
		n.ip(nil, heal)
		r.equal("the workers", pids(j.active(3)), all)
	}

	isolate := func(state string) {
		for _, m := range machines {
			n.ip(nil, "link set "+m.port+" type bridge_slave isolated "+state)
		}
	}
	j.goesOn()
	r.step("all reach etcd, and none another")
	isolate("on")
	stuck := r.await(j.name, "blame a link", func(t client.Topology) bool { return t.Status != client.Active && strings.Contains(t.Detail, "link") })
	r.step("%s: %s", stuck.Status, stuck.Detail)
	r.throughout(2*sessionTimeout, func() error {
		now, err := r.Topology(r.Context(), j.name)
		return lo.Validate(err == nil && now.Status != client.Active, "with no links: %+v, %v", now, err)
	})
	isolate("off")
	r.equal("the workers", pids(j.active(3)), all)
	j.goesOn()
	j.exact()
}
