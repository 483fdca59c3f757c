package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/galestream/gale/core/internal/tracking"
)

// ackerQueueSize bounds the events that wait for an acker. An acker itself
// never waits for anything, so its senders cannot be held for long.
const ackerQueueSize = 2048

// An ackerExecutor connects one acker to the transport and the clock.
type ackerExecutor struct {
	job   *Job
	box   *mailbox[tracking.Event]
	acker *tracking.Acker
}

func (e *ackerExecutor) open() error { return nil }

func (e *ackerExecutor) close() { e.box.Close() }

func (e *ackerExecutor) run() {
	period := e.job.config.MessageTimeout / tracking.TicksPerTimeout
	var (
		chunk    []tracking.Event
		verdicts []tracking.Verdict
		due      <-chan time.Time // nil while there is nothing to time out
	)
	// The only signal that an acker gets is the one to close.
	for !e.job.aborted() && !e.box.Signalled() {
		tick := false
		if e.box.Park(true) {
			select {
			case <-e.box.Bell:
			case <-due:
				tick = true
			case <-e.job.ctx.Done():
			}
		} else {
			tick = fired(due)
		}

		// Events come first, so that an ack that arrived in time counts.
		chunk = e.box.Take(chunk)
		verdicts = verdicts[:0]
		for _, event := range chunk {
			if v, ok := e.acker.Apply(event); ok {
				verdicts = append(verdicts, v)
			}
		}
		e.box.Release(len(chunk))

		if tick {
			due = nil
			verdicts = append(verdicts, e.acker.Tick()...)
		}
		e.tell(verdicts)
		if due == nil && period > 0 && e.acker.Len() > 0 {
			due = time.After(period)
		}
	}
}

// tell sends each spout task its verdicts in one signal.
func (e *ackerExecutor) tell(verdicts []tracking.Verdict) {
	e.job.dropBatches(verdicts)
	slices.SortStableFunc(verdicts, func(a, b tracking.Verdict) int { return cmp.Compare(a.Spout, b.Spout) })
	for run := range runs(verdicts, func(v tracking.Verdict) int { return v.Spout }) {
		e.job.transport.sendSignal(signal{kind: signalVerdicts, to: TaskID(run[0].Spout), msg: slices.Clone(run)})
	}
}
