package core

import "slices"

// A boltExecutor runs consecutive tasks of one bolt.
type boltExecutor struct {
	job     *Job
	box     *mailbox[envelope]
	outbox  *outbox
	tasks   []*boltTask
	signals []signal
	closing bool
	ticker  *ticker // nil if the bolt gets no ticks
	fed     bool    // there has been input since the last tick
	end     inputEnd
	herald  herald
	busy    *stopwatch

	_ [cacheLine]byte // it is used for every tuple, and must not share a line with another executor's
}

func newBoltExecutor(j *Job, c *component, ids []TaskID, box *mailbox[envelope]) *boltExecutor {
	outbox := newOutbox(j)
	e := &boltExecutor{job: j, box: box, outbox: outbox, end: newInputEnd(j, c), herald: newHerald(j, c)}
	for _, id := range ids {
		s := j.newSlot(c, id)
		if id == ids[0] {
			e.busy, outbox.busy = &s.counters.busy, &s.counters.busy
		}
		t := &boltTask{slot: s, basic: c.Kind == KindBasicBolt, out: Collector{router: newRouter(s, outbox)}}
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
	e.box.close()
	e.outbox.bundling = false
	defer e.outbox.acks.stop()
	for _, t := range e.tasks {
		if t.task != nil {
			e.job.noteEndError(t.slot, t.cleanup())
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
	var chunk []envelope
	for e.attend() {
		// The order to close comes after the last tuple, so an empty queue that is
		// seen after it stays empty.
		chunk = e.box.take(chunk)
		switch {
		case len(chunk) > 0:
			e.end.drained = false
			e.execute(chunk)
		case e.drain(): // which may have sent messages to attend to
		case e.closing:
			return
		default:
			e.announceEnd()
			if e.box.park(true) {
				e.busy.await(e.job, e.box.bell)
			}
		}
	}
}

func (e *boltExecutor) execute(chunk []envelope) {
	for part := range slices.Chunk(chunk, e.box.stride()) {
		for i := range part {
			if !e.attend() {
				return
			}
			e.fed, e.outbox.bundling = true, i+1 < len(part)
			e.task(part[i].to).execute(&part[i].tuple)
			part[i] = envelope{}
		}
		if len(part) > 1 {
			e.outbox.sendAcks()
		}
		e.box.release(len(part))
	}
}

// attend handles the signals that have arrived, and reports whether to go on.
func (e *boltExecutor) attend() bool {
	if e.box.signalled.Load() {
		e.signals = e.box.takeSignals(e.signals)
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
			t.batches.dropFailed(s.msg.(map[rootID]bool))
		}
	case signalEnded:
		e.end.notice(s.msg.(bool))
	case signalOverdue:
		e.end.overdue = true
	case signalClose:
		e.closing = true
	}
}
