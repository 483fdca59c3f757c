package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	runtimetrace "runtime/trace"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"golang.org/x/exp/trace"

	"github.com/galestream/gale/bench/internal/process"
)

// record writes an execution trace of a call. With the CPU profiler on, the trace has each
// of its samples with the goroutine that was running, which a profile alone does not say.
func record(path string, call func() error) (cost process.Cost, err error) {
	f, err := os.Create(path)
	if err != nil {
		return cost, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	runtime.GC()
	if err := runtimetrace.Start(f); err != nil {
		return cost, err
	}
	defer runtimetrace.Stop()
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		return cost, err
	}
	defer pprof.StopCPUProfile()
	err = cost.Add(call)
	return cost, err
}

// goroutine is what a trace says of one goroutine.
type goroutine struct {
	id trace.GoID
	// root is the function at the bottom of its stack.
	root string
	// samples counts CPU time, in the kernel too. They are few, and so inexact.
	samples int
	// running is its time on a Go processor. That is exact, but it leaves out system calls,
	// and takes in any time for which the system gave the core to another thread.
	running time.Duration
	// since is when it last began to run.
	since trace.Time
	// work counts its samples by the outermost function that tells executors apart.
	work map[string]int
}

// attribute reads a trace. Samples that were taken on no goroutine are under trace.NoGoroutine.
func attribute(path string) (_ []*goroutine, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	events, err := trace.NewReader(bufio.NewReader(f))
	if err != nil {
		return nil, err
	}
	all := map[trace.GoID]*goroutine{}
	find := func(id trace.GoID) *goroutine {
		if all[id] == nil {
			all[id] = &goroutine{id: id, work: map[string]int{}}
		}
		return all[id]
	}
	for {
		event, err := events.ReadEvent()
		if errors.Is(err, io.EOF) {
			return lo.Values(all), nil
		}
		if err != nil {
			return nil, err
		}
		switch event.Kind() {
		case trace.EventStackSample:
			find(event.Goroutine()).sample(event.Stack())
		case trace.EventStateTransition:
			change := event.StateTransition()
			if change.Resource.Kind == trace.ResourceGoroutine {
				find(change.Resource.Goroutine()).move(change, event.Time())
			}
		}
	}
}

func (g *goroutine) sample(stack trace.Stack) {
	g.samples++
	functions := outermostFirst(stack)
	if work, found := lo.Find(functions, isWork); found {
		g.work[work]++
	}
}

func (g *goroutine) move(change trace.StateTransition, now trace.Time) {
	from, to := change.Goroutine()
	if from == trace.GoRunning {
		g.running += now.Sub(g.since)
	}
	if to == trace.GoRunning {
		g.since = now
	}
	if g.root != "" && !isWrapper(g.root) {
		return
	}
	for _, function := range outermostFirst(change.Stack) {
		g.root = function
		if !isWrapper(function) {
			return
		}
	}
}

const module = "github.com/galestream/gale/"

func outermostFirst(stack trace.Stack) []string {
	var functions []string
	for frame := range stack.Frames() {
		functions = append(functions, frame.Func)
	}
	slices.Reverse(functions)
	return functions
}

// isWrapper reports whether a function only starts another.
func isWrapper(function string) bool {
	return strings.Contains(function, "Group).Go.") || strings.Contains(function, ".gowrap")
}

// isWork reports whether a function is Gale's, and outside the packages that only run other code.
func isWork(function string) bool {
	inside, found := strings.CutPrefix(function, module)
	shared := []string{"core.", "core/", "trident/internal/task.", "bench/"}
	return found && !lo.SomeBy(shared, func(prefix string) bool { return strings.HasPrefix(inside, prefix) })
}

// isObserver reports whether a goroutine runs only because of the trace or the profile.
func (g *goroutine) isObserver() bool {
	return lo.SomeBy([]string{"runtime/trace.", "runtime/pprof.", "runtime.trace", "runtime.(*trace"}, func(prefix string) bool {
		return strings.HasPrefix(g.root, prefix)
	})
}

// isRuntime reports whether it is the scheduler, the collector or another part of Go's runtime.
func (g *goroutine) isRuntime() bool {
	return g.id == trace.NoGoroutine || strings.HasPrefix(g.root, "runtime.") && g.root != "runtime.main"
}
