package stage

import (
	"sync"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
)

// Sink describes the bolt, of one task, that puts a stream's rows into an outbox
// and has them delivered once they have committed.
type Sink struct {
	Outbox *Outbox
	// Number is the coordinator's number for the sink.
	Number int
	// Input is the sink's columns, and then the order if Ordered.
	Input   batch.Schema
	Ordered bool
	// Temporary is set for a one-off run.
	Temporary bool
}

// NewBolt returns the task.
func (s *Sink) NewBolt() core.Bolt {
	return &sinkBolt{Sink: s, batchBolt: batchBolt{head: &sinkHead{Sink: s}}}
}

type sinkBolt struct {
	*Sink
	batchBolt
	courier sync.WaitGroup
}

func (b *sinkBolt) Prepare(t *core.Task) error {
	b.prepare(t)
	b.Outbox.tell = func(status protocol.Outbox) {
		status.Sink, status.Temporary = b.Number, b.Temporary
		b.tell(status)
	}
	b.courier.Go(func() {
		if err := b.Outbox.deliver(t.Context()); t.Context().Err() == nil {
			b.tell(protocol.Failed{Reader: protocol.NoReader, Err: coordinator.Permanent(err)})
		}
	})
	return nil
}

func (b *sinkBolt) Cleanup() error {
	b.courier.Wait()
	if waiting, _ := b.Outbox.Status(); waiting.Batches > 0 {
		b.Outbox.Spec.Logger.Info("rows still wait in the outbox", "sink", b.Outbox.Spec.Name, "batches", waiting.Batches, "bytes", waiting.Bytes)
	}
	return nil
}

type sinkHead struct {
	*Sink
	buffered
}

func (*sinkHead) begin(*task) {}

func (h *sinkHead) finish(w *work) error {
	if len(w.parts) == 0 {
		return nil
	}
	all, schema := concat(w.parts, h.Input, h.Ordered), h.Outbox.Spec.Schema
	rows := batch.New(schema, all.Columns()[:len(schema)], all.Len())
	return appendFrames(w, h.Outbox.Store, OutboxJournal(h.Outbox.Spec.Name), []*batch.Batch{rows})
}

func (h *sinkHead) publish(protocol.BatchID) error { return h.Outbox.wake() }
