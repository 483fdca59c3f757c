package stage

import (
	"context"
	"sync"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// maxCalls bounds the DRPC calls in progress. Further callers wait.
const maxCalls = 256

// ArgsField is the one column that a DRPC stream begins with.
var ArgsField = batch.Field{Name: "args", Type: batch.String}

// view is a committed batch to read from.
type view struct {
	pin  Pin
	time protocol.Time
}

// Calls connects callers with the topology that serves DRPC streams.
type Calls struct {
	room chan struct{}

	mu     sync.Mutex
	spouts map[string]*core.Task // by function
	last   uint64
	open   map[uint64]*call
}

type call struct {
	view
	answer chan answer
}

type answer struct {
	rows *batch.Batch
	err  error
}

// NewCalls returns a Calls whose spouts have yet to open.
func NewCalls() *Calls {
	return &Calls{room: make(chan struct{}, maxCalls), spouts: map[string]*core.Task{}, open: map[uint64]*call{}}
}

// Call runs a function as of the batch that pin returns, and releases the pin.
func (c *Calls) Call(ctx context.Context, function, args string, pin func() (Pin, protocol.Time, error)) (*batch.Batch, error) {
	select {
	case c.room <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	pending := &call{answer: make(chan answer, 1)}
	var err error
	if pending.pin, pending.time, err = pin(); err != nil {
		<-c.room
		return nil, err
	}
	defer pending.pin.Release()

	c.mu.Lock()
	c.last++
	id, spout := c.last, c.spouts[function]
	c.open[id] = pending
	c.mu.Unlock()
	spout.Send(spout.ID(), request{id, args})
	select {
	case a := <-pending.answer:
		return a.rows, a.err
	case <-spout.Context().Done():
		return nil, state.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err() // the call keeps its room until the topology is through with it
	}
}

func (c *Calls) view(id uint64) view {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open[id].view
}

type request struct {
	id   uint64
	args string
}

// NewSpout returns the spout that starts a function's calls, as batches of one row for a Pass.
func (c *Calls) NewSpout(function, to string) core.Spout {
	return &callSpout{calls: c, function: function, to: to}
}

type callSpout struct {
	calls        *Calls
	function, to string
	tasks        []core.TaskID
}

func (s *callSpout) Open(t *core.Task) error {
	s.calls.mu.Lock()
	defer s.calls.mu.Unlock()
	s.calls.spouts[s.function], s.tasks = t, t.Tasks(s.to)
	return nil
}

func (*callSpout) Next(*core.SpoutCollector) error { return core.ErrIdle }

func (s *callSpout) Receive(msg any, out *core.SpoutCollector) error {
	r := msg.(request)
	id, chosen := protocol.BatchID{Txid: r.id, Attempt: protocol.Attempt{Epoch: 1}}, s.tasks[r.id%uint64(len(s.tasks))]
	args := columnOf(batch.String, []string{r.args}, (*batch.Builder).AppendString)
	err := out.Stream(s.to).Direct(chosen).Emit(data{Batch: id, Rows: batch.New(batch.Schema{ArgsField}, []*batch.Column{args}, 1)})
	for i := 0; i < len(s.tasks) && err == nil; i++ {
		last := end{Batch: id}
		if s.tasks[i] == chosen {
			last.Count = 1
		}
		err = out.Stream(s.to).Direct(s.tasks[i]).Emit(last)
	}
	return err
}

// Return describes the bolt, of one task, that hands a DRPC stream's rows to the
// caller. Every bolt of the stream sends it its end. Its input ends in the order.
type Return struct {
	Calls *Calls
	Input Columns
}

// NewBolt returns the task.
func (r *Return) NewBolt() core.Bolt { return &batchBolt{head: &returnHead{Return: r}} }

type returnHead struct {
	*Return
	buffered
	rows *batch.Batch
}

func (*returnHead) begin(*task) {}

func (h *returnHead) finish(w *work) error {
	all, n := concat(w.parts, h.Input.Schema(), true), len(h.Input)-1
	h.rows = batch.New(all.Schema()[:n], all.Columns()[:n], all.Len())
	return nil
}

func (h *returnHead) answer(w *work) {
	h.Calls.mu.Lock()
	defer h.Calls.mu.Unlock()
	h.Calls.open[w.id.Txid].answer <- answer{h.rows, w.err}
	delete(h.Calls.open, w.id.Txid)
	h.rows = nil
	<-h.Calls.room
}
