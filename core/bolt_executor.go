package core

import "slices"

// A boltExecutor runs consecutive tasks of one bolt.
type boltExecutor struct {
	job     *Job
	box     *mailbox[envelope]
	tasks   []*boltTask
	signals []signal
	closing bool
}

func newBoltExecutor(j *Job, c *component, ids []TaskID, box *mailbox[envelope]) *boltExecutor {
	e := &boltExecutor{job: j, box: box}
	outbox := newOutbox(j)
	for _, id := range ids {
		s := j.newSlot(c, id)
		e.tasks = append(e.tasks, &boltTask{slot: s, basic: c.Kind == KindBasicBolt, out: Collector{router: newRouter(s, outbox)}})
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
	for _, t := range e.tasks {
		if t.task != nil {
			e.job.noteEndError(t.slot, t.cleanup())
		}
		t.out.router.closed = true
	}
}

func (e *boltExecutor) run() {
	var chunk []envelope
	for e.attend() {
		// The order to close comes after the last tuple, so an empty queue that is
		// seen after it stays empty.
		chunk = e.box.take(chunk)
		switch {
		case len(chunk) > 0:
			e.execute(chunk)
		case e.closing:
			return
		case e.box.park(true):
			e.job.await(e.box.bell)
		}
	}
}

func (e *boltExecutor) execute(chunk []envelope) {
	for part := range slices.Chunk(chunk, e.box.stride()) {
		for i := range part {
			if !e.attend() {
				return
			}
			e.task(part[i].to).execute(&part[i])
			part[i] = envelope{}
		}
		e.box.release(len(part))
	}
}

// attend handles the signals that have arrived, and reports whether to go on.
func (e *boltExecutor) attend() bool {
	if e.box.signalled.Load() {
		e.signals = e.box.takeSignals(e.signals)
		for _, s := range e.signals {
			switch {
			case e.job.aborted():
			case s.kind == signalClose:
				e.closing = true
			default:
				e.task(s.to).receive(s.msg)
			}
		}
		clear(e.signals)
	}
	return !e.job.aborted()
}

// A boltTask takes one bolt instance after another through its life.
type boltTask struct {
	*slot
	basic bool
	out   Collector

	bolt     Bolt
	receiver Receiver
	cleaner  Cleaner
}

func (t *boltTask) prepare() error {
	return t.begin("Prepare", func(task *Task) error {
		t.bolt = t.component.newBolt()
		f, err := newHookFinder(t.bolt)
		if err != nil {
			return err
		}
		preparer := hook[Preparer](f, exists(f.methods.MethodByName("Prepare")))
		t.receiver = hook[Receiver](f, exists(f.methods.MethodByName("Receive")))
		t.cleaner = hook[Cleaner](f, exists(f.methods.MethodByName("Cleanup")))
		if f.err != nil || preparer == nil {
			return f.err
		}
		return preparer.Prepare(task)
	})
}

func (t *boltTask) cleanup() *TaskError {
	return t.end("Cleanup", func() error {
		if t.cleaner == nil {
			return nil
		}
		return t.cleaner.Cleanup()
	})
}

func (t *boltTask) execute(e *envelope) {
	in := Tuple{values: e.values, stream: t.job.topology.streams[e.stream], from: e.from}
	if e.edges.first.root != 0 {
		in.node = &node{edges: e.edges}
	}
	if t.basic {
		t.out.input = in.node
	}
	stack, err := guard(func() error { return t.bolt.Execute(in, &t.out) })
	t.out.input = nil
	t.counters.executed.Add(1)
	if err != nil {
		t.out.Fail(in)
		t.survive("Execute", err, stack)
	} else if t.basic {
		t.out.Ack(in)
	}
}

func (t *boltTask) receive(msg any) {
	if t.receiver == nil {
		t.job.Abort(t.wrap("Receive", errNoReceive(t.bolt, msg), nil))
		return
	}
	stack, err := guard(func() error { return t.receiver.Receive(msg, &t.out) })
	t.survive("Receive", err, stack)
}

// survive reports a call's error and, after a panic, replaces the instance.
func (t *boltTask) survive(op string, err error, stack []byte) {
	t.report(op, err, stack)
	if stack == nil || t.job.aborted() {
		return
	}
	t.counters.restarts.Add(1)
	t.record(t.cleanup())
	if err := t.prepare(); err != nil {
		t.job.Abort(err)
	}
}
