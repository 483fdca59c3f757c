package core

import (
	"slices"
	"time"
)

// noteStall keeps the time since which the task has needed an answer to go on.
func (t *spoutTask) noteStall() {
	switch stalled := t.active && !t.finished && (t.idle && t.full || t.atMaxPending()); {
	case !stalled:
		t.clearStall()
	case t.stalledAt.Load() == 0:
		t.stalledAt.Store(int64(t.job.now()))
		t.job.mesh.noteSpouts(0)
	}
}

func (t *spoutTask) clearStall() {
	if t.stalledAt.Load() != 0 {
		t.stalledAt.Store(0)
		t.job.mesh.noteSpouts(0)
	}
}

// Stalled returns the longest time for which any spout task upstream of this one
// has been unable to emit until it hears an ack or a fail: it is at its max
// pending, or has returned [ErrFull]. A bolt that holds tuples until more come can
// tell from this whether its input has merely paused or is waiting for it.
func (t *Task) Stalled() (longest time.Duration) {
	j := t.slot.job
	upstream := []*component{t.slot.component}
	for _, c := range slices.Backward(j.topology.components) {
		if !slices.ContainsFunc(upstream, func(below *component) bool { return below.subscribesTo(c) }) {
			continue
		}
		upstream = append(upstream, c)
		for _, id := range c.Tasks {
			if at := j.slots[id-1].stalledAt.Load(); at != 0 {
				longest = max(longest, time.Duration(int64(j.now())-at))
			}
		}
	}
	return longest
}
