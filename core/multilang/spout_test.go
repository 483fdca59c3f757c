package multilang_test

import (
	"fmt"
	"testing"
)

func spoutEmit(id, values string) string {
	return fmt.Sprintf(`{"command":"emit","id":%s,"tuple":[%s],"need_task_ids":false}`, id, values)
}

func (r *rig) wantMetrics(want ...string) {
	r.t.Helper()
	for _, w := range want {
		equal(r.t, receive(r.t, r.metrics), w)
	}
}

func TestSpoutGetsItsIDsBackExactly(t *testing.T) {
	script := []string{spoutEmit("null", "0"), `{"command":"emit","tuple":[0]}`, spoutEmit(`"b"`, `"bad"`)}
	want := []string{"activate", "tasks [2]", `fail "b"`}
	for _, id := range []string{`7`, `"7"`, `0`, `""`, `1.50`, `18446744073709551617`, `"<\u00e9\ud800>"`, `{"p":1,"a":[9007199254740993]}`} {
		script, want = append(script, spoutEmit(id, "1")), append(want, "ack "+id)
	}
	r := newRig(t)
	r.spout(self("spout", script...)).MaxPending(1)
	r.start()
	r.wantMetrics(want...)
	r.stop()
	equal(t, all(r.metrics), []string{"deactivate"})
	equal(t, len(r.emitted), len(script))
	r.wantNoErrors()
}

func TestSpoutEmitThatDoesNotMatchIsFailed(t *testing.T) {
	r := newRig(t)
	r.spout(self("spout", `{"command":"emit","id":1,"tuple":[1,2]}`))
	r.start()
	r.wantMetrics("activate", "tasks []", "fail 1")
	r.wantError("got 2 values")
	r.stop()
	equal(t, r.restarts(), 0)
}

func TestSpoutFaults(t *testing.T) {
	t.Parallel()
	for want, step := range map[string]string{
		"exit status 3":         "exit",
		"counts as hung":        "hang",
		"stray output":          "hello",
		`unknown command "ack"`: `{"command":"ack"}`,
	} {
		t.Run(want, func(t *testing.T) {
			r, c := newRig(t), self("spout", spoutEmit("1", `"keep"`), step)
			c.Timeout = shortTimeout
			r.spout(c)
			r.start()
			r.wantError(want)
			r.wantMetrics("activate", "activate") // the new child hears nothing of the old one's ids
			if stats := r.job.Stats()["shell"]; stats.Failed == 0 || stats.Restarts == 0 {
				t.Errorf("%d roots failed in %d restarts", stats.Failed, stats.Restarts)
			}
		})
	}
}

func TestSpoutIsPausedAndResumed(t *testing.T) {
	r := newRig(t)
	r.spout(self("spout"))
	r.start()
	r.wantMetrics("activate")
	r.job.Deactivate()
	r.wantMetrics("deactivate")
	r.job.Activate()
	r.wantMetrics("activate")
	r.stop()
}
