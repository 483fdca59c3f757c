package drpc

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
)

// Spout adds a function to the server and declares the spout that emits its
// calls. The spout's id is the function's name, and its fields are "id", a
// uint64, and "args", a string. Bolts pass the id on as their first field.
//
// Calls are refused with [ErrUnavailable] while no topology with the spout is
// running. A graceful stop answers those that have been emitted.
func (s *Server) Spout(b *core.Builder, name string) *core.Declaration {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.functions[name]
	if f == nil {
		f = &function{spouts: make(map[*spout]struct{})}
		s.functions[name] = f
	}
	return b.Spout(name, func() core.Spout { return &spout{server: s, function: f} }).Output("id", "args").
		OnEpoch(func(ctx context.Context, epoch provider.Epoch, workers []int) { s.offer(ctx, epoch, name, workers) })
}

type spout struct {
	server   *Server
	function *function
	task     *core.Task
	tracked  bool
	home     uint64         // the top of the ids that it emits
	relayed  sync.WaitGroup // calls that it took, whose answers have yet to reach other workers
}

// Open takes calls already, since Topology.Start may return before Activate.
func (p *spout) Open(task *core.Task) error {
	p.task, p.tracked = task, task.Config().Ackers > 0
	p.home = uint64(task.Worker(task.ID())) << workerShift
	return p.Activate()
}

func (p *spout) Activate() error {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	p.function.spouts[p] = struct{}{}
	return nil
}

func (p *spout) Next(out *core.SpoutCollector) error {
	c := p.take()
	switch {
	case c == nil:
		return core.ErrIdle
	case !p.tracked:
		return out.Emit(p.home|c.id, c.args)
	}
	return out.Track(c).Emit(p.home|c.id, c.args)
}

func (p *spout) take() *call {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	first := p.function.queue.Front()
	if first == nil {
		return nil
	}
	c := p.function.queue.Remove(first).(*call)
	c.spout = p
	c.emitted = time.Now()
	if c.relayed {
		p.relayed.Add(1)
	}
	return c
}

func (p *spout) Ack(id any, _ *core.SpoutCollector) error {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	c := id.(*call)
	var err error
	if c.result == nil {
		err = fmt.Errorf("%w: its tree ended with no result; emit (id, result) to the return bolt, and anchor every tuple on the way", ErrFailed)
	}
	p.server.finish(c, err)
	return nil
}

func (p *spout) Fail(id any, _ *core.SpoutCollector) error {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	c := id.(*call)
	err := fmt.Errorf("%w: a bolt failed one of its tuples; see the topology's log", ErrFailed)
	if cause := context.Cause(p.task.JobContext()); cause != nil {
		err = fmt.Errorf("%w: %w", ErrUnavailable, cause)
	} else if timeout := p.task.Config().MessageTimeout; timeout > 0 && time.Since(c.emitted) >= timeout {
		err = fmt.Errorf("%w: its tree was not complete within the message timeout of %v", ErrTimeout, timeout)
	}
	p.server.finish(c, err)
	return nil
}

func (p *spout) Deactivate() error {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	f := p.function
	delete(f.spouts, p)
	for len(f.spouts) == 0 && f.queue.Len() > 0 {
		p.server.finish(f.queue.Remove(f.queue.Front()).(*call), ErrUnavailable)
	}
	return nil
}

// Close answers the calls that an abort has left open. A graceful end waits for
// answers that are on their way, as the links end with the epoch.
func (p *spout) Close() error {
	defer p.relayed.Wait()
	err := p.Deactivate()
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	for _, c := range p.server.calls {
		if c.spout == p {
			p.server.finish(c, ErrUnavailable)
		}
	}
	return err
}
