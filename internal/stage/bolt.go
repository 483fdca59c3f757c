package stage

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
)

// head is the first thing that a bolt does with its input.
type head interface {
	// begin starts an attempt afresh: what a failure left half done is not to be trusted.
	begin(t *task)
	take(w *work, d data) error
	// finish is called when the task has the whole batch, and the coordinator's
	// Prepare or Gate if it subscribes to one.
	finish(w *work) error
}

// writer is a head that keeps state, and so answers Prepare and takes Publish.
type writer interface {
	head
	publish(id protocol.BatchID) error
}

// receiver is a head that takes messages from other tasks. If its finish returns
// errPending, it is called again after each message.
type receiver interface {
	receive(m message) error
}

var errPending = errors.New("the task is waiting for a message")

// message goes between tasks out of band, within a batch.
type message interface{ batch() protocol.BatchID }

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
	return b.Receive(in.Value(0), out)
}

func (b *batchBolt) Receive(value any, out *core.Collector) error {
	b.out = out
	failpoint.Befalls("task/delay")
	if err := contain(func() error { return b.handle(value) }); err != nil {
		b.works = nil
		b.fail(protocol.NoReader, err)
	}
	return nil
}

func (b *batchBolt) handle(value any) error {
	var w *work
	switch v := value.(type) {
	case protocol.Publish:
		letSiblingsStart()
		return b.head.(writer).publish(v.Record.Batch)
	case protocol.Prepare:
		if w = b.work(v.Batch); w != nil {
			w.prepare = &v
		}
	case protocol.Gate:
		if w = b.work(v.Batch); w != nil {
			w.gate = &v
		}
	case end:
		if w = b.work(v.Batch); w != nil {
			w.ends, w.missing, w.err = w.ends+1, w.missing+v.Count, cmp.Or(w.err, v.Err)
		}
	case data:
		if w = b.work(v.Batch); w != nil {
			w.missing--
			return b.run(w, func() error { return b.head.take(w, v) })
		}
	case message:
		if live, _ := b.enter(v.batch().Attempt); !live {
			return nil
		}
		if err := b.head.(receiver).receive(v); err != nil {
			return err
		}
		w = b.works[v.batch().Txid]
	}
	if w == nil || !b.whole(w) {
		return nil
	}
	return b.finish(w)
}

// work returns nil for a batch of a failed attempt.
func (b *batchBolt) work(id protocol.BatchID) *work {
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

// run does some of a batch's work. An error in a DRPC call fails that call alone.
func (b *batchBolt) run(w *work, f func() error) error {
	if !b.serves() {
		return f()
	}
	if w.err != nil {
		return nil
	}
	if err := contain(f); err != nil {
		w.err = err
		b.head.begin(&b.task)
	}
	return nil
}

func (b *batchBolt) whole(w *work) bool {
	return w.ends == b.upstream &&
		(w.prepare != nil || !b.awaits[protocol.PrepareStream]) &&
		(w.gate != nil || !b.awaits[protocol.GateStream])
}

func (b *batchBolt) finish(w *work) error {
	letSiblingsStart()
	err := b.run(w, func() error {
		if w.missing != 0 && !failpoint.Without("count") {
			return fmt.Errorf("%s is missing %d tuples of batch %v", b.Component(), w.missing, w.id)
		}
		return b.head.finish(w)
	})
	if errors.Is(err, errPending) {
		return nil
	} else if err != nil {
		return err
	}
	if h, ok := b.head.(*returnHead); ok {
		h.answer(w)
	}
	w.sendLetters()
	w.end()
	delete(b.works, w.id.Txid)
	// The tasks downstream go on meanwhile: only the commit needs the deltas to be durable.
	for _, k := range w.unsynced {
		if err := k.sync(); err != nil {
			return err
		}
	}
	if _, ok := b.head.(writer); ok {
		b.tell(w.prepared)
	}
	return nil
}

// letSiblingsStart comes before long work. Tasks that one message wakes are queued on one core, where
// they would wait for this one while the other cores decode. From the common queue, any core takes it.
func letSiblingsStart() { runtime.Gosched() }

// buffered is the part of a head that needs the whole batch at once.
type buffered struct{}

func (buffered) take(w *work, d data) error {
	w.parts = append(w.parts, d)
	return nil
}
