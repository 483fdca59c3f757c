package core_test

import (
	"io"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/core"
)

func TestBackgroundAppliesToExecutorsAlone(t *testing.T) {
	policy := func() uint32 {
		attr, err := unix.SchedGetAttr(0, 0)
		if err != nil {
			return unix.SCHED_IDLE
		}
		return attr.Policy
	}
	if policy() != unix.SCHED_NORMAL {
		t.Skip("this process cannot choose its scheduling")
	}
	for background, want := range map[bool]uint32{true: unix.SCHED_BATCH, false: unix.SCHED_NORMAL} {
		var got uint32
		b := core.NewBuilder("test")
		b.Spout("spout", func() core.Spout {
			return core.SpoutFunc(func(*core.SpoutCollector) error { got = policy(); return io.EOF })
		})
		topology, err := b.Build()
		if err == nil {
			err = topology.Run(t.Context(), core.Config{Background: background})
		}
		if err != nil || got != want || policy() != unix.SCHED_NORMAL {
			t.Errorf("background %v: the executor had policy %d and the test has %d: %v", background, got, policy(), err)
		}
	}
}
