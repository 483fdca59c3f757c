package stage

import (
	"fmt"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
)

// head is the first thing that a bolt does with its input.
type head interface {
	// begin starts an attempt afresh: what a failure left half done is not to be trusted.
	begin(t *task)
	take(w *work, d data) error
	// finish is called when the task has the whole batch, and for a writer also the Prepare.
	finish(w *work) error
}

// writer is a head that keeps state, and so takes part in prepare and publish.
type writer interface {
	head
	publish(id coordinator.BatchID) error
}

// batchBolt gathers tuples into batches for a head. It never waits, so its
// queue always drains.
type batchBolt struct {
	task
	head  head
	works map[uint64]*work // by txid
}

func (b *batchBolt) Prepare(t *core.Task) error {
	b.prepare(t)
	return nil
}

func (b *batchBolt) Execute(in core.Tuple, out *core.Collector) error {
	b.out = out
	if err := contain(func() error { return b.handle(in.Value(0)) }); err != nil {
		b.works = nil
		b.fail(coordinator.NoReader, err)
	}
	return nil
}

func (b *batchBolt) handle(value any) error {
	switch v := value.(type) {
	case coordinator.Publish:
		return b.head.(writer).publish(v.Record.Batch)
	case coordinator.Prepare:
		if w := b.work(v.Batch); w != nil {
			w.prepare = &v
			return b.finishIfWhole(w)
		}
	case end:
		if w := b.work(v.Batch); w != nil {
			w.ends++
			w.missing += v.Count
			return b.finishIfWhole(w)
		}
	case data:
		if v.Records != nil && v.Records.Release != nil {
			defer v.Records.Release()
		}
		if w := b.work(v.Batch); w != nil {
			w.missing--
			return b.head.take(w, v)
		}
	}
	return nil
}

// work returns nil for a batch of a failed attempt.
func (b *batchBolt) work(id coordinator.BatchID) *work {
	live, first := b.enter(id.Attempt)
	if !live {
		return nil
	}
	if first {
		b.works = map[uint64]*work{}
		b.head.begin(&b.task)
	}
	if b.works[id.Txid] == nil {
		b.works[id.Txid] = b.newWork(id)
	}
	return b.works[id.Txid]
}

func (b *batchBolt) finishIfWhole(w *work) error {
	if _, writes := b.head.(writer); w.ends < b.upstream || writes && w.prepare == nil {
		return nil
	}
	if w.missing != 0 {
		return fmt.Errorf("%s is missing %d tuples of batch %v", b.Component(), w.missing, w.id)
	}
	if err := b.head.finish(w); err != nil {
		return err
	}
	w.sendLetters()
	w.end()
	delete(b.works, w.id.Txid)
	return nil
}

// buffered is the part of a head that needs the whole batch at once.
type buffered struct{}

func (buffered) take(w *work, d data) error {
	w.parts = append(w.parts, d)
	return nil
}
