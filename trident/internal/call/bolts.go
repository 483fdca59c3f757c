package call

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/task"
)

type request struct {
	id   uint64
	args string
}

// NewSpout returns the spout that starts a function's calls, as batches of one row for a shuffle.Pass.
func (c *Calls) NewSpout(function, to string) core.Spout {
	return &spout{calls: c, function: function, to: to}
}

type spout struct {
	calls        *Calls
	function, to string
	tasks        []core.TaskID
}

func (s *spout) Open(t *core.Task) error {
	s.tasks = t.Tasks(s.to)
	s.calls.mu.Lock()
	defer s.calls.mu.Unlock()
	s.calls.spouts[s.function] = t
	return nil
}

func (*spout) Next(*core.SpoutCollector) error { return core.ErrIdle }

func (s *spout) Receive(msg any, out *core.SpoutCollector) error {
	r := msg.(request)
	id := protocol.BatchID{Txid: r.id, Attempt: protocol.Attempt{Epoch: 1}}
	chosen := s.tasks[r.id%uint64(len(s.tasks))]
	args := col.Of(batch.String, []string{r.args}, (*batch.Builder).AppendString)
	rows := batch.New(batch.Schema{ArgsField}, []*batch.Column{args}, 1)
	if err := out.Stream(s.to).Direct(chosen).Emit(task.Part{Batch: id, Rows: rows}); err != nil {
		return err
	}
	for _, to := range s.tasks {
		end := task.End{Batch: id, Senders: 1, Hold: protocol.EndOfTime}
		if to == chosen {
			end.Parts = 1
		}
		if err := out.Stream(s.to).Direct(to).Emit(end); err != nil {
			return err
		}
	}
	return nil
}

// Return describes the bolt, of one task, that hands a DRPC stream's rows to the
// caller, in their order. Every bolt of the stream sends it its End.
type Return struct {
	Calls *Calls
	Input batch.Schema
}

// Bolt implements task.Spec.
func (r *Return) Bolt(budget *task.Budget) func() core.Bolt {
	return task.Bolt(budget, func() task.Handler { return &returnTask{Return: r} })
}

type returnTask struct {
	*Return
	rows *batch.Batch
}

func (*returnTask) Open(*task.Task) {}

func (t *returnTask) Process(w *task.Work) error {
	t.rows = w.Parts.Merge(t.Input).Rows
	return nil
}

func (t *returnTask) Complete(w *task.Work) error {
	t.Calls.finish(w.ID, answer{t.rows, w.Err})
	t.rows = nil
	return nil
}
