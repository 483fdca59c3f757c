package session_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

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
	End   time.Time `gale:"window_end"`
	Count int
}

const gap = 10 * time.Second

// input gives three keys hundreds of sessions, in no order, so that later rows join and bridge earlier ones.
func input() (events []event) {
	random := rand.New(rand.NewPCG(5, 6))
	start := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	for range 1200 {
		events = append(events, event{start.Add(time.Duration(random.IntN(6000)) * time.Second), fmt.Sprint("k", random.IntN(3))})
	}
	return events
}

func bruteForce(events []event) (sessions []closed) {
	events = slices.Clone(events)
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.Key, b.Key), a.At.Compare(b.At)) })
	for _, e := range events {
		if n := len(sessions); n == 0 || sessions[n-1].Key != e.Key || !e.At.Before(sessions[n-1].End) {
			sessions = append(sessions, closed{Key: e.Key, Start: e.At})
		}
		last := &sessions[len(sessions)-1]
		last.End = e.At.Add(gap)
		last.Count++
	}
	slices.SortFunc(sessions, byEnd)
	return sessions
}

func byEnd(a, b closed) int { return cmp.Or(a.End.Compare(b.End), cmp.Compare(a.Key, b.Key)) }

func TestManyOpenSessionsOfAKeyJoinUpAndCloseInOrder(t *testing.T) {
	events := input()
	operatortest.Each(t, func(t *testing.T, tuning operatortest.Tuning) {
		topology, out := trident.New("visits"), tridenttest.NewOutput[closed]()
		visits := operatortest.Stream(topology, "events", events).EventTime("At", 2*time.Hour).
			GroupBy("Key").Window(ops.Session(gap)).PersistentAggregate("visits", ops.Count())
		visits.Closed().To("out", out.Sink())
		operatortest.Finish(t, topology, tuning)

		want := bruteForce(events)
		operatortest.Equal(t, out.Rows(), want)
		kept := operatortest.Rows[closed](t, visits)
		slices.SortFunc(kept, byEnd)
		operatortest.Equal(t, kept, want)
	})
}
