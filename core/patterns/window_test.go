package patterns_test

import (
	"errors"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
	"github.com/galestream/gale/core/patterns"
)

const ms = time.Millisecond

func TestCountWindows(t *testing.T) {
	simulate(t, "a tuple is acked after its last window", func(t *testing.T) {
		run, _ := startWindows(t, patterns.CountWindows{Size: 3, Slide: 2, Func: list}.New, core.Config{})
		feed(run, 1, 2, 3, 4, 5)
		expect(t, "windows", run.Out.Take(), "[[[1 2]] [[2 3 4]]]")
		expectFates(t, run.In, "[1 2 3]", "[]")
		run.Stop()
		expect(t, "at the end", run.Out.Take(), "[[partial[4 5]]]")
		expectFates(t, run.In, "[1 2 3 4 5]", "[]")
	})
	simulate(t, "a slow window outlasts the timeout", func(t *testing.T) {
		run, _ := startWindows(t, patterns.CountWindows{Size: 5, Func: list}.New, core.Config{})
		for n := range 5 {
			run.Advance(29 * time.Second)
			feed(run, n)
		}
		expect(t, "windows", run.Out.Take(), "[[[0 1 2 3 4]]]")
		expectFates(t, run.In, "[1 2 3 4 5]", "[]")
	})
	simulate(t, "max pending is below the size", func(t *testing.T) {
		run, _ := startWindows(t, patterns.CountWindows{Size: 3, Func: list}.New, core.Config{MaxSpoutPending: 2})
		feed(run, 1, 2, 3)
		run.In.Finish()
		run.Wait()
		expect(t, "windows", run.Out.Take(), "[[partial[1 2]] [partial[3]]]")
		expectFates(t, run.In, "[1 2 3]", "[]")
	})
	simulate(t, "counting starts afresh after MaxPause", func(t *testing.T) {
		run, _ := startWindows(t, patterns.CountWindows{Size: 2, MaxPause: time.Second, Func: list}.New, core.Config{})
		feed(run, 1)
		run.Advance(time.Second)
		feed(run, 2, 3)
		expect(t, "windows", run.Out.Take(), "[[partial[1]] [[2 3]]]")
	})
	for name, config := range map[string]core.Config{"ackers": {}, "no ackers": {Ackers: core.NoAckers}, "room to spare": {MaxSpoutPending: 2}} {
		simulate(t, "a pause cuts nothing with "+name, func(t *testing.T) {
			run, _ := startWindows(t, patterns.CountWindows{Size: 2, Func: list}.New, config)
			feed(run, 1)
			run.Advance(time.Hour)
			feed(run, 2)
			expect(t, "windows", run.Out.Take(), "[[[1 2]]]")
			expectFates(t, run.In, "[1 2]", "[]")
		})
	}
	simulate(t, "untracked tuples outlast a pause", func(t *testing.T) {
		run, _ := startWindows(t, patterns.CountWindows{Size: 2, Func: list}.New, core.Config{})
		for n := range 3 {
			run.In.EmitUntracked(n)
			run.Advance(time.Hour)
		}
		run.Stop()
		expect(t, "windows", run.Out.Take(), "[[[0 1]] [partial[2]]]")
	})
	simulate(t, "the end is prompt", func(t *testing.T) {
		run, _ := startWindows(t, patterns.CountWindows{Size: 2, Func: list}.New, core.Config{})
		began := time.Now()
		feed(run, 1)
		run.In.Finish()
		run.Wait()
		expect(t, "the wait", time.Since(began), "0s")
		expectFates(t, run.In, "[1]", "[]")
	})
	simulate(t, "no timeout", func(t *testing.T) {
		run, _ := startWindows(t, patterns.CountWindows{Size: 2, Func: list}.New, core.Config{MessageTimeout: core.NoTimeout})
		feed(run, 1)
		run.Stop()
		expectFates(t, run.In, "[1]", "[]")
	})
	simulate(t, "an abort passes nothing on", func(t *testing.T) {
		handled := false
		run, _ := startWindows(t, patterns.CountWindows{Size: 2, Func: func(patterns.Window) error { handled = true; return nil }}.New, core.Config{})
		feed(run, 1)
		run.Job.Abort(nil)
		<-run.Job.Done()
		expect(t, "handled", handled, "false")
	})
}

