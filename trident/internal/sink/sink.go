// Package sink takes a stream's rows to an output, each exactly once.
//
// A [Sink] task writes a batch's rows to a journal, the [Outbox], which commits with the
// batch. A goroutine beside it delivers from there, each time with a marker that says how
// far the output has come, and then trims the journal.
package sink

import (
	"sync"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/task"
)

// Sink describes the bolt, of one task, that puts a stream's rows into an outbox
// and has them delivered once they have committed.
type Sink struct {
	Outbox *Outbox
	// Number is the coordinator's number for the sink.
	Number int
	// Temporary is set for a one-off run.
	Temporary bool
}

// Bolt implements task.Spec.
func (s *Sink) Bolt(budget *task.Budget) func() core.Bolt {
	return task.Bolt(budget, func() task.Handler { return &sinkTask{Sink: s} })
}

type sinkTask struct {
	*Sink
	delivery sync.WaitGroup
}

func (s *sinkTask) Start(t *task.Task) {
	s.Outbox.tell = func(status protocol.Outbox) {
		status.Sink = s.Number
		status.Temporary = s.Temporary
		t.Tell(status)
	}
	s.delivery.Go(func() {
		err := s.Outbox.deliver(t.Context())
		if t.Context().Err() == nil {
			t.Tell(protocol.Failed{Reader: protocol.NoReader, Err: coordinator.Permanent(err)})
		}
	})
}

func (s *sinkTask) Stop() {
	s.delivery.Wait()
	if waiting, _ := s.Outbox.Status(); waiting.Batches > 0 {
		s.Outbox.Spec.Logger.Info("rows still wait in the outbox", "sink", s.Outbox.Spec.Name, "batches", waiting.Batches, "bytes", waiting.Bytes)
	}
}

func (*sinkTask) Open(*task.Task) {}

func (s *sinkTask) Process(w *task.Work) error {
	if len(w.Parts) == 0 {
		return nil
	}
	rows := w.Parts.Merge(s.Outbox.Spec.Schema).Rows
	return AppendFrames(w, s.Outbox.Store, s.Outbox.journal(), []*batch.Batch{rows})
}

func (s *sinkTask) Publish(protocol.BatchID) error { return s.Outbox.wake() }
