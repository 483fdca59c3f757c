package protocol

import (
	"slices"
	"testing"

	"github.com/galestream/gale/coordinator"
)

func TestOnlyATrickleWaitsForTheGapBetweenBatches(t *testing.T) {
	first := BatchID{Txid: 1, Attempt: Attempt{Epoch: 1}}
	done := ReadDone{Batch: first, Records: 1}
	backlog := ReadDone{Batch: first, Records: 1, Progress: coordinator.Progress{More: true}}
	ready := Ready{Attempt: first.Attempt}
	for name, c := range map[string]struct {
		bounded bool
		// The second batch must start at the last of these, and no sooner.
		events []Event
	}{
		"a trickle":            {events: []Event{done, ready, rested{}}},
		"a record after a gap": {events: []Event{done, rested{}, ready}},
		"a backlog":            {events: []Event{backlog}},
		"bounded input":        {bounded: true, events: []Event{done, ready}},
		"a Sync":               {events: []Event{done, ready, Sync{}}},
	} {
		m, _ := newMachine(Config{
			Epoch: 1, Readers: []ReaderConfig{{Bounded: c.bounded}}, Decoders: 1, Writers: 1,
			Batch: coordinator.Limit{Rows: 10, Bytes: 100}, InFlight: 3, Paced: true, Now: func() int64 { return 1 },
		})
		startsBatch := func(e Event) bool {
			return slices.ContainsFunc(m.step(e), func(a Action) bool {
				_, isRead := a.(Read)
				return isRead
			})
		}
		if !startsBatch(ready) {
			t.Fatalf("%s: the first batch waited", name)
		}
		for i, e := range c.events {
			if got := startsBatch(e); got != (i == len(c.events)-1) {
				t.Errorf("%s: event %d, %T, starts a batch: %v", name, i, e, got)
			}
		}
	}
}

func TestTheGapGrowsWithWhatACommitWrites(t *testing.T) {
	small := gapAfter(100)
	if gapAfter(0) != shortestGap || small <= shortestGap || small >= longestGap || gapAfter(1<<31) != longestGap {
		t.Errorf("the gap after one small delta is %v, or another is out of its bounds", small)
	}
}