func TestAFailedWindowFailsItsTuples(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error": func() error { return errors.New("no good") },
		"panic": func() error { panic("no good") },
	} {
		simulate(t, name, func(t *testing.T) {
			run, _ := startWindows(t, patterns.CountWindows{Size: 2, Func: func(w patterns.Window) error {
				if w.Tuples[0].Value(0) == 1 {
					return fail()
				}
				return list(w)
			}}.New, core.Config{Logger: discard})
			feed(run, 1, 2, 3, 4)
			expect(t, "windows", run.Out.Take(), "[[[3 4]]]")
			expectFates(t, run.In, "[3 4]", "[1 2]")
			expectErrors(t, run.Run, "no good")
		})
	}
	simulate(t, "downstream", func(t *testing.T) {
		run := coretest.StartBolt(t, coretest.Bolt{
			New: patterns.CountWindows{Size: 2, Func: list}.New, In: []string{"n"}, Out: []string{"window"},
			Declare: func(b *core.Builder, bolt *core.Declaration) { bolt.Tick(time.Second); failAll(b, "bolt") },
		})
		feed(run, 1)
		run.Advance(3 * time.Second)
		feed(run, 2)
		expect(t, "windows, without the ticks", run.Out.Take(), "[[[1 2]]]")
		expectFates(t, run.In, "[]", "[1 2]")
	})
}

func TestTimeWindows(t *testing.T) {
	simulate(t, "as long as the timeout", func(t *testing.T) {
		run, _ := startWindows(t, patterns.TimeWindows{Size: 30 * time.Second, Slide: 15 * time.Second, Func: list}.New, core.Config{})
		feed(run, 1)
		run.Advance(15 * time.Second)
		feed(run, 2)
		expect(t, "at 15 s", run.Out.Take(), "[[[1]]]")
		expectFates(t, run.In, "[]", "[]")
		run.Advance(15 * time.Second)
		expect(t, "at 30 s", run.Out.Take(), "[[[1 2]]]")
		expectFates(t, run.In, "[1]", "[]")
		run.Stop()
		expect(t, "at the end", run.Out.Take(), "[[partial[2]]]")
		expectFates(t, run.In, "[1 2]", "[]")
	})
	simulate(t, "longer than the timeout", func(t *testing.T) {
		run, _ := startWindows(t, patterns.TimeWindows{Size: time.Hour, Func: list}.New, core.Config{})
		feed(run, 1, 2)
		run.Advance(time.Hour)
		expect(t, "windows", run.Out.Take(), "[[[1 2]]]")
		expectFates(t, run.In, "[1 2]", "[]")
	})
	simulate(t, "untracked tuples at the end", func(t *testing.T) {
		run, _ := startWindows(t, patterns.TimeWindows{Size: time.Hour, Func: list}.New, core.Config{Ackers: core.NoAckers})
		feed(run, 1, 2)
		run.Stop()
		expect(t, "windows", run.Out.Take(), "[[partial[1 2]]]")
	})
}

