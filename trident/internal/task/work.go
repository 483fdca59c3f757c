package task

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

// Work is one task's part of one batch. It is dropped whole if the attempt fails.
type Work struct {
	ID   protocol.BatchID
	Task *Task

	// Parts is the inbox: all of the batch's input, unless the Handler is a Streamer.
	Parts Parts
	// Prepare and Gate are set if the task subscribes to them.
	Prepare *protocol.Prepare
	Gate    *protocol.Gate
	// Hold is as in End. It comes from upstream, and goes downstream when the task is done.
	Hold int64
	// Oversize is as in protocol.Read.
	Oversize bool
	// Idle is as in End.
	Idle int
	// Err is why a DRPC call has failed.
	Err error
	// Filtered counts the rows that the task's filters have dropped.
	Filtered int
	// Prepared is a stateful task's answer so far.
	Prepared protocol.Prepared

	// Place and Origins are those of the rows that are going through the chained operators.
	Place   Place
	Origins Origins

	// senders counts the upstream tasks that are done. missing is the parts that they sent, less those received.
	senders, missing int
	// held is the work's share of Budget.held.
	held int64
	// inbox is the size of Parts, in a task that may spill them.
	inbox   int
	spill   *spill
	sent    map[core.TaskID]int
	letters *batch.Writer[DeadLetter]
	// letter is the one being written, which is here to spare an allocation.
	letter DeadLetter
	locals []local
}

// local is a value that an operator keeps for one batch.
type local struct{ owner, value any }

// NewWork begins the task's part of a batch.
func (t *Task) NewWork(id protocol.BatchID) *Work {
	return &Work{
		ID: id, Task: t, Hold: protocol.EndOfTime, Place: Place{Task: t.Index()},
		Prepared: protocol.Prepared{Batch: id, Task: int(t.ID())},
	}
}

// Local returns the value that an operator keeps for this batch. It is zero at first.
func Local[T any](w *Work, owner any) *T {
	for _, l := range w.locals {
		if l.owner == owner {
			return l.value.(*T)
		}
	}
	value := new(T)
	w.locals = append(w.locals, local{owner: owner, value: value})
	return value
}

// First reports whether this is the first batch since the job started.
func (w *Work) First() bool { return w.Prepare.Previous.Attempt.Epoch != w.ID.Attempt.Epoch }

// Account counts bytes against the budget until the task is done with the batch, and reports whether they fit.
func (w *Work) Account(bytes int) bool {
	w.held += int64(bytes)
	return w.Task.group.budget.hold(w.ID.Attempt, int64(bytes))
}

func (w *Work) release() {
	if w.spill != nil {
		w.spill.file.Close()
		w.spill = nil
	}
	if w.held != 0 {
		w.Account(-int(w.held))
	}
}

// Send sends a part to one task of a bolt.
func (w *Work) Send(bolt string, index int, p Part) {
	p.Batch = w.ID
	p.Place = w.Place
	p.Oversize = w.Oversize
	to := w.Task.downstream[bolt][index]
	if w.sent == nil {
		w.sent = map[core.TaskID]int{}
	}
	w.sent[to]++
	if !failpoint.Befalls("task/lose tuple") {
		w.Task.emit(bolt, to, p)
	}
}

// SendByKey gives each task of a bolt a copy of the rows of its shards.
func (w *Work) SendByKey(bolt string, p Part) {
	tasks := w.Task.Width(bolt)
	picked := slices.Grow(w.Task.picked[:0], tasks)[:tasks]
	for i := range picked {
		picked[i] = picked[i][:0]
	}
	w.Task.picked = picked
	for row, hash := range p.Hashes.Uints() {
		owner := state.Owner(state.ShardOf(hash), tasks)
		picked[owner] = append(picked[owner], int32(row))
	}
	w.SendPicked(bolt, p, picked)
}

// SendByShard is SendByKey for rows whose order matters only within a key. Each task gets its
// rows in order of shard, which is how its table takes them, so that it reads and writes neighbours together.
func (w *Work) SendByShard(bolt string, p Part) {
	hashes := p.Hashes.Uints()
	var next [state.Shards]int32
	for _, hash := range hashes {
		next[uint8(state.ShardOf(hash))]++
	}
	total := int32(0)
	for shard, count := range next {
		next[shard] = total
		total += count
	}
	sorted := slices.Grow(w.Task.sorted[:0], len(hashes))[:len(hashes)]
	w.Task.sorted = sorted
	for row, hash := range hashes {
		shard := uint8(state.ShardOf(hash))
		sorted[next[shard]] = int32(row)
		next[shard]++
	}
	tasks := w.Task.Width(bolt)
	picked := make([][]int32, tasks)
	start := int32(0)
	for shard, end := range next {
		owner := state.Owner(shard, tasks)
		picked[owner] = sorted[start-int32(len(picked[owner])) : end]
		start = end
	}
	w.SendPicked(bolt, p, picked)
}

// SendPicked gives each task of a bolt a copy of the rows that are picked for it.
func (w *Work) SendPicked(bolt string, p Part, picked [][]int32) {
	for index, rows := range picked {
		if len(rows) > 0 {
			w.Send(bolt, index, p.Gather(rows))
		}
	}
}
