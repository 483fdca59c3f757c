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
	// Idle counts the receiver's siblings that were sent nothing and get no End. The receiver finishes the
	// batch for them too. It is zero between workers.
	Idle int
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

// End says that the task sends no more of the batch.
func (w *Work) End() {
	t := w.Task
	own := End{Batch: w.ID, Senders: 1 + w.Idle, Hold: w.Hold, Oversize: w.Oversize, Err: w.Err}
	all := t.group.barrier.arrive(own, w.sent, t.siblings)
	if all == nil {
		return
	}
	for bolt, tasks := range t.downstream {
		t.sendEnds(bolt, tasks, all)
	}
}

// sendEnds wakes the tasks of a bolt that must hear of the batch's end.
//
// Say that a small batch was one chunk, which went to the second of 64 decoding tasks. That task alone gets
// an End, with an Idle of 63, and counts as 64 at its own barrier and in its answer to the coordinator.
func (t *Task) sendEnds(bolt string, tasks []core.TaskID, all *tally) {
	// A task that hears from another worker too would wait for this one's End.
	skips := t.SkipsIdle && t.siblings == t.peers
	here := t.Worker(t.ID())
	var idle, busy []core.TaskID
	for _, to := range tasks {
		switch {
		case !skips || t.Worker(to) != here:
			t.emit(bolt, to, all.endFor(to, 0))
		case all.sent[to] == 0:
			idle = append(idle, to)
		default:
			busy = append(busy, to)
		}
	}
	if len(busy) == 0 && len(idle) > 0 {
		busy, idle = idle[:1], idle[1:]
	}
	for _, to := range busy {
		t.emit(bolt, to, all.endFor(to, len(idle)))
		idle = nil
	}
}

// barrier counts the tasks of one bolt on one worker as they finish a batch. The last sends the Ends
// for all, so a batch costs a message for each task downstream and not for each pair of tasks.
//
// Those Ends cannot overtake the other tasks' parts: an emit has put its tuple into the
// receiver's queue, or the one link to its worker, by the time that it returns.
type barrier struct {
	mu      sync.Mutex
	attempt newestAttempt
	tallies map[uint64]*tally // by txid
}

// tally is what the tasks that have finished a batch did.
type tally struct {
	End
	sent map[core.TaskID]int
}

func (t *tally) endFor(to core.TaskID, idle int) End {
	end := t.End
	end.Parts = t.sent[to]
	end.Idle = idle
	return end
}

// arrive adds a task's part of a batch. It returns the tally to the last of so many tasks, and otherwise nil.
func (b *barrier) arrive(own End, sent map[core.TaskID]int, tasks int) *tally {
	b.mu.Lock()
	defer b.mu.Unlock()
	live, first := b.attempt.enter(own.Batch.Attempt)
	if !live {
		return nil
	}
	if first {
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
