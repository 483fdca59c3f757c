//go:build unix

package cluster

import (
	"syscall"
	"testing"

	"github.com/galestream/gale/core/cluster/internal/etcdtest"
)

func TestAWorkerSuspendedPastItsLeaseIsLeftOutAndComesBack(t *testing.T) {
	p := startReplicas(newRig(t, etcdtest.Options{Plain: true}))
	before := p.settled().Members[0].Value
	suspended := p.byPID[before.PID]
	p.must(suspended.Process.Signal(syscall.SIGSTOP))
	delete(p.byPID, before.PID)
	p.settled()

	p.byPID[before.PID] = suspended
	p.must(suspended.Process.Signal(syscall.SIGCONT))
	if after := p.settled().Members[2].Value; after.Slot != before.Slot || after.ID == before.ID {
		t.Errorf("%+v came back as %+v", before, after)
	}
}
