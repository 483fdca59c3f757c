package core

import (
	"context"
	"slices"
	"time"

	"github.com/galestream/gale/core/internal/tracking"
)

// A boltExecutor runs consecutive tasks of one bolt.
type boltExecutor struct {
	job      *Job
	box      *mailbox[envelope]
	sender   *sender
	tasks    []*boltTask
	signals  []signal
	closing  bool
	ticker   *ticker // nil if the bolt gets no ticks
	fed      bool    // there has been input since the last tick
	end      inputEnd
	notifier endNotifier
	busy     *stopwatch

	_ [cacheLine]byte // it is used for every tuple, and must not share a line with another executor's
}

func newBoltExecutor(j *Job, c *component, ids []TaskID, box *mailbox[envelope]) *boltExecutor {
	sender := newSender(j)
	e := &boltExecutor{job: j, box: box, sender: sender, end: newInputEnd(j, c), notifier: newEndNotifier(j, c)}
	for _, id := range ids {
		s := j.newTaskState(c, id)
		if id == ids[0] {
			e.busy, sender.busy = &s.counters.busy, &s.counters.busy
		}
		t := &boltTask{taskState: s, basic: c.Kind == KindBasicBolt, out: Collector{router: newRouter(s, sender)}}
		if c.Kind == KindBatchBolt {
			t.batches = &batchRunner{t, make(map[uint64]*openBatch)}
		}
		e.tasks = append(e.tasks, t)
	}
	return e
}

func (e *boltExecutor) task(id TaskID) *boltTask { return e.tasks[id-e.tasks[0].id] }

func (e *boltExecutor) open() error {
	for _, t := range e.tasks {
		if err := t.prepare(); err != nil {
			return err
		}
	}
	return nil
}

func (e *boltExecutor) close() {
	e.box.Close()
	e.sender.bundling = false
	defer e.sender.acks.stop()
	for _, t := range e.tasks {
		if t.task != nil {
			e.job.noteEndError(t.taskState, t.cleanup())
		}
		t.out.router.closed = true
	}
}

func (e *boltExecutor) run() {
	if first := e.tasks[0]; first.component.Tick > 0 {
		e.ticker = newTicker(e.job, first.id, first.component.Tick)
		defer e.ticker.timer.Stop()
	}
	defer e.end.stopWaiting()
	e.busy.start(e.job)
	defer e.busy.stop(e.job)
	detach := context.AfterFunc(e.job.ctx, e.box.Bell.Ring)
	defer detach()
	var chunk []envelope
	for e.attend() {
		// The order to close comes after the last tuple, so an empty queue that is
		// seen after it stays empty.
		chunk = e.box.Take(chunk)
		switch {
		case len(chunk) > 0:
			e.end.drained = false
			e.execute(chunk)
		case e.drain(): // which may have sent messages to attend to
		case e.closing:
			return
		default:
			e.announceEnd()
			if e.box.Park(true) {
				e.rest()
			}
		}
	}
}

// rest waits for the bell alone. A select that also watched the job's context would
// have all executors take that context's lock, twice for each wake-up.
func (e *boltExecutor) rest() {
	e.busy.stop(e.job)
	<-e.box.Bell
	e.busy.start(e.job)
}

func (e *boltExecutor) execute(chunk []envelope) {
	for part := range slices.Chunk(chunk, e.box.Stride()) {
		for i := range part {
			if !e.attend() {
				return
			}
			e.fed = true
			e.sender.bundling = i+1 < len(part)
			e.task(part[i].to).execute(&part[i].tuple)
			part[i] = envelope{}
		}
		if len(part) > 1 {
			e.sender.sendAcks()
		}
		e.box.Release(len(part))
	}
}

// attend handles the signals that have arrived, and reports whether to go on.
func (e *boltExecutor) attend() bool {
	if e.box.Signalled() {
		e.signals = e.box.TakeSignals(e.signals)
		for _, s := range e.signals {
			if !e.job.aborted() {
				e.obey(s)
			}
		}
		clear(e.signals)
	}
	return !e.job.aborted()
}

func (e *boltExecutor) obey(s signal) {
	t := e.task(s.to)
	switch s.kind {
	case signalMessage:
		t.receive(s.msg)
	case signalRestart:
		if t.accept(s.msg.(restartOrder)) {
			t.restart()
		}
	case signalTick:
		e.tick()
	case signalDrop:
		for _, t := range e.tasks {
			t.batches.dropFailed(s.msg.(map[tracking.RootID]bool))
		}
	case signalEnded:
		e.end.notice(s.msg.(bool))
	case signalOverdue:
		e.end.overdue = true
	case signalClose:
		e.closing = true
	}
}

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
