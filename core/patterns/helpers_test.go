package patterns_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
	"github.com/galestream/gale/core/patterns"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var discard = slog.New(slog.DiscardHandler)

func simulate(t *testing.T, name string, f func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s:\n got %s\nwant %s", what, text, want)
	}
}

func expectFates(t *testing.T, in *coretest.Feeder, acked, failed string) {
	t.Helper()
	expect(t, "acked", in.Acked(), acked)
	expect(t, "failed", in.Failed(), failed)
}

// expectErrors wants one task error for each of the texts, in order.
func expectErrors(t *testing.T, run *coretest.Run, texts ...string) {
	t.Helper()
	errs := run.Errors()
	if len(errs) != len(texts) {
		t.Fatalf("got the errors %v, want ones with %q", errs, texts)
	}
	for i, e := range errs {
		if !strings.Contains(e.Error(), texts[i]) {
			t.Errorf("got the error %q, want one with %q", e, texts[i])
		}
	}
}

func firstValues(tuples []core.Tuple) (values []any) {
	for _, t := range tuples {
		values = append(values, t.Value(0))
	}
	return values
}

// list emits a window as text: its first values, after "partial" if it is.
func list(w patterns.Window) error {
	text := fmt.Sprint(firstValues(w.Tuples))
	if w.Partial {
		text = "partial" + text
	}
	return w.Emit(text)
}

func startWindows(t *testing.T, factory func() core.Bolt, config core.Config) (run *coretest.BoltRun, late *coretest.Recorder) {
	run = coretest.StartBolt(t, coretest.Bolt{
		New: factory, In: []string{"n"}, Out: []string{"window"}, Config: config,
		Declare: func(b *core.Builder, bolt *core.Declaration) {
			bolt.Stream(patterns.LateStream, "n")
			late = coretest.CaptureStream(b, "bolt", patterns.LateStream)
		},
	})
	return run, late
}

func feed(run *coretest.BoltRun, values ...any) {
	for _, v := range values {
		run.In.Emit(v)
	}
	run.Settle()
}

// failAll adds a bolt that fails every tuple from source.
func failAll(b *core.Builder, source string) {
	b.Bolt("fail", func() core.Bolt {
		return core.BoltFunc(func(in core.Tuple, out *core.Collector) error {
			out.Fail(in)
			return nil
		})
	}).From(source, core.Global())
}
