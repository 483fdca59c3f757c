package multilang_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/multilang"
)

// pystorm returns the command for a class in testdata/components.py.
func pystorm(t *testing.T, class string) multilang.Command {
	python := os.Getenv("GALE_TEST_PYTHON")
	if python == "" {
		t.Skip("set GALE_TEST_PYTHON to a Python that has pystorm")
	}
	return multilang.Command{Args: []string{python, "components.py", class}, Dir: "testdata"}
}

func TestPystormSpout(t *testing.T) {
	r := newRig(t)
	r.spout(pystorm(t, "Numbers")).MaxPending(1)
	r.start()
	r.wantMetrics("activate test", "tasks [2]", "ack 1", "tasks [2]", "ack 2", "tasks [2]", "ack 3")
	r.stop()
	r.wantMetrics("deactivate shell")
	equal(t, all(r.emitted), []any{int64(1), int64(2), int64(3)})
	r.wantNoErrors()
}

func TestPystormReliableSpout(t *testing.T) {
	r := newRig(t)
	r.spout(pystorm(t, "Retrying")).MaxPending(1)
	r.start()
	r.wantMetrics("unacked 0", "unacked 0")
	r.stop()
	equal(t, all(r.emitted), []any{"bad", "bad", "bad", "good"})
	r.wantNoErrors()
}

func TestPystormBolt(t *testing.T) {
	values := append(slices.Repeat([]any{"flood"}, 3000), awkward...)
	r := newRig(t)
	r.bolt(pystorm(t, "Echo"), rows(values...)...).Tick(10 * time.Millisecond)
	r.run()
	equal(t, all(r.emitted), values)
	equal(t, int(r.job.Stats()["feed"].Acked), len(values))
	r.wantNoErrors()
}

func TestPystormException(t *testing.T) {
	for class, restarts := range map[string]int{"Echo": 1, "Forgiving": 0} {
		t.Run(class, func(t *testing.T) {
			r := newRig(t)
			r.config.MaxSpoutPending = 1
			r.bolt(pystorm(t, class), rows("raise", "fine")...)
			r.run()
			r.wantError("ValueError: out of cheese")
			equal(t, receive(t, r.verdicts), "fail 0")
			equal(t, r.restarts(), restarts)
			if restarts == 0 { // otherwise the next tuple may reach the child as it exits
				equal(t, receive(t, r.verdicts), "ack 1")
			}
		})
	}
}

func TestPystormBatchingBolt(t *testing.T) {
	for name, ackers := range map[string]int{"tracked": 1, "with no ackers": core.NoAckers} {
		t.Run(name, func(t *testing.T) {
			r, c := newRig(t), pystorm(t, "Sizes")
			c.MaxHeld, r.config.Ackers = 400, ackers
			r.bolt(c, rows(make([]any, 1000)...)...).Tick(30 * time.Millisecond)
			r.run()
			equal(t, sum(all(r.emitted)), 1000)
			equal(t, r.job.Stats()["feed"].Acked, 1000)
			r.wantNoErrors()
		})
	}
}
