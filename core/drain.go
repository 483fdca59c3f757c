package core

import (
	"slices"
	"time"
)

// The end of the input travels down the graph as a notice from each executor to
// those of its subscribers. It is not final, since a spout may still replay, so
// an executor that sends a tuple after its notice owes another.

// An endNotifier sends one executor's notices.
type endNotifier struct {
	job   *Job
	to    []TaskID // an address for each executor downstream
	sent  bool
	emits uint64 // the executor's, at the last notice
}

func newEndNotifier(j *Job, c *component) endNotifier {
	h := endNotifier{job: j}
	for _, other := range j.topology.components {
		if other.subscribesTo(c) {
			for _, e := range other.Executors {
				h.to = append(h.to, e.Tasks[0])
			}
		}
	}
	return h
}

func (c *component) subscribesTo(source *component) bool {
	return slices.ContainsFunc(c.Inputs, func(s Subscription) bool { return s.Source == source.ID })
}

func (h *endNotifier) owes(emits uint64) bool { return !h.sent || emits != h.emits }

func (h *endNotifier) announce(emits uint64) {
	for _, to := range h.to {
		h.job.transport.sendSignal(signal{kind: signalEnded, to: to, msg: !h.sent})
	}
	h.sent = true
	h.emits = emits
}

// announceEnd sends a notice if no task has anything more for Next to emit.
func (e *spoutExecutor) announceEnd() {
	var emits uint64
	for _, t := range e.tasks {
		if !t.exhausted() {
			return
		}
		emits += t.out.emits
	}
	if e.notifier.owes(emits) {
		e.notifier.announce(emits)
	}
}

// An inputEnd is what a bolt executor knows of the end of its input.
type inputEnd struct {
	awaited int  // executors upstream that have yet to send their first notice
	noticed bool // a notice has come since the queue was last empty
	drained bool // the tasks have been told, and no tuple has come since
	untold  bool // of that, the executors downstream

	timer   *time.Timer // runs while held tuples delay the notice
	overdue bool        // it has run out
}

func newInputEnd(j *Job, c *component) inputEnd {
	end := inputEnd{noticed: true}
	for _, source := range j.topology.components {
		if c.subscribesTo(source) {
			end.awaited += len(source.Executors)
		}
	}
	return end
}

func (in *inputEnd) notice(first bool) {
	in.noticed = true
	if first {
		in.awaited--
	}
}

func (in *inputEnd) stopWaiting() {
	if in.timer != nil {
		in.timer.Stop()
	}
	in.timer = nil
	in.overdue = false
}

// drain is called when the queue is empty, so the notices that have been heard
// are behind their senders' tuples. It reports whether it has called the tasks.
func (e *boltExecutor) drain() bool {
	ended := e.end.noticed && e.end.awaited == 0 || e.closing
	e.end.noticed = false
	if !ended || e.end.drained {
		return false
	}
	e.end.drained = true
	e.end.untold = true
	e.end.stopWaiting()
	for _, t := range e.tasks {
		if !e.job.aborted() {
			t.drain()
		}
	}
	return true
}

// announceEnd passes the notice on once the tasks hold no tuple, from which more
// could follow. A bolt may also drop tuples without a word, so they are waited
// for only until they have timed out.
func (e *boltExecutor) announceEnd() {
	if !e.end.drained || len(e.notifier.to) == 0 {
		return
	}
	var emits uint64
	for _, t := range e.tasks {
		emits += uint64(t.counters.emitted.Load())
	}
	switch timeout := e.job.config.MessageTimeout; {
	case !e.end.untold && !e.notifier.owes(emits):
	case e.end.overdue || !slices.ContainsFunc(e.tasks, func(t *boltTask) bool { return t.held.any() }):
		e.end.untold = false
		e.notifier.announce(emits)
	case e.end.timer == nil && timeout > 0:
		e.end.timer = time.AfterFunc(timeout, func() {
			e.job.transport.sendSignal(signal{kind: signalOverdue, to: e.tasks[0].id})
		})
	}
}
