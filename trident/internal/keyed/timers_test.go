package keyed

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/task"
)

func tiesByKey(timers []Timer) (*batch.Column, error) {
	return col.Build(len(timers), func(dst []byte, i int) []byte { return append(dst, timers[i].Key...) }), nil
}

// spelled returns some timers as text, by time and key.
func spelled(timers []Timer) []string {
	sorted := slices.SortedFunc(slices.Values(timers), func(a, b Timer) int {
		return cmp.Or(cmp.Compare(a.At, b.At), slices.Compare(a.Key, b.Key), cmp.Compare(len(a.Payload), len(b.Payload)))
	})
	return lo.Map(sorted, func(t Timer, _ int) string { return fmt.Sprintf("%d/%s/%d/%d", t.At, t.Key, t.Shard, len(t.Payload)) })
}

// Each step must fire just the timers before its frontier, whatever the limit, and the steps must come to an end.
func TestTimersMatchASortedList(t *testing.T) {
	for _, limit := range []task.Limit{{Rows: 10, Bytes: 1 << 20}, {Rows: 70, Bytes: 1 << 20}, {Rows: 1000, Bytes: 3000}} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			const maxSteps = 1000
			r := newRig(t)
			random := rand.New(rand.NewPCG(11, 12))
			timers := NewTimers(r.values, tiesByKey, limit.Rows)
			var model []Timer
			steps, splits := 0, 0
			for _, watermark := range []int64{-10, -9, -8, 0, 1, 20, protocol.EndOfTime} {
				for range 40 {
					// Half are for one instant, and some of those have the same tie.
					key := random.IntN(100)
					timer := Timer{Shard: key % 3, Key: fmt.Append(nil, key), Payload: []byte(strings.Repeat("p", random.IntN(100)))}
					if watermark > 0 || random.IntN(2) == 0 {
						timer.At = min(watermark, 100) + random.Int64N(30)
					}
					timers.Set(timer)
					model = append(model, timer)
				}
				for done := false; !done; steps++ {
					if steps == maxSteps {
						t.Fatalf("%d timers are left after %d steps", len(model), steps)
					}
					reach, _ := lo.Must2(timers.Load(watermark, limit))
					due := lo.Must(timers.Take(reach))
					if len(due) > 0 && random.IntN(4) == 0 { // another task has stopped sooner
						other := due[random.IntN(len(due))]
						reach = protocol.Frontier{Through: other.At - 1, Tie: other.Key}
						due = lo.Must(timers.PutBack(due, reach))
					}
					want, later := lo.FilterReject(model, func(t Timer, _ int) bool { return t.At <= reach.For(t.Key) })
					if !slices.Equal(spelled(due), spelled(want)) {
						t.Fatalf("before %v, %v fired; want %v", reach, spelled(due), spelled(want))
					}
					model = later
					r.wantPending(timers, model)

					done = reach.Through == watermark
					stoppedAt := protocol.EndOfTime
					if !done {
						stoppedAt = reach.Through + 1
					}
					if reach.Splits() {
						splits++
					}
					r.check(timers.Save(r.work, stoppedAt))
					r.commit()
					if steps%25 == 24 { // a restart forgets the ties
						timers = NewTimers(r.values, tiesByKey, limit.Rows)
					}
				}
			}
			r.wantEmpty()
			if splits == 0 {
				t.Error("no step ended within an instant")
			}
		})
	}
}

func (r *rig) wantPending(timers *Timers, want []Timer) {
	r.Helper()
	var got []Timer
	for shard := range 3 {
		r.check(timers.Pending(shard, func(t Timer) bool {
			t.Key = slices.Clone(t.Key)
			got = append(got, t)
			return true
		}))
	}
	if !slices.Equal(spelled(got), spelled(want)) {
		r.Fatalf("%v are pending; want %v", spelled(got), spelled(want))
	}
}
