package sink

import (
	"sync"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/sink/spool"
	"github.com/galestream/gale/trident/internal/task"
)

// Sink describes the bolt, of one task, that puts a stream's rows into an outbox and has them
// delivered once they have committed. Rows that come with no Order keep that of each sender.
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
	spooler  spool.Spooler
	delivery sync.WaitGroup
}

func (s *sinkTask) Start(t *task.Task) {
	o := s.Outbox
	bounds := spool.BoundsOf(t)
	s.spooler = spool.Spooler{Store: o.Store, Schema: o.Spec.Schema, Bounds: bounds, Emit: spool.ToJournal(o.Store, o.journal()), Forgets: true}
	o.writeBytes = min(bounds.Memory, maxOutboxBytes)
	o.tell = func(status protocol.Outbox) {
		status.Sink = s.Number
		status.Temporary = s.Temporary
		t.Tell(status)
	}
	s.delivery.Go(func() {
		err := o.deliver(t.Context())
		if t.Context().Err() == nil {
			t.Tell(protocol.Failed{Reader: protocol.NoReader, Err: coordinator.Permanent(err)})
		}
	})
}

func (s *sinkTask) Stop() {
	s.spooler.Reset()
	s.delivery.Wait()
	if waiting, _ := s.Outbox.Status(); waiting.Batches > 0 {
		s.Outbox.Spec.Logger.Info("rows still wait in the outbox", "sink", s.Outbox.Spec.Name, "batches", waiting.Batches, "bytes", waiting.Bytes)
	}
}

func (s *sinkTask) Open(*task.Task) { s.spooler.Reset() }

func (s *sinkTask) Take(w *task.Work, p task.Part) error { return s.spooler.Add(w, p) }

func (s *sinkTask) Process(w *task.Work) error { return s.spooler.Finish(w) }

func (s *sinkTask) Publish(protocol.BatchID) error {
	s.Outbox.notify()
	_, err := s.Outbox.report()
	return err
}
