package core

import (
	"cmp"
	"slices"
	"time"
)

// ackerQueueSize bounds the events that wait for an acker. An acker itself
// never waits for anything, so its senders cannot be held for long.
const ackerQueueSize = 2048

// An ackerExecutor connects one acker to the transport and the clock.
type ackerExecutor struct {
	job   *Job
	box   *mailbox[ackEvent]
	acker *acker
}

func (e *ackerExecutor) open() error { return nil }

func (e *ackerExecutor) close() { e.box.close() }

func (e *ackerExecutor) run() {
	period := e.job.config.MessageTimeout / ticksPerTimeout
	var (
		chunk    []ackEvent
		verdicts []verdict
		due      <-chan time.Time // nil while there is nothing to time out
	)
	// The only signal that an acker gets is the one to close.
	for !e.job.aborted() && !e.box.signalled.Load() {
		tick := false
		if e.box.park(true) {
			select {
			case <-e.box.bell:
			case <-due:
				tick = true
			case <-e.job.ctx.Done():
			}
		} else {
			tick = fired(due)
		}

		// Events come first, so that an ack that arrived in time counts.
		chunk, verdicts = e.box.take(chunk), verdicts[:0]
		for _, event := range chunk {
			if v, ok := e.acker.apply(event); ok {
				verdicts = append(verdicts, v)
			}
		}
		e.box.release(len(chunk))

		if tick {
			due, verdicts = nil, append(verdicts, e.acker.tick()...)
		}
		e.tell(verdicts)
		if due == nil && period > 0 && e.acker.trees.len > 0 {
			due = time.After(period)
		}
	}
}

// tell sends each spout task its verdicts in one signal.
func (e *ackerExecutor) tell(verdicts []verdict) {
	e.job.dropBatches(verdicts)
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return cmp.Compare(a.spout, b.spout) })
	for run := range runs(verdicts, func(v verdict) TaskID { return v.spout }) {
		e.job.transport.sendSignal(signal{kind: signalVerdicts, to: run[0].spout, msg: slices.Clone(run)})
	}
}
