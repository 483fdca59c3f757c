package patterns_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
	"github.com/galestream/gale/core/patterns"
)

// A point is a tuple's id and its place in milliseconds or in the count.
type point struct{ id, at int }

// bruteForce tries every start from first on, and lists the windows that hold a
// point and end by limit, and the ids that are in no other.
func bruteForce(points []point, first, size, slide, limit int) (windows [][]any, done []int) {
	points = slices.Clone(points)
	slices.SortStableFunc(points, func(a, b point) int { return a.at - b.at })
	open := make(map[int]bool)
	for start := first; len(points) > 0 && start <= points[len(points)-1].at; start += slide {
		var ids []int
		for _, p := range points {
			if start <= p.at && p.at < start+size {
				ids, open[p.id] = append(ids, p.id), start+size > limit
			}
		}
		if len(ids) > 0 && start+size <= limit {
			windows = append(windows, []any{start, ids})
		}
	}
	for _, p := range points {
		if !open[p.id] {
			done = append(done, p.id)
		}
	}
	return windows, done
}

func TestWindowsEqualBruteForce(t *testing.T) {
	for seed := range 150 {
		kind := []string{"count", "clock", "event"}[seed%3]
		simulate(t, fmt.Sprint(kind, seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			size, lateness := 1+random.IntN(12), random.IntN(8)
			slide := 1 + random.IntN(size)
			now := func() int { return int(time.Now().UnixMilli()) }
			describe := func(w patterns.Window) error { return w.Emit(w.Start.UnixMilli(), firstValues(w.Tuples)) }

			var factory func() core.Bolt
			first := -200 * slide
			switch kind {
			case "count":
				factory, first = patterns.CountWindows{Size: size, Slide: slide, Func: describe}.New, first-size
			case "clock":
				factory = patterns.TimeWindows{Size: time.Duration(size) * ms, Slide: time.Duration(slide) * ms, Func: describe}.New
				first += now() / slide * slide
			case "event":
				factory = patterns.EventWindows{
					TimeField: "at", Size: time.Duration(size) * ms, Slide: time.Duration(slide) * ms, Lateness: time.Duration(lateness) * ms, Func: describe,
				}.New
			}
			b := core.NewBuilder("property")
			bolt := b.Bolt("bolt", factory).Output("start", "ids").Stream(patterns.LateStream, "id")
			feeders := make([]*coretest.Feeder, 1+random.IntN(3))
			fed := make([][]int, len(feeders)) // our ids, by the feeder's
			latest := slices.Repeat([]int{math.MinInt32}, len(feeders))
			for i := range feeders {
				feeders[i] = coretest.Feed(b, fmt.Sprint("in", i), "id", "at")
				bolt.From(fmt.Sprint("in", i), core.Global())
			}
			out, lateOut := coretest.Capture(b, "bolt"), coretest.CaptureStream(b, "bolt", patterns.LateStream)
			run := coretest.Start(t, b, core.Config{})

			var points []point
			var late []int
			check := func(limit int) {
				t.Helper()
				want, done := bruteForce(points, first, size, slide, limit)
				if kind == "count" {
					for _, w := range want {
						w[0] = time.Time{}.UnixMilli()
					}
				}
				var acked []int
				for i, f := range feeders {
					for _, id := range f.Acked() {
						acked = append(acked, fed[i][id-1])
					}
				}
				expect(t, "windows", out.Values(), fmt.Sprint(want))
				expect(t, "late", firstValues(lateOut.Tuples()), fmt.Sprint(late))
				expect(t, "acked", slices.Sorted(slices.Values(acked)), fmt.Sprint(slices.Sorted(slices.Values(append(done, late...)))))
				if t.Failed() {
					t.Fatalf("size %d, slide %d, lateness %d, points %v", size, slide, lateness, points)
				}
			}

			trend, limit := -60, math.MinInt32 // event times cross 1970
			for id := range 40 {
				step := random.IntN(4) + 30*(random.IntN(12)/11)
				run.Advance(time.Duration(step) * ms)
				trend += step
				from, at := random.IntN(len(feeders)), trend-random.IntN(12)
				feeders[from].Emit(id, at)
				fed[from] = append(fed[from], id)
				run.Settle()

				switch {
				case kind == "count":
					points, limit = append(points, point{id, id}), id+1
				case kind == "clock":
					points, limit = append(points, point{id, now()}), now()
				case at < limit:
					late = append(late, id)
				default:
					points = append(points, point{id, at})
				}
				latest[from] = max(latest[from], at)
				if kind == "event" {
					limit = slices.Min(latest) - lateness
				}
				check(limit)
			}
			run.Stop()
			check(math.MaxInt)
		})
	}
}
