package multilang_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/multilang"
)

const shortTimeout = time.Second

func TestBoltFaults(t *testing.T) {
	t.Parallel()
	write := func(text string) string { return "write " + text + "\nend\n" }
	loop := []any{nil}
	loop[0] = loop
	for name, c := range map[string]struct {
		value    any
		want     string
		restarts int
	}{
		"exit":            {"exit", "exit status 3", 1},
		"hang":            {"hang", "counts as hung", 1},
		"stray print":     {"write hello there\n", `stray output "hello there"`, 1},
		"printed object":  {"write {'a': 1}\n", "malformed message", 1},
		"missing end":     {"write {\"command\":\"sync\"}\n", `comes before the line "end"`, 1},
		"broken JSON":     {write(`{"command":`), "malformed message", 1},
		"wrong type":      {write(`{"command":"emit","tuple":"x"}`), "malformed message", 1},
		"no tuple":        {write(`{"command":"emit"}`), `needs a list named "tuple"`, 1},
		"no command":      {write(`{}`), `no "command"`, 1},
		"unknown command": {write(`{"command":"akc"}`), `unknown command "akc"`, 1},
		"oversized":       {"huge", "limit of 16 MiB", 1},
		"unknown anchor":  {write(`{"command":"emit","anchors":["77"],"tuple":[1]}`), `anchored to the unknown id "77"`, 1},
		"unknown id":      {write(`{"command":"ack","id":"x"}`), `ack of the unknown id "x"`, 1},
		"late anchor":     {write(`{"command":"fail","id":$ID}` + "\nend\n" + `{"command":"emit","anchors":[$ID],"tuple":[1]}`), "emit first", 1},
		"second verdict":  {write(`{"command":"fail","id":$ID}`), "already acked or failed", 0},
		"too many values": {write(`{"command":"emit","anchors":[$ID],"tuple":[1,2],"need_task_ids":false}`), "got 2 values", 0},
		"unknown stream":  {write(`{"command":"emit","anchors":[$ID],"stream":"x","tuple":[1],"need_task_ids":false}`), "not declared", 0},
		"NaN input":       {math.NaN(), "NaN", 0},
		"binary input":    {"\xff", "not UTF-8", 0},
		"endless input":   {loop, "nested", 0},
		"oversized input": {strings.Repeat("x", multilang.MaxMessageSize), "limit of 16 MiB", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r, command := newRig(t), self("obey")
			if name == "hang" {
				command.Timeout = shortTimeout
			}
			r.config.MaxSpoutPending = 1
			r.bolt(command, rows(c.value, "fine")...)
			r.run()
			r.wantError(c.want)
			r.wantNoErrors()
			equal(t, receive(t, r.verdicts), "fail 0")
			if name != "late anchor" { // where the next tuple may be given out before the emit is read
				equal(t, receive(t, r.verdicts), "ack 1")
			}
			equal(t, r.restarts(), c.restarts)
		})
	}
}

func TestDeathFailsAllThatIsHeld(t *testing.T) {
	r := newRig(t)
	r.bolt(self("obey"), rows("hold", "fine", "hold", "exit")...)
	r.run()
	equal(t, all(r.verdicts), []string{"fail 0", "ack 1", "fail 2", "fail 3"}, anyOrder)
}

func TestRestartsBackOff(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.MaxSpoutPending = 1
	r.bolt(self("obey"), rows("exit", "exit", "exit", "fine")...)
	start := time.Now()
	r.run()
	if took := time.Since(start); took < (100+200+400)*time.Millisecond {
		t.Errorf("three restarts took only %v", took)
	}
	equal(t, all(r.verdicts), []string{"fail 0", "fail 1", "fail 2", "ack 3"})
}

func TestFailedRestartIsTriedAgain(t *testing.T) {
	r, c := newRig(t), self("obey")
	c.Dir = t.TempDir()
	r.config.MaxSpoutPending = 1
	failures := 0
	r.config.OnError = func(e *core.TaskError) {
		change := map[int]func() error{
			0: func() error { return os.Remove(c.Dir) },
			1: func() error { return os.Mkdir(c.Dir, 0o700) },
		}[failures]
		failures++
		if change == nil || change() != nil {
			t.Errorf("after error %d: %v", failures, e)
		}
		r.errors <- e
	}
	r.bolt(c, rows("exit", "fine")...)
	r.run()
	r.wantError("exit status 3")
	r.wantError("could not start")
	equal(t, all(r.verdicts), []string{"fail 0", "ack 1"})
}

