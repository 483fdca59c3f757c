package task

import (
	"maps"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
)

func TestTheLastTaskOfABatchGetsWhatAllHaveSent(t *testing.T) {
	var b barrier
	end := func(txid, counter uint64, hold int64) End {
		return End{Batch: protocol.BatchID{Txid: txid, Attempt: protocol.Attempt{Epoch: 1, Counter: counter}}, Senders: 1, Hold: hold}
	}
	early := []*tally{
		b.arrive(end(1, 0, 1), map[core.TaskID]int{7: 100}, 2),
		b.arrive(end(1, 1, 30), map[core.TaskID]int{7: 1}, 2),
		b.arrive(end(2, 1, 2), map[core.TaskID]int{7: 100}, 2),
		b.arrive(end(1, 0, 3), map[core.TaskID]int{7: 100}, 2),
	}
	if len(lo.Compact(early)) > 0 {
		t.Fatalf("a batch ended with one task, or with one of an older attempt: %v", early)
	}
	all := b.arrive(end(1, 1, 40), map[core.TaskID]int{7: 2, 8: 1}, 2)
	if all == nil || all.Senders != 2 || all.Hold != 30 || !maps.Equal(all.sent, map[core.TaskID]int{7: 3, 8: 1}) {
		t.Errorf("got %+v", all)
	}
}
