package core

// A boltTask takes one bolt instance after another through its life.
type boltTask struct {
	*slot
	basic   bool
	out     Collector
	held    heldTuples
	batches *batchRunner // nil unless it is a batch bolt

	bolt     Bolt
	receiver Receiver
	drainer  Drainer
	cleaner  Cleaner

	_ [cacheLine]byte // it is used for every tuple, and must not share a line with another executor's
}

func (t *boltTask) prepare() error {
	return t.begin("Prepare", func(task *Task) error {
		if t.batches != nil {
			t.cleaner = t.batches
			return nil
		}
		t.bolt = t.component.newBolt()
		f, err := newHookFinder(t.bolt)
		if err != nil {
			return err
		}
		preparer := hook[Preparer](f, exists(f.methods.MethodByName("Prepare")))
		t.receiver = hook[Receiver](f, exists(f.methods.MethodByName("Receive")))
		t.drainer = hook[Drainer](f, exists(f.methods.MethodByName("Drain")))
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

func (t *boltTask) execute(in *Tuple) {
	began := t.sampler.start(t.job)
	if began != 0 && in.node != nil {
		in.node.began = began
	}
	if t.batches != nil {
		t.batches.handle(*in)
	} else {
		t.call(in)
	}
	if in.from.mark == noMark {
		t.counters.executed.Add(1)
	}
	if began != 0 {
		t.counters.execute.add(t.job, began)
	}
}

func (t *boltTask) call(in *Tuple) {
	if t.basic {
		t.out.input = in.node
	}
	stack, err := guard(func() error { return t.bolt.Execute(*in, &t.out) })
	t.out.input = nil
	switch {
	case err != nil:
		t.out.decide(in.node, failed)
		t.survive("Execute", err, stack)
	case t.basic:
		t.out.decide(in.node, acked)
	case in.node != nil && in.node.end == undecided:
		t.held.add(in.node, t.job.config.MessageTimeout)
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

func (t *boltTask) drain() {
	if t.drainer != nil {
		stack, err := guard(func() error { return t.drainer.Drain(&t.out) })
		t.survive("Drain", err, stack)
	}
}

// survive reports a call's error and, after a panic, replaces the instance.
func (t *boltTask) survive(op string, err error, stack []byte) {
	t.report(op, err, stack)
	if stack != nil && !t.job.aborted() {
		t.restart()
	}
}

func (t *boltTask) restart() {
	t.counters.restarts.Add(1)
	t.record(t.cleanup())
	t.held.fail(&t.out)
	if err := t.prepare(); err != nil {
		t.job.Abort(err)
	}
}
