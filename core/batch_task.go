package core

import "github.com/galestream/gale/core/internal/tracking"

// A batchRunner is the bolt that runs one task's [BatchBolt] instances. It
// outlasts restarts, since it must go on counting the marks of dropped batches.
type batchRunner struct {
	*boltTask
	open map[uint64]*openBatch // by attempt
}

// An openBatch is a batch that still awaits marks.
type openBatch struct {
	marks   int
	trees   *tracking.Node // of its first tuple here
	bolt    BatchBolt
	cleaner Cleaner
	dropped bool
}

func (r *batchRunner) handle(in Tuple) {
	tag := in.from.batch
	b := r.open[tag.attempt]
	if b == nil {
		b = &openBatch{marks: r.component.marks[tag.start], trees: in.node}
		r.open[tag.attempt] = b
	}
	switch in.from.mark {
	case noMark:
		r.step(b, in, "Execute", func() error { return b.bolt.Execute(in, &r.out) })
		if b.dropped {
			r.out.Fail(in)
		} else {
			r.out.Ack(in)
		}
		return
	case markBroken:
		r.drop(b)
	}
	b.marks--
	if b.marks == 0 {
		delete(r.open, tag.attempt)
		r.finish(b, in)
	}
	if b.dropped {
		r.out.settle(in.node, tracking.Failed)
	} else {
		r.out.settle(in.node, tracking.Acked)
	}
}

// finish anchors to the last mark. Until that arrived, the trees were held open
// by its sender.
func (r *batchRunner) finish(b *openBatch, last Tuple) {
	tag := last.from.batch
	r.step(b, last, "Finish", func() error { return b.bolt.Finish(tag.id, &r.out) })
	r.release(b)

	m := markWhole
	var parents []*tracking.Node
	if b.dropped {
		m = markBroken
	} else if last.node != nil {
		parents = []*tracking.Node{last.node}
	}
	if r.out.router.sendMarks(r.component.batchTasks, tag, m, parents) {
		_ = r.out.router.sender.wait() // The executor notices an abort by itself.
	}
}

// step calls the batch's instance, which it makes if need be, and drops the
// batch if anything goes wrong.
func (r *batchRunner) step(b *openBatch, in Tuple, op string, call func() error) {
	if b.bolt == nil && !b.dropped {
		r.try(b, "Prepare", func() error { return r.instantiate(b) })
	}
	if b.dropped {
		return
	}
	r.out.input = in.node
	r.out.router.batch = in.from.batch
	r.try(b, op, call)
	r.out.input = nil
	r.out.router.batch = nil
}

func (r *batchRunner) try(b *openBatch, op string, call func() error) {
	r.out.spoiled = false
	stack, err := guard(call)
	r.report(op, err, stack)
	if err != nil || r.out.spoiled {
		r.drop(b)
	}
}

func (r *batchRunner) instantiate(b *openBatch) error {
	bolt := r.component.newBatchBolt()
	f, err := newHookFinder(bolt)
	if err != nil {
		return err
	}
	preparer := hook[Preparer](f, exists(f.methods.MethodByName("Prepare")))
	cleaner := hook[Cleaner](f, exists(f.methods.MethodByName("Cleanup")))
	if err = f.err; err == nil && preparer != nil {
		err = preparer.Prepare(r.task)
	}
	if err == nil {
		b.bolt = bolt
		b.cleaner = cleaner
	}
	return err
}

func (r *batchRunner) drop(b *openBatch) {
	b.dropped = true
	r.release(b)
}

func (r *batchRunner) release(b *openBatch) {
	if b.cleaner != nil {
		stack, err := guard(b.cleaner.Cleanup)
		r.report("Cleanup", err, stack)
	}
	b.bolt = nil
	b.cleaner = nil
}

// dropFailed drops the batches that belong to any of the trees.
func (r *batchRunner) dropFailed(roots map[tracking.RootID]bool) {
	for _, b := range r.open {
		if b.trees == nil {
			continue
		}
		for e := range b.trees.Edges {
			if roots[e.Root] {
				r.drop(b)
			}
		}
	}
}

// Cleanup drops every batch. Each fails when its next tuple or mark arrives.
func (r *batchRunner) Cleanup() error {
	for _, b := range r.open {
		r.drop(b)
	}
	return nil
}
