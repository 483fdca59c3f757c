package clustertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/galestream/gale/core/provider"
)

// A sender waits while either of these is unread.
const (
	windowMessages = 64
	windowBytes    = 1 << 20
)

type service = func(ctx context.Context, from int, link provider.Link) error

func (p *part) Handle(name string, serve service) {
	p.epoch.cluster.update(func() { p.services[name] = serve })
}

func (p *part) Dial(ctx context.Context, worker int, name string) (provider.Link, error) {
	c := p.epoch.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case worker < 0 || worker >= len(p.epoch.parts):
		return nil, fmt.Errorf("there is no worker %d among the epoch's %d", worker, len(p.epoch.parts))
	case p.ctx.Err() != nil:
		return nil, context.Cause(p.ctx)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	target, there, back := p.epoch.parts[worker], newPipe(), newPipe()
	near, far := newEnd(p, back, there), newEnd(target, there, back)
	stop := context.AfterFunc(ctx, func() { near.cancel(ctx.Err()) })
	context.AfterFunc(near.ctx, func() {
		stop()
		far.learnOfBreak(near)
	})
	stopWatch := context.AfterFunc(far.ctx, func() { near.learnOfBreak(far) })

	c.handlers.Go(func() {
		c.mu.Lock()
		found := c.await(far.ctx.Done(), func() bool { return target.services[name] != nil })
		serve := target.services[name]
		c.mu.Unlock()
		if !found {
			return
		}
		result := io.EOF
		if err := serve(far.ctx, p.index, far); err != nil {
			result = errors.New(err.Error())
		}
		if far.ctx.Err() == nil && stopWatch() && near.hears(far) {
			there.close(io.EOF)
			back.close(result)
		}
		far.cancel(context.Canceled)
	})
	return near, nil
}

// An end is one side of a link.
type end struct {
	part    *part
	ctx     context.Context
	cancel  context.CancelCauseFunc
	in, out *pipe
}

func newEnd(p *part, in, out *pipe) *end {
	e := &end{part: p, in: in, out: out}
	e.ctx, e.cancel = context.WithCancelCause(p.ctx)
	return e
}

// hears reports whether news of the other end gets here.
func (e *end) hears(other *end) bool {
	e.part.epoch.cluster.mu.Lock()
	defer e.part.epoch.cluster.mu.Unlock()
	return e.part == other.part || !e.part.worker.slot.cut && !other.part.worker.slot.cut
}

func (e *end) learnOfBreak(other *end) {
	if e.hears(other) {
		e.cancel(ended(fmt.Errorf("worker %d has dropped the link", other.part.index)))
	}
}

// Send copies the message, as a network would.
func (e *end) Send(message []byte) error {
	if len(message) > math.MaxInt32 {
		return fmt.Errorf("a message of %d bytes is over the limit of 2 GiB", len(message))
	}
	message = bytes.Clone(message)
	p := e.out
	return p.when(e.ctx, func() (bool, error) {
		if p.closed != nil || len(p.messages) >= windowMessages || p.bytes >= windowBytes {
			return false, p.closed
		}
		p.messages, p.bytes = append(p.messages, message), p.bytes+len(message)
		return true, nil
	})
}

func (e *end) Recv() (message []byte, err error) {
	p := e.in
	err = p.when(e.ctx, func() (bool, error) {
		if len(p.messages) == 0 {
			return false, p.closed
		}
		message, p.messages[0] = p.messages[0], nil
		p.messages, p.bytes = p.messages[1:], p.bytes-len(message)
		return true, nil
	})
	return message, err
}

// A pipe is one direction of a link.
type pipe struct {
	mu       sync.Mutex
	changed  chan struct{}
	messages [][]byte
	bytes    int
	closed   error
}

func newPipe() *pipe { return &pipe{changed: make(chan struct{})} }

// when repeats try at each change, until it succeeds or fails or ctx ends.
func (p *pipe) when(ctx context.Context, try func() (bool, error)) error {
	for ctx.Err() == nil {
		p.mu.Lock()
		done, err := try()
		if done {
			p.announce()
		}
		changed := p.changed
		p.mu.Unlock()
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (p *pipe) close(result error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = result
	p.announce()
}

func (p *pipe) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}
