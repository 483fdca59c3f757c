// Package call connects callers with the topology that serves DRPC streams. A call is a batch of
// one row, in a topology that has no coordinator, and reads one pinned commit.
package call

import (
	"context"
	"sync"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/table"
)

// maxCalls bounds the calls in progress. Further callers wait.
const maxCalls = 256

// ArgsField is the one column that a DRPC stream begins with.
var ArgsField = batch.Field{Name: "args", Type: batch.String}

// View is a committed batch to read from.
type View struct {
	Pin  table.Pin
	Time protocol.Time
}

// Calls has the calls in progress.
type Calls struct {
	room chan struct{}

	mu     sync.Mutex
	spouts map[string]*core.Task // by function
	last   uint64
	open   map[uint64]*call
}

type call struct {
	View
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
func (c *Calls) Call(ctx context.Context, function, args string, pin func() (table.Pin, protocol.Time, error)) (*batch.Batch, error) {
	select {
	case c.room <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	pinned, at, err := pin()
	if err != nil {
		<-c.room
		return nil, err
	}
	defer pinned.Release()
	pending := &call{View{pinned, at}, make(chan answer, 1)}

	c.mu.Lock()
	c.last++
	id := c.last
	spout := c.spouts[function]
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

// View returns what a call reads.
func (c *Calls) View(id protocol.BatchID) View {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open[id.Txid].View
}

func (c *Calls) finish(id protocol.BatchID, a answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[id.Txid].answer <- a
	delete(c.open, id.Txid)
	<-c.room
}
