package task

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
)

// Bolt returns the maker of a bolt's tasks on one worker, each with a Handler of its own.
func Bolt(budget *Budget, newHandler func() Handler) func() core.Bolt {
	group := NewGroup(budget)
	return func() core.Bolt { return &bolt{group: group, handler: newHandler()} }
}

// bolt gathers tuples into batches for a Handler. It never waits, so its queue always drains.
type bolt struct {
	group   *Group
	handler Handler
	task    *Task
	works   map[uint64]*Work // by txid
}

func (b *bolt) Prepare(t *core.Task) error {
	b.task = b.group.NewTask(t)
	if service, ok := b.handler.(Service); ok {
		service.Start(b.task)
	}
	return nil
}

func (b *bolt) Cleanup() error {
	b.dropWorks()
	if service, ok := b.handler.(Service); ok {
		service.Stop()
	}
	return nil
}

func (b *bolt) Execute(in core.Tuple, out *core.Collector) error {
	return b.Receive(in.Value(0), out)
}

func (b *bolt) Receive(value any, out *core.Collector) error {
	b.task.Out = out
	failpoint.Befalls("task/delay")
	if err := Contain(func() error { return b.handle(value) }); err != nil {
		b.dropWorks()
		b.task.Fail(protocol.NoReader, err)
	}
	return nil
}

func (b *bolt) handle(value any) error {
	if publish, ok := value.(protocol.Publish); ok {
		return b.handler.(Publisher).Publish(publish.Record.Batch)
	}
	id := batchOf(value)
	if !b.enter(id.Attempt) {
		return nil
	}
	switch v := value.(type) {
	case protocol.Prepare:
		b.work(id).Prepare = &v
	case protocol.Gate:
		b.work(id).Gate = &v
	case End:
		b.work(id).noteEnd(v)
	case Part:
		return b.take(b.work(id), v)
	case Message:
		// It may be about a batch that this task is done with.
		if err := b.handler.(Receiver).Receive(v); err != nil {
			return err
		}
	}
	if w := b.works[id.Txid]; w != nil && b.hasAll(w) {
		return b.finish(w)
	}
	return nil
}

func batchOf(value any) protocol.BatchID {
	switch v := value.(type) {
	case protocol.Prepare:
		return v.Batch
	case protocol.Gate:
		return v.Batch
	case End:
		return v.Batch
	case Part:
		return v.Batch
	default:
		return v.(Message).BatchID()
	}
}

// enter reports false for an attempt that has failed.
func (b *bolt) enter(a protocol.Attempt) bool {
	live, first := b.task.Enter(a)
	if first {
		b.dropWorks()
		b.handler.Open(b.task)
	}
	return live
}

func (b *bolt) dropWorks() {
	for _, w := range b.works {
		w.release()
	}
	b.works = map[uint64]*Work{}
}

func (b *bolt) work(id protocol.BatchID) *Work {
	if b.works[id.Txid] == nil {
		b.works[id.Txid] = b.task.NewWork(id)
	}
	return b.works[id.Txid]
}

func (w *Work) noteEnd(e End) {
	w.senders += e.Senders
	w.missing += e.Parts
	w.Idle += e.Idle
	w.Hold = min(w.Hold, e.Hold)
	w.Oversize = w.Oversize || e.Oversize
	w.Err = cmp.Or(w.Err, e.Err)
}

func (b *bolt) take(w *Work, p Part) error {
	w.missing--
	w.Oversize = w.Oversize || p.Oversize
	if streamer, ok := b.handler.(Streamer); ok {
		return b.run(w, func() error { return streamer.Take(w, p) })
	}
	return w.Keep(p)
}

// run does some of a batch's work. An error in a DRPC call fails that call alone.
func (b *bolt) run(w *Work, f func() error) error {
	if !b.task.ServesCalls() {
		return f()
	}
	if w.Err != nil {
		return nil
	}
	if err := Contain(f); err != nil {
		w.Err = err
		b.handler.Open(b.task)
	}
	return nil
}

func (b *bolt) hasAll(w *Work) bool {
	return w.senders == b.task.upstream &&
		(w.Prepare != nil || !b.task.subscribed[protocol.PrepareStream]) &&
		(w.Gate != nil || !b.task.subscribed[protocol.GateStream])
}

func (b *bolt) finish(w *Work) error {
	if w.held > yieldBytes {
		// Tasks that one message wakes are queued on one core, where they would wait for this
		// one while the other cores decode. From the common queue, any core takes it.
		runtime.Gosched()
	}
	err := b.run(w, func() error {
		if w.missing != 0 && !failpoint.Without("count") {
			return fmt.Errorf("%s is missing %d tuples of batch %v", b.task.Component(), w.missing, w.ID)
		}
		return b.handler.Process(w)
	})
	if errors.Is(err, ErrWaiting) {
		return nil
	}
	if err != nil {
		return err
	}
	w.SendLetters()
	w.End()
	w.release()
	delete(b.works, w.ID.Txid)
	if completer, ok := b.handler.(Completer); ok {
		if err := completer.Complete(w); err != nil {
			return err
		}
	}
	if b.task.subscribed[protocol.PublishStream] {
		w.Prepared.Pressure = b.group.budget.pressure()
		b.task.Tell(w.Prepared)
	}
	return nil
}

// yieldBytes is the size of an inbox from which its work takes long enough to hold other tasks up.
const yieldBytes = 16 << 10
