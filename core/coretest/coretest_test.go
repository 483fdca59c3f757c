package coretest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
)

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

func bolt(f core.BoltFunc) func() core.Bolt { return func() core.Bolt { return f } }

func split(in core.Tuple, out *core.Collector) error {
	if in.Value(0) == "" {
		return errors.New("empty line")
	}
	for word := range strings.FieldsSeq(in.Value(0).(string)) {
		if err := out.Emit(word); err != nil {
			return err
		}
	}
	return nil
}

var splitter = coretest.Bolt{New: bolt(split), Basic: true, In: []string{"line"}, Out: []string{"word"}}

func TestOneBolt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := coretest.StartBolt(t, splitter)
		run.In.Emit("to be")
		run.In.Emit("")
		run.Settle()
		expect(t, "output", run.Out.Take(), "[[to] [be]]")
		expect(t, "acked and failed", [][]int{run.In.Acked(), run.In.Failed()}, "[[1] [2]]")
		expect(t, "errors", len(run.Errors()), "1")

		run.In.EmitUntracked("or")
		run.In.Finish()
		run.Wait()
		expect(t, "new output", run.Out.Take(), "[[or]]")
		expect(t, "all output", run.Out.Values(), "[[to] [be] [or]]")
		expect(t, "acked", run.In.Acked(), "[1]")
	})
}

func TestAdvanceRunsTimeoutsAndTicks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ticks *coretest.Recorder
		run := coretest.StartBolt(t, coretest.Bolt{
			New: bolt(func(in core.Tuple, out *core.Collector) error {
				if in.IsTick() {
					return out.Stream("ticks").Emit(time.Now().Second())
				}
				if in.Value(0) != 2 {
					out.Ack(in)
				}
				return nil
			}),
			In:     []string{"n"},
			Config: core.Config{MessageTimeout: 10 * time.Second},
			Declare: func(b *core.Builder, bolt *core.Declaration) {
				bolt.Tick(3*time.Second).Stream("ticks", "second")
				ticks = coretest.CaptureStream(b, "bolt", "ticks")
			},
		})
		for n := range 3 {
			run.In.Emit(n + 1)
		}
		run.Advance(9 * time.Second)
		expect(t, "ticks", ticks.Values(), "[[3] [6] [9]]")
		expect(t, "at 9 s", []any{run.In.Acked(), run.In.Failed(), run.In.Pending()}, "[[1 3] [] 1]")
		run.Advance(12 * time.Second)
		expect(t, "at 21 s", []any{run.In.Failed(), run.In.Pending()}, "[[2] 0]")
		run.Stop()
	})
}

func TestCaptureDirect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := core.NewBuilder("direct")
		in := coretest.Feed(b, "in", "task")
		b.BasicBolt("send", bolt(func(in core.Tuple, out *core.Collector) error {
			return out.Stream("picked").Direct(in.Value(0).(core.TaskID)).Emit("hello")
		})).From("in", core.Global()).DirectStream("picked", "text")
		got := coretest.CaptureDirect(b, "catch", "send", "picked")
		topology, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		in.Emit(topology.Tasks("catch")[0])
		coretest.Start(t, b, core.Config{}).Stop()
		expect(t, "captured", got.Values(), "[[hello]]")
	})
}

// A witness records the failures of a test in place of having them.
type witness struct {
	testing.TB
	failures []string
}

func (w *witness) Errorf(format string, args ...any) {
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

func (w *witness) Fatalf(format string, args ...any) { w.Errorf(format, args...) }

func TestWhatFailsATest(t *testing.T) {
	for want, steps := range map[string]func(*coretest.BoltRun){
		"empty line": func(run *coretest.BoltRun) { run.In.Emit("") },
		"on fire":    func(run *coretest.BoltRun) { run.Job.Abort(errors.New("on fire")) },
		"not ended":  func(run *coretest.BoltRun) { run.Wait() },
	} {
		w := new(witness)
		synctest.Test(t, func(t *testing.T) {
			w.TB = t
			steps(coretest.StartBolt(w, splitter))
		})
		if len(w.failures) != 1 || !strings.Contains(w.failures[0], want) {
			t.Errorf("got the failures %q, want one with %q", w.failures, want)
		}
	}
}
