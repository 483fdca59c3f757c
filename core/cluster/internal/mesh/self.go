package mesh

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/galestream/gale/core/provider"
)

// messageCost stands for the frame of a message, so that empty ones fill a window too.
const messageCost = 32

// dialSelf opens a link within the process, which copies nothing.
func (m *Mesh) dialSelf(dialer context.Context, service string) provider.Link {
	ctx, cancel := context.WithCancelCause(m.ctx)
	stop := context.AfterFunc(dialer, func() { cancel(errDropped(m.epoch.Self)) })
	there := newPipe()
	back := newPipe()
	near := &dialed{mesh: m, ctx: dialer}
	go func() {
		defer cancel(nil)
		defer stop()
		result := io.EOF
		if err := m.serve(ctx, service, m.epoch.Self, &pipeEnd{ctx, there, back, func() error { return context.Cause(ctx) }}); err != nil {
			result = errors.New(err.Error())
		}
		if ctx.Err() == nil {
			there.close(result)
			back.close(result)
		}
	}()
	return &pipeEnd{ctx, back, there, near.interrupted}
}

// A pipeEnd is one side of such a link. Its context ends, after the pipes have closed, when the handler returns.
type pipeEnd struct {
	ctx         context.Context
	in, out     *pipe
	interrupted func() error
}

func (e *pipeEnd) Send(message []byte) error {
	if err := checkSend(context.Background(), message); err != nil {
		return err
	}
	p := e.out
	return e.await(p, p.room, p.arrived, func() bool {
		if p.closed != nil || p.bytes >= linkWindow {
			return false
		}
		p.messages = append(p.messages, message)
		p.bytes = p.bytes + len(message) + messageCost
		return true
	})
}

func (e *pipeEnd) Recv() (message []byte, _ error) {
	p := e.in
	err := e.await(p, p.arrived, p.room, func() bool {
		if len(p.messages) == 0 {
			return false
		}
		message = p.messages[0]
		p.messages[0] = nil
		p.messages = p.messages[1:]
		p.bytes = p.bytes - len(message) - messageCost
		return true
	})
	return message, err
}

// await repeats try at each signal on wait, and signals the other side once it has succeeded.
func (e *pipeEnd) await(p *pipe, wait, other chan struct{}, try func() bool) error {
	for {
		if err := e.interrupted(); err != nil {
			return err
		}
		p.mu.Lock()
		done := try()
		closed := p.closed
		p.mu.Unlock()
		if done {
			select {
			case other <- struct{}{}:
			default:
			}
			return nil
		}
		if closed != nil {
			return closed
		}
		select {
		case <-wait:
		case <-e.ctx.Done():
		}
	}
}

// A pipe is one direction of it.
type pipe struct {
	arrived, room chan struct{}

	mu       sync.Mutex
	messages [][]byte
	bytes    int
	closed   error
}

func newPipe() *pipe { return &pipe{arrived: make(chan struct{}, 1), room: make(chan struct{}, 1)} }

func (p *pipe) close(result error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = result
}
