package window_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type event struct {
	At  time.Time
	Key string
}

type closed struct {
	Key   string
	Start time.Time `gale:"window_start"`
	Count int
}

var start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// input has more keys in each window than a step holds, in no order.
func input() (events []event) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 500 {
		events = append(events, event{start.Add(time.Duration(random.IntN(180)) * time.Second), fmt.Sprint("k", random.IntN(200))})
	}
	return events
}

// bruteForce returns the windows, which slide by a minute, by start and key.
func bruteForce(events []event, minutes int) (windows []closed) {
	counts := map[closed]int{}
	for _, e := range events {
		for back := range minutes {
			counts[closed{Key: e.Key, Start: e.At.Truncate(time.Minute).Add(-time.Duration(back) * time.Minute)}]++
		}
	}
	for window, count := range counts {
		window.Count = count
		windows = append(windows, window)
	}
	slices.SortFunc(windows, func(a, b closed) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Key, b.Key)) })
	return windows
}

func counts(topology *trident.Topology, minutes int) *trident.Table {
	return operatortest.Stream(topology, "events", input()).EventTime("At", time.Hour).GroupBy("Key").
		Window(ops.Sliding(time.Duration(minutes)*time.Minute, time.Minute)).PersistentAggregate("counts", ops.Count())
}

func TestWindowsCloseOnceAndInOrderOverSteps(t *testing.T) {
	for _, minutes := range []int{1, 3} {
		operatortest.Each(t, func(t *testing.T, tuning operatortest.Tuning) {
			topology, out := trident.New("counts"), tridenttest.NewOutput[closed]()
			counts(topology, minutes).Keep(time.Minute).Closed().To("out", out.Sink())
			job := operatortest.Finish(t, topology, tuning)

			want := bruteForce(input(), minutes)
			operatortest.Equal(t, out.Rows(), want)
			if steps := int(job.Stats().Txid); tuning.StepRows > 0 && steps < len(want)/(6*tuning.StepRows) {
				t.Errorf("%d windows closed in %d batches, with room for %d in each task", len(want), steps, tuning.StepRows)
			}
		})
	}
}

func TestALongerWindowWaitsForTheStepsThatFillIt(t *testing.T) {
	type total struct {
		Start time.Time `gale:"window_start"`
		Sum   int
		Last  string
	}
	var want []total
	for _, w := range bruteForce(input(), 1) {
		if start := w.Start.Truncate(2 * time.Minute); len(want) == 0 || !want[len(want)-1].Start.Equal(start) {
			want = append(want, total{Start: start})
		}
		want[len(want)-1].Sum += w.Count
		want[len(want)-1].Last = w.Key
	}
	operatortest.Each(t, func(t *testing.T, tuning operatortest.Tuning) {
		topology, out := trident.New("counts"), tridenttest.NewOutput[total]()
		counts(topology, 1).Closed().Window(ops.Tumbling(2*time.Minute)).
			PersistentAggregate("totals", ops.Sum("count"), ops.Last("Key")).Closed().To("out", out.Sink())
		operatortest.Finish(t, topology, tuning)
		operatortest.Equal(t, out.Rows(), want)
	})
}

func TestWindowsThatWereOpenCloseWhenThePipelineGainsClosed(t *testing.T) {
	operatortest.Each(t, func(t *testing.T, tuning operatortest.Tuning) {
		tuning.Dir = t.TempDir()
		before := trident.New("counts")
		counts(before, 1)
		if err := lo.Must(before.Run(t.Context(), trident.Config{Dir: tuning.Dir})).Close(); err != nil {
			t.Fatal(err)
		}
		topology, out := trident.New("counts"), tridenttest.NewOutput[closed]()
		counts(topology, 1).Closed().To("out", out.Sink())
		operatortest.Finish(t, topology, tuning)
		operatortest.Equal(t, out.Rows(), bruteForce(input(), 1))
	})
}
