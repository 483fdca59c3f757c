package drpc

import (
	"container/list"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/galestream/gale/internal/suggest"
)

// A Server is the [Caller] for functions that topologies in this process
// implement. On a cluster, that of any worker takes calls. It has no goroutine of
// its own, and nothing to close.
type Server struct {
	limits Limits

	mu        sync.Mutex // guards the functions and calls too
	functions map[string]*function
	calls     map[uint64]*call
	lastID    uint64
	relaying  int // calls that are with other workers
}

type function struct {
	spouts map[*spout]struct{} // those that take calls
	queue  list.List           // of calls that no spout has taken
	relay  *relay              // set if only other workers have its spouts
}

// A call counts against the limit until its tree has ended, even if its caller
// has left: otherwise callers that hang up could pile up work without bound.
type call struct {
	id      uint64
	args    string
	queued  *list.Element
	spout   *spout // nil while queued
	emitted time.Time
	relayed bool // its caller is on another worker

	result []byte
	err    error
	done   chan struct{} // closed once result and err are final
}

// NewServer returns a server with no functions. [Server.Spout] adds them.
func NewServer(limits Limits) *Server {
	return &Server{limits: limits.orDefaults(), functions: make(map[string]*function), calls: make(map[uint64]*call)}
}

// Call runs a function and returns its result as JSON, once the call's whole
// tree has been acked. A call that fails is not tried again.
func (s *Server) Call(ctx context.Context, function, args string) ([]byte, error) {
	result, err := s.call(ctx, function, args)
	if err != nil {
		return nil, fmt.Errorf("function %.100q: %w", function, err)
	}
	return result, nil
}

func (s *Server) call(ctx context.Context, name, args string) ([]byte, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := s.limits.withTimeout(ctx)
	defer cancel()
	if r := s.relayOf(name); r != nil {
		return s.forward(ctx, r, args)
	}
	f, c, err := s.admit(name, args, false)
	if err != nil {
		return nil, err
	}
	return s.await(ctx, f, c)
}

func (s *Server) await(ctx context.Context, f *function, c *call) ([]byte, error) {
	select {
	case <-c.done:
		return c.result, c.err
	case <-ctx.Done():
		s.abandon(f, c)
		return nil, context.Cause(ctx)
	}
}

func (s *Server) admit(name, args string, relayed bool) (*function, *call, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.functions[name]
	switch {
	case f == nil:
		return nil, nil, fmt.Errorf("%w%s", ErrUnknownFunction, suggest.Hint(fmt.Sprintf("%.100s", name), slices.Sorted(maps.Keys(s.functions))))
	case len(args) > s.limits.MaxArgs:
		return nil, nil, s.limits.tooLarge()
	case len(f.spouts) == 0:
		return nil, nil, ErrUnavailable
	case s.full():
		return nil, nil, s.limits.busy()
	}
	s.lastID = (s.lastID + 1) & serialMask
	c := &call{id: s.lastID, args: args, relayed: relayed, done: make(chan struct{})}
	c.queued = f.queue.PushBack(c)
	s.calls[c.id] = c
	for spout := range f.spouts {
		spout.task.Wake()
	}
	return f, c, nil
}

// full is called with s.mu held.
func (s *Server) full() bool { return len(s.calls)+s.relaying >= s.limits.MaxCalls }

// abandon forgets a call whose caller has left, unless its tree will end it.
func (s *Server) abandon(f *function, c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.queue.Remove(c.queued)
	if c.spout == nil || !c.spout.tracked {
		delete(s.calls, c.id)
	}
}

// finish answers a call, with err unless it has an error already. The caller
// holds s.mu.
func (s *Server) finish(c *call, err error) {
	if c.err == nil {
		c.err = err
	}
	delete(s.calls, c.id)
	close(c.done)
}
