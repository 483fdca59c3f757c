package process_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type event struct {
	At  time.Time
	Key string
	N   int
}

// call is a call of the function. N is zero for a timer.
type call struct {
	Key  string
	When time.Time
	N    int
}

const beat = 7 * time.Minute

var start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

type emitted struct {
	When time.Time
	N    int
}

// heartbeat begins to beat at a key's first row, and never stops by itself.
func heartbeat() ops.Processor {
	type state struct{ Beating bool }
	return ops.Stateful(func(_ context.Context, k *ops.Key[state, emitted], e event) error {
		if !k.State.Beating {
			k.State.Beating = true
			k.SetTimer(k.Now().Add(beat))
		}
		k.Emit(emitted{k.Now(), e.N})
		return nil
	}, func(_ context.Context, k *ops.Key[state, emitted]) error {
		k.SetTimer(k.Now().Add(beat))
		k.Emit(emitted{When: k.Now()})
		return nil
	})
}

// input is out of order over six hours, and has one instant with more rows, and later more timers, than a step holds.
func input() (events []event) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 250 {
		e := event{At: start, Key: fmt.Sprintf("k%03d", i), N: i + 1}
		if i >= 130 {
			e.At = start.Add(time.Duration(random.IntN(6*60)) * time.Minute)
			e.Key = fmt.Sprintf("k%03d", random.IntN(4))
		}
		events = append(events, e)
	}
	return events
}

// bruteForce is for a job whose watermark stays before all rows until it is finished. A key
// beats up to its last row, and once more.
func bruteForce(events []event) (calls []call) {
	for key, own := range lo.GroupBy(events, func(e event) string { return e.Key }) {
		byTime := func(a, b event) int { return a.At.Compare(b.At) }
		first, last := slices.MinFunc(own, byTime).At, slices.MaxFunc(own, byTime).At
		for at := first; !at.After(last); at = at.Add(beat) {
			calls = append(calls, call{key, at.Add(beat), 0})
		}
		for _, e := range own {
			calls = append(calls, call{key, e.At, e.N})
		}
	}
	slices.SortFunc(calls, func(a, b call) int {
		return cmp.Or(a.When.Compare(b.When), cmp.Compare(a.N, b.N), cmp.Compare(a.Key, b.Key))
	})
	return calls
}

func TestRowsAndTimersKeepTheirOrderOverSteps(t *testing.T) {
	events := input()
	operatortest.Each(t, func(t *testing.T, tuning operatortest.Tuning) {
		topology, out := trident.New("beats"), tridenttest.NewOutput[call]()
		calls, _ := operatortest.Stream(topology, "events", events).EventTime("At", 48*time.Hour).GroupBy("Key").Process("beats", heartbeat())
		calls.To("out", out.Sink())
		operatortest.Finish(t, topology, tuning)
		operatortest.Equal(t, out.Rows(), bruteForce(events))
	})
}

// pass emits each row as it is.
func pass() ops.Processor {
	type passed struct {
		At time.Time
		N  int
	}
	return ops.Stateful(func(_ context.Context, k *ops.Key[struct{}, passed], e event) error {
		k.Emit(passed{e.At, e.N})
		return nil
	}, nil)
}

// The second function must not take a key's last row so far for its last, while the first has more to emit.
func TestAProcessWaitsForAnOperatorUpstreamThatIsBehind(t *testing.T) {
	events := input()
	operatortest.Each(t, func(t *testing.T, tuning operatortest.Tuning) {
		topology, out := trident.New("beats"), tridenttest.NewOutput[call]()
		rows, _ := operatortest.Stream(topology, "events", events).EventTime("At", 48*time.Hour).GroupBy("Key").Process("pass", pass())
		calls, _ := rows.GroupBy("Key").Process("beats", heartbeat())
		calls.To("out", out.Sink())
		operatortest.Finish(t, topology, tuning)
		operatortest.Equal(t, out.Rows(), bruteForce(events))
	})
}

