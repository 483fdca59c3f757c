package task

import (
	"cmp"
	"sync"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
)

// End says that some tasks of one bolt have sent all their parts of a batch to the receiver.
type End struct {
	Batch protocol.BatchID
	// Senders counts those tasks, and Parts what they sent.
	Senders, Parts int
	// Hold is the least watermark that an operator upstream has really reached, if one is
	// behind. Otherwise it is EndOfTime.
	Hold int64
	// Oversize is as in protocol.Read.
	Oversize bool
	// Err is why a DRPC call has failed upstream.
	Err error
}

func (e *End) add(other End) {
	e.Senders += other.Senders
	e.Parts += other.Parts
	e.Hold = min(e.Hold, other.Hold)
	e.Oversize = e.Oversize || other.Oversize
	e.Err = cmp.Or(e.Err, other.Err)
}

// barrier counts the tasks of one bolt on one worker as they finish a batch. The last sends the Ends
// for all, so a batch costs a message for each task downstream and not for each pair of tasks.
//
// Those Ends cannot overtake the other tasks' parts: an emit has put its tuple into the
// receiver's queue, or the one link to its worker, by the time that it returns.
type barrier struct {
	mu      sync.Mutex
	attempt protocol.Attempt
	tallies map[uint64]*tally // by txid
}

// tally is what the tasks that have finished a batch did.
type tally struct {
	End
	sent map[core.TaskID]int
}

// arrive adds a task's part of a batch. It returns the tally to the last of so many tasks, and otherwise nil.
func (b *barrier) arrive(own End, sent map[core.TaskID]int, tasks int) *tally {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch order := own.Batch.Attempt.Compare(b.attempt); {
	case order < 0:
		return nil
	case order > 0:
		b.attempt = own.Batch.Attempt
		b.tallies = map[uint64]*tally{}
	}
	t := b.tallies[own.Batch.Txid]
	if t == nil {
		t = &tally{End: End{Batch: own.Batch, Hold: protocol.EndOfTime}, sent: map[core.TaskID]int{}}
		b.tallies[own.Batch.Txid] = t
	}
	t.add(own)
	for to, parts := range sent {
		t.sent[to] += parts
	}
	if t.Senders < tasks {
		return nil
	}
	delete(b.tallies, own.Batch.Txid)
	return t
}
