package core

import "time"

// tickOrigin has the names that Storm gives its tick tuples.
var tickOrigin = &origin{
	stream: &stream{Stream: Stream{Name: "__tick", Fields: []string{"every"}}, source: "__system"},
	task:   -1,
}

// IsTick reports whether t is a tick that [Declaration.Tick] asked for. A tick
// comes from task -1 of "__system" on the stream "__tick", and its one value is
// the period. It belongs to no tree, so it need not be acked.
func (t Tuple) IsTick() bool { return t.from == tickOrigin }

// A ticker signals one bolt executor at whole periods from its start. It is set
// again only when a tick has been handled, so ticks cannot pile up.
type ticker struct {
	every time.Duration
	start time.Time
	timer *time.Timer
	tuple Tuple
}

func newTicker(j *Job, to TaskID, every time.Duration) *ticker {
	return &ticker{
		every: every,
		start: time.Now(),
		timer: time.AfterFunc(every, func() { j.transport.sendSignal(signal{kind: signalTick, to: to}) }),
		tuple: Tuple{from: tickOrigin, few: [narrow]any{every}},
	}
}

func (t *ticker) set() { t.timer.Reset(t.every - time.Since(t.start)%t.every) }

// tick gives each task a tick, unless the job is only waiting to end and the
// executor has had no input since the last one. What bolts emit on ticks could
// otherwise keep the job busy for ever.
func (e *boltExecutor) tick() {
	if e.fed || e.job.busySpouts.Load() > 0 {
		for _, t := range e.tasks {
			if !e.job.aborted() {
				t.call(&e.ticker.tuple)
			}
		}
	}
	e.fed = false
	e.ticker.set()
}
