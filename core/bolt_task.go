package core

import (
	"slices"
	"time"

	"github.com/galestream/gale/core/internal/tracking"
)

// A boltTask takes one bolt instance after another through its life.
type boltTask struct {
	*taskState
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
		in.node.Began = int64(began)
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
		t.out.decide(in.node, tracking.Failed)
		t.survive("Execute", err, stack)
	case t.basic:
		t.out.decide(in.node, tracking.Acked)
	case in.node != nil && in.node.End == tracking.Undecided:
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

// minSweep is the least number of held tuples that is worth a sweep.
const minSweep = 64

// heldTuples remembers the inputs that a bolt had neither acked nor failed when
// Execute returned, so that a restart can fail them at once.
type heldTuples struct {
	recent, older []*tracking.Node
	sweepAt       int
	turnedAt      time.Time // when recent last became older
}

func (h *heldTuples) add(n *tracking.Node, timeout time.Duration) {
	if len(h.recent) >= h.sweepAt {
		h.sweep(timeout)
	}
	h.recent = append(h.recent, n)
}

// sweep forgets the tuples that have been decided. A bolt may also drop tuples
// without a word, so those held for longer than the timeout are left to it.
func (h *heldTuples) sweep(timeout time.Duration) {
	h.recent = slices.DeleteFunc(h.recent, func(n *tracking.Node) bool { return n.End != tracking.Undecided })
	if timeout > 0 && time.Since(h.turnedAt) > timeout {
		h.older = h.recent
		h.recent = nil
		h.turnedAt = time.Now()
	}
	h.sweepAt = max(minSweep, 2*len(h.recent))
}

// any reports whether a tuple is still undecided.
func (h *heldTuples) any() bool {
	for _, nodes := range []*[]*tracking.Node{&h.recent, &h.older} {
		for n := len(*nodes); n > 0; n-- {
			if (*nodes)[n-1].End == tracking.Undecided {
				return true
			}
			*nodes = slices.Delete(*nodes, n-1, n)
		}
	}
	return false
}

func (h *heldTuples) fail(out *Collector) {
	for _, n := range slices.Concat(h.older, h.recent) {
		out.decide(n, tracking.Failed)
	}
	*h = heldTuples{}
}
