//go:build linux

package systemtest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/devtest"
)

var (
	faults = flag.Int("faults", 25, "how many random faults a job is put through")
	seed   = flag.Uint64("seed", 1, "chooses the random faults")
)

// Each fault comes whether or not the job has got over the last.
func TestFaultsOnTopOfEachOther(t *testing.T) {
	t.Parallel()
	r := newRig(t, options{plain: true})
	input := r.topic().flow()
	j := r.job("job", input, append(input.output, "-batch-rows", "200", "-memory", "4096", "-snapshot-every", "4")...)
	type machine struct {
		*devtest.Process
		name string
	}
	start := func(name string) machine { return machine{j.replica(name), name} }
	machines := []machine{start("a"), start("b"), start("c")}
	j.active(3)

	random := rand.New(rand.NewPCG(*seed, 0))
	upTo := func(d time.Duration) {
		r.throughout(time.Duration(random.Int64N(int64(d))), func() error {
			if i := slices.IndexFunc(machines, machine.Ended); i >= 0 {
				return fmt.Errorf("process %d has ended by itself", machines[i].PID)
			}
			return nil
		})
	}
	for n := range *faults {
		i := random.IntN(len(machines))
		switch m := machines[i]; random.IntN(10) {
		case 0, 1, 2:
			r.step("kill %s, and start it again", m.name)
			m.End(syscall.SIGKILL)
			machines[i] = start(m.name)
		case 3:
			r.step("kill %s, and start it again with no disk", m.name)
			m.End(syscall.SIGKILL)
			r.must(os.RemoveAll(r.in(m.name)))
			machines[i] = start(m.name)
		case 4, 5:
			if len(machines) < 2+random.IntN(3) {
				r.step("add a machine")
				machines = append(machines, start(fmt.Sprint("m", n)))
			} else {
				r.step("ask %s to leave", m.name)
				m.End(syscall.SIGTERM)
				machines = slices.Delete(machines, i, i+1)
			}
		case 6:
			r.step("suspend %s", m.name)
			m.Signal(syscall.SIGSTOP)
			upTo(2 * sessionTimeout)
			m.Signal(syscall.SIGCONT)
		case 7:
			r.step("kill etcd")
			r.members[0].End(syscall.SIGKILL)
			upTo(sessionTimeout)
			r.revive(r.members...)
		case 8:
			r.step("break the blob store")
			mend := r.breakBlobs()
			upTo(2 * time.Second)
			mend()
		case 9:
			r.step("let it recover")
			j.goesOn()
		}
		upTo(3 * time.Second)
	}
	j.active(len(machines))
	j.exact()
}