func TestTimersOnTheClockAllFireInSteps(t *testing.T) {
	limits.StepRows = 10
	defer func() { limits.StepRows = 0 }()
	h := tridenttest.New(t)
	in, out := tridenttest.NewInput[event](h, 1), tridenttest.NewOutput[call]()
	topology := trident.New("beats")
	calls, _ := topology.Stream("events", in.Source(), format.JSON[event]()).GroupBy("Key").Process("beats", heartbeat())
	calls.To("out", out.Sink())
	h.Start(topology)
	in.Feed(input()[:130]...)
	before := h.Job().Stats().Txid
	h.Advance(2 * beat)

	beats := lo.CountValuesBy(out.Rows()[130:], func(c call) string { return c.Key })
	operatortest.Equal(t, lo.Values(beats), slices.Repeat([]int{2}, 130))
	if steps := h.Job().Stats().Txid - before; steps < 3 {
		t.Errorf("130 timers fired in %d batches, with room for 10 in each task", steps)
	}
}

// A run without the functions commits a record that no longer says how far they had come.
func TestFunctionsThatWereLeftOutBetweenStepsGoOnInOrder(t *testing.T) {
	events := input()
	without := trident.New("beats")
	operatortest.Stream(without, "events", events).To("events", tridenttest.NewOutput[event]().Sink())

	topology, out := trident.New("beats"), tridenttest.NewOutput[call]()
	rows, _ := operatortest.Stream(topology, "events", events).EventTime("At", 48*time.Hour).GroupBy("Key").Process("pass", pass())
	calls, _ := rows.GroupBy("Key").Process("beats", heartbeat())
	calls.To("out", out.Sink())
	operatortest.Finish(t, topology, operatortest.Tuning{Parallelism: 2, StepRows: 20, Crashes: []int{3}, Meanwhile: without})
	operatortest.Equal(t, out.Rows(), bruteForce(events))
}

func TestTimersThatSetTimersCatchUpWithTheClockInSteps(t *testing.T) {
	const room, beats = 10, 100
	limits.StepRows = room
	defer func() { limits.StepRows = 0 }()
	h := tridenttest.New(t)
	in, out := tridenttest.NewInput[event](h, 1), tridenttest.NewOutput[call]()
	topology := trident.New("beats")
	calls, _ := topology.Stream("events", in.Source(), format.JSON[event]()).GroupBy("Key").Process("beats", heartbeat())
	calls.To("out", out.Sink())
	h.Start(topology)
	in.Feed(event{At: start, Key: "a", N: 1})
	before := h.Job().Stats().Txid
	h.Advance(beats * beat)

	rows := out.Rows()
	want := lo.Times(beats, func(i int) call { return call{Key: "a", When: rows[0].When.Add(time.Duration(i+1) * beat)} })
	operatortest.Equal(t, rows[1:], want)
	if steps := h.Job().Stats().Txid - before; steps < beats/room {
		t.Errorf("%d timers fired in %d batches, with room for %d in each", beats, steps, room)
	}
}

func TestManyEmittedRowsLeaveWhileTheFunctionRuns(t *testing.T) {
	const each = 3000
	events := input()[:8]
	var made, mostHeld, passed atomic.Int64
	many := ops.Stateful(func(_ context.Context, k *ops.Key[struct{}, emitted], e event) error {
		for i := range each {
			k.Emit(emitted{e.At, e.N*each + i})
		}
		mostHeld.Store(max(mostHeld.Load(), made.Add(each)-passed.Load()))
		return nil
	}, nil)
	count := ops.Filter("N", func(int) bool { return passed.Add(1) > 0 })
	topology, out := trident.New("many"), tridenttest.NewOutput[call]()
	calls, _ := operatortest.Stream(topology, "events", events).GroupBy("Key").Process("many", many)
	calls.Each(count).To("out", out.Sink())
	operatortest.Finish(t, topology, operatortest.Tuning{Parallelism: 1})

	operatortest.Equal(t, lo.Map(out.Rows(), func(c call, _ int) int { return c.N }), lo.RangeFrom(each, 8*each))
	if mostHeld.Load() > 2*each {
		t.Errorf("%d rows were held at once", mostHeld.Load())
	}
}