func TestEventWindows(t *testing.T) {
	simulate(t, "Storm's case", func(t *testing.T) {
		run, late := startWindows(t, patterns.EventWindows{TimeField: "n", Size: 20 * ms, Slide: 10 * ms, Lateness: 5 * ms, Func: list}.New, core.Config{})
		feed(run, 603, 605, 607, 618, 626, 636, 600)
		expect(t, "windows", run.Out.Take(), "[[[603 605 607]] [[603 605 607 618]] [[618 626]]]")
		expect(t, "late", late.Values(), "[[600]]")
		expectFates(t, run.In, "[1 2 3 4 7]", "[]")
		run.Stop()
		expect(t, "at the end", run.Out.Take(), "[[partial[626 636]] [partial[636]]]")
		expectFates(t, run.In, "[1 2 3 4 5 6 7]", "[]")
	})

	tens := patterns.EventWindows{TimeField: "n", Size: 10 * ms, Func: list}
	simulate(t, "times that cannot be used move nothing", func(t *testing.T) {
		run, late := startWindows(t, tens.New, core.Config{Logger: discard})
		feed(run, 1, time.Now().Add(24*time.Hour), "noon", time.Time{}, nil, int64(2), time.UnixMilli(10))
		expect(t, "windows", run.Out.Take(), "[[[1 2]]]")
		expect(t, "late", len(late.Values()), "4")
		expectFates(t, run.In, "[1 2 3 4 5 6]", "[]")
		expectErrors(t, run.Run, "MaxAhead", "string", "outside the years", "nil")
	})
	simulate(t, "a time ahead of the clock waits for it", func(t *testing.T) {
		run, late := startWindows(t, tens.New, core.Config{})
		now := time.Now()
		feed(run, now.Add(50*time.Minute), 1, now.Add(time.Second), 2)
		expect(t, "late", late.Values(), "[]")
		expectFates(t, run.In, "[]", "[]")
		run.Advance(time.Second)
		expect(t, "windows", run.Out.Take(), "[[[1 2]]]")
		run.Advance(50*time.Minute - 2*time.Second)
		expectFates(t, run.In, "[2 4]", "[]")
		run.Advance(time.Second)
		expectFates(t, run.In, "[2 3 4]", "[]")
	})
	simulate(t, "a pause cuts nothing", func(t *testing.T) {
		run, _ := startWindows(t, tens.New, core.Config{})
		feed(run, 1, 2)
		run.Advance(time.Hour)
		feed(run, 3, 11)
		expect(t, "windows", run.Out.Take(), "[[[1 2 3]]]")
		expectFates(t, run.In, "[1 2 3]", "[]")
	})
	simulate(t, "MaxPause cuts a window in two", func(t *testing.T) {
		impatient := tens
		impatient.MaxPause = time.Minute
		run, late := startWindows(t, impatient.New, core.Config{})
		feed(run, 1, 2)
		run.Advance(time.Minute)
		feed(run, 3, 11, 21)
		expect(t, "windows", run.Out.Take(), "[[partial[1 2]] [partial[3]] [[11]]]")
		expect(t, "late", late.Values(), "[]")
	})

	// Feeder a has one task, and b reaches the bolt through two, by its second field.
	start := func(t *testing.T, windows patterns.EventWindows) (run *coretest.Run, a, b *coretest.Feeder, out, late *coretest.Recorder) {
		builder := core.NewBuilder("senders")
		a, b = coretest.Feed(builder, "a", "n"), coretest.Feed(builder, "b", "n", "task")
		builder.BasicBolt("relay", func() core.Bolt { return new(relay) }).From("b", core.All()).Output("n").Executors(2)
		builder.Bolt("bolt", windows.New).From("a", core.Global()).From("relay", core.Global()).Output("window").Stream(patterns.LateStream, "n")
		out, late = coretest.Capture(builder, "bolt"), coretest.CaptureStream(builder, "bolt", patterns.LateStream)
		return coretest.Start(t, builder, core.Config{}), a, b, out, late
	}
	simulate(t, "the slowest task sets the watermark, also after a long wait for the first tuple", func(t *testing.T) {
		run, a, b, out, late := start(t, tens)
		run.Advance(time.Hour)
		a.Emit(50)
		b.Emit(40, 0)
		run.Settle()
		b.Emit(1, 1)
		b.Emit(12, 1)
		run.Settle()
		expect(t, "windows and late", []any{out.Take(), late.Take()}, "[[[[1]]] []]")
	})
	simulate(t, "a silent task stops holding it back", func(t *testing.T) {
		run, a, b, out, late := start(t, tens)
		a.Emit(1)
		run.Advance(29 * time.Second)
		a.Emit(12)
		run.Settle()
		expect(t, "at 29 s", out.Take(), "[]")
		run.Advance(time.Second)
		expect(t, "at 30 s", out.Take(), "[[[1]]]")
		b.Emit(2, 0)
		run.Settle()
		expect(t, "late", late.Take(), "[[2]]")
	})
	simulate(t, "a pause of all leaves nobody behind, but one who stays silent is", func(t *testing.T) {
		run, a, b, out, late := start(t, tens)
		b.Emit(1, 0)
		b.Emit(2, 1)
		run.Advance(time.Second)
		a.Emit(50)
		run.Advance(time.Hour)
		a.Emit(51)
		run.Settle()
		b.Emit(3, 0)
		b.Emit(4, 1)
		run.Settle()
		expect(t, "after the pause", []any{out.Take(), late.Take()}, "[[] []]")
		for range 2 {
			run.Advance(time.Minute)
			a.Emit(52)
			run.Settle()
		}
		expect(t, "with one sender left", out.Take(), "[[[1 2 3 4]]]")
	})
	simulate(t, "a slow function does not make the input idle", func(t *testing.T) {
		slow := tens
		slow.Idle = time.Second
		slow.Func = func(w patterns.Window) error {
			<-time.After(2 * time.Second)
			return list(w)
		}
		run, _ := startWindows(t, slow.New, core.Config{})
		feed(run, 1, 11, 12, 21)
		run.Advance(4 * time.Second)
		expect(t, "windows", run.Out.Take(), "[[[1]] [[11 12]]]")
	})
}

// A relay passes on the first field of the tuples whose second is its index.
type relay struct{ index int }

func (r *relay) Prepare(task *core.Task) error {
	r.index = task.Index()
	return nil
}

func (r *relay) Execute(in core.Tuple, out *core.Collector) error {
	if in.Value(1) != r.index {
		return nil
	}
	return out.Emit(in.Value(0))
}
