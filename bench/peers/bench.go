package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// method rises with any change to the harness or the inputs that moves the figures, so that results are never mixed.
const method = 3

// A bench runs the chosen tasks, one engine at a time.
type bench struct {
	options
	root          string // of the repository
	setting       setting
	tasks         []task
	chosenEngines []string
	done          results
	built         map[string]built
	// broker is started when it is first needed.
	broker *broker
	// prepared has a function that removes each input in use, by its name.
	prepared map[string]func() error
}

func newBench(o options) (*bench, error) {
	b := &bench{options: o, built: map[string]built{}, prepared: map[string]func() error{}}
	names, err := choose(o.workloads, taskNames())
	if err != nil {
		return nil, err
	}
	b.tasks = lo.Filter(tasks(o.scale), func(t task, _ int) bool { return slices.Contains(names, t.name) })
	if b.chosenEngines, err = choose(o.engines, engineNames()); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(b.tasks, func(t task) bool { return len(b.enginesFor(t)) > 0 }) {
		return nil, fmt.Errorf("none of the engines %q runs any of the workloads %q", o.engines, o.workloads)
	}
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/galestream/gale").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the repository; run this in its folder bench: %w", err)
	}
	b.root = strings.TrimSpace(string(root))
	b.setting = describeSetting(b.root)
	b.setting.Clock = fmt.Sprintf("-warm %v -time %v -load %v, method %d", o.warm, o.timed, o.load, method)
	for _, dir := range lo.Ternary(b.profile == "", []*string{&b.work}, []*string{&b.work, &b.profile}) {
		if *dir, err = filepath.Abs(*dir); err != nil {
			return nil, err
		}
		if err := os.MkdirAll(*dir, 0o755); err != nil {
			return nil, err
		}
	}
	if b.records() {
		b.done, err = readResults(b.results, b.scale)
	}
	for _, r := range b.done {
		if was := r.Setting; was.Machine != b.setting.Machine || was.Clock != b.setting.Clock {
			return nil, fmt.Errorf("%s has results from %s with %s, which cannot be compared with new ones; give other -results", b.results, was.Machine, was.Clock)
		}
	}
	return b, err
}

func (b *bench) close() error {
	err := errors.Join(b.dropInputs(), os.RemoveAll(b.scratch()))
	if b.broker != nil {
		err = errors.Join(err, b.broker.stop())
	}
	return err
}

// scratch is the folder of the run at hand.
func (b *bench) scratch() string { return filepath.Join(b.work, "run") }

func (b *bench) enginesFor(t task) []string {
	extras := lo.Filter(t.extras, func(name string, _ int) bool { return b.all || slices.Contains(strings.Split(b.engines, ","), name) })
	return lo.Filter(slices.Concat(t.engines, extras), func(name string, _ int) bool { return slices.Contains(b.chosenEngines, name) })
}

// runAll makes and records the runs that are due.
func (b *bench) runAll(ctx context.Context) error {
	return b.eachTurn(func(t task, e engine, round int) error {
		if !b.isDue(t, e, round) {
			return nil
		}
		r, err := b.runOne(ctx, t, e, round)
		if err != nil {
			return err
		}
		b.done = b.done.with(r)
		if !b.records() {
			return nil
		}
		return appendResult(b.results, r)
	})
}

// eachTurn does all rounds of a task together, so that its input stays in the page cache. Engines take turns.
func (b *bench) eachTurn(do func(t task, e engine, round int) error) error {
	for i, t := range b.tasks {
		if i > 0 && t.input.name != b.tasks[i-1].input.name {
			if err := b.dropInputs(); err != nil {
				return err
			}
		}
		for round := 1; round <= b.rounds; round++ {
			for _, name := range b.enginesFor(t) {
				if err := do(t, engineNamed(name), round); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// isDue leaves out runs that have been done, and those that can change no ratio.
func (b *bench) isDue(t task, e engine, round int) bool {
	runs := b.done.of(t.name, e.name)
	if !b.again && slices.ContainsFunc(runs, func(r result) bool { return r.Round == round && r.Status != failed }) {
		return false
	}
	if b.all || !e.isPeer() || round == 1 {
		return true
	}
	if len(runs.measured()) == 0 {
		return !slices.ContainsFunc(runs, func(r result) bool { return r.Status == slow || r.Status == wrong })
	}
	runs = runs.measured()
	if e.lean {
		return false
	}
	if t.name == "latency" {
		return runs.median(p99) <= 1.5*b.done.bestPeer(t.name, p99, -1).median(p99)
	}
	near := e.name == "trident" && 20*runs.median(rate) >= b.done.of(t.name, "gale").measured().median(rate)
	return near || runs.median(rate) >= 0.75*b.done.bestPeer(t.name, rate, 1).median(rate)
}

// runOne says how a run went, also if that was badly. Its error ends the benchmark.
func (b *bench) runOne(ctx context.Context, t task, e engine, round int) (result, error) {
	if err := errors.Join(os.RemoveAll(b.scratch()), os.MkdirAll(b.scratch(), 0o755)); err != nil {
		return result{}, err
	}
	r := result{Workload: t.name, Engine: e.name, Round: round, Scale: b.scale, Status: ok, Setting: b.setting}
	if e.isPeer() {
		r.Setting.Revision = ""
	}
	var err error
	if same := b.done.of(t.sameLoad, e.name); !b.all && e.isPeer() && len(same) > 0 && same[0].Status == slow {
		r.Status, r.Records, r.Seconds, r.Note = slow, same[0].Records, same[0].Seconds, "not run: it loads the same keys as "+t.sameLoad
	} else {
		err = t.measure(b, ctx, t, e, &r)
	}
	switch {
	case ctx.Err() != nil:
		return result{}, context.Cause(ctx)
	case errors.Is(err, errInput):
		return result{}, err
	case err != nil:
		r = result{Workload: t.name, Engine: e.name, Round: round, Scale: b.scale, Setting: r.Setting,
			Status: lo.Ternary(errors.Is(err, errWrong), wrong, failed), Note: err.Error()}
	}
	who := e.name
	if e.checkout != "" {
		who += " of " + e.checkout
	}
	log.Printf("%s, %s, round %d: %s", t.name, who, round, r.summary())
	return r, nil
}

func (b *bench) dropInputs() (err error) {
	for _, remove := range b.prepared {
		if !b.keep {
			err = errors.Join(err, remove())
		}
	}
	clear(b.prepared)
	return err
}