// The child needs longer than the timeout for the flood, and reads ahead
// whenever it waits for task ids.
func TestFloodedSlowBoltLivesWithBoundedMemory(t *testing.T) {
	t.Parallel()
	const n = 2000
	r, c := newRig(t), self("slow")
	c.Timeout = shortTimeout
	r.config.QueueSize = 16
	r.bolt(c, rows(slices.Repeat([]any{strings.Repeat("x", 2000)}, n)...)...)
	r.start()
	for i := range int64(n) {
		if ahead := receive(t, r.emitted).(int64); ahead > 200 {
			t.Fatalf("the child has %d messages in memory", ahead)
		}
		// The sink's count is read last, so the difference is never too high.
		if taken := r.job.Stats()["feed"].Emitted; taken-i-1-int64(len(r.emitted)) > 200 {
			t.Fatalf("the spout has emitted %d tuples and the child has done %d", taken, i)
		}
	}
	r.stop()
	r.wantNoErrors()
	equal(t, r.job.Stats()["feed"].Acked, n)
}

func TestBusyChildThatHoldsItsTuplesLives(t *testing.T) {
	t.Parallel()
	r, c := newRig(t), self("batch")
	c.Timeout, c.Env = shortTimeout, append(c.Env, "WORK=40ms")
	r.bolt(c, rows(make([]any, 50)...)...).Tick(100 * time.Millisecond)
	r.run()
	r.wantNoErrors()
	equal(t, sum(all(r.emitted)), 50)
}

func TestChildHeldUpFromDownstreamLives(t *testing.T) {
	t.Parallel()
	r, c := newRig(t), self("slow")
	c.Timeout, r.config.QueueSize, r.emitted = shortTimeout, 1, make(chan any)
	r.bolt(c, rows(make([]any, 20)...)...)
	r.start()
	select {
	case e := <-r.errors:
		t.Error(e)
	case <-time.After(2 * shortTimeout):
	}
	for range 20 {
		receive(t, r.emitted)
	}
	r.stop()
	r.wantNoErrors()
}

func TestDroppedTuplesAreGivenUp(t *testing.T) {
	t.Parallel()
	r, c := newRig(t), self("obey")
	c.Timeout, c.MaxHeld = shortTimeout, 2
	r.config.Ackers, r.config.MessageTimeout = core.NoAckers, core.NoTimeout
	r.bolt(c, rows("hold", "hold", "fine", "hold")...)
	r.start()
	r.wantError("neither acked nor failed 2 of its tuples")
	if err := r.job.Wait(); err == nil || !strings.Contains(err.Error(), "neither acked nor failed 1 of") {
		t.Errorf("the job ended with %v", err)
	}
	equal(t, all(r.emitted), []any{"fine"})
}

func TestStartErrors(t *testing.T) {
	mute := self("mute")
	mute.Timeout = 100 * time.Millisecond
	for want, c := range map[string]multilang.Command{
		"Args is empty":         {},
		"Timeout is 30ns":       {Args: []string{"x"}, Timeout: 30},
		"MaxHeld is -1":         {Args: []string{"x"}, MaxHeld: -1},
		"Command.Conf":          {Args: []string{"x"}, Conf: object{"k": math.NaN()}},
		"not found":             {Args: []string{"gale-no-such-program"}},
		"no module named storm": self("broken"),
		"counts as hung":        mute,
		"Command.Dir":           {Args: []string{"x"}, Dir: "no-such-folder"},
		"not BasicBolt":         self("obey"),
	} {
		t.Run(want, func(t *testing.T) {
			temp := t.TempDir()
			t.Setenv("TMPDIR", temp)
			r := newRig(t)
			if want == "not BasicBolt" {
				r.Spout("feed", func() core.Spout { return new(feed) }).Output()
				r.BasicBolt("shell", multilang.Bolt(c)).From("feed", core.Shuffle())
			} else {
				r.bolt(c)
			}
			if err := r.tryStart(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "shell (task ") {
				t.Errorf("got %v", err)
			}
			wantEmpty(t, temp)
		})
	}
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("%s holds %v (%v)", dir, left, err)
	}
}

// runParent runs a topology whose child hangs, and prints the child's pid.
func runParent() {
	r := newRig(new(testing.T))
	r.bolt(self("obey"), rows("hang")...)
	topology, _ := r.Build()
	go topology.Run(context.Background(), r.config) //nolint:errcheck // The process is killed first.
	fmt.Println(<-r.emitted)
	time.Sleep(time.Minute)
}

func TestStopKeepsItsDeadlineWithAChildThatKeepsLogging(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.Ackers = core.NoAckers
	r.bolt(self("obey"), rows("chatter")...).Tick(50 * time.Millisecond)
	r.start()
	receive(t, r.metrics)
	r.job.Abort(nil)
	receive(t, r.job.Done())
	equal(t, r.job.Wait().Error(), core.ErrAborted.Error())
}
