package multilang

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// inboxSize bounds the messages that are read ahead of the executor. Together
// they also stay within MaxMessageSize.
const inboxSize = 256

// A child moves messages between a process and its task's executor. Reading and
// writing have a goroutine each, so neither pipe can hold up the other.
type child struct {
	*process
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	inbox   chan *message
	room    *semaphore.Weighted // bytes in the inbox
	readErr error               // set before inbox is closed
	pulses  chan struct{}

	mu      sync.Mutex
	unsent  []byte
	backlog atomic.Int64  // bytes that the pipe has yet to take
	bell    chan struct{} // unsent has grown
	written chan struct{} // the backlog has shrunk
}

// attach calls wake after each pulse, at the end of the output and, if eager,
// after each message.
func attach(p *process, pulse time.Duration, eager bool, wake func()) *child {
	ctx, cancel := context.WithCancel(context.Background())
	c := &child{
		process: p, cancel: cancel,
		inbox: make(chan *message, inboxSize), room: semaphore.NewWeighted(MaxMessageSize),
		pulses: make(chan struct{}, 1), bell: make(chan struct{}, 1), written: make(chan struct{}, 1),
	}
	c.goroutines.Go(func() {
		c.readErr = c.read(ctx, eager, wake)
		close(c.inbox)
		if ctx.Err() == nil {
			wake()
		}
		_, _ = io.Copy(io.Discard, c.stdout) // lets a child that is being stopped finish its writes
	})
	c.goroutines.Go(func() { c.write(ctx) })
	c.goroutines.Go(func() {
		ticker := time.NewTicker(pulse)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				ring(c.pulses)
				wake()
			case <-ctx.Done():
				return
			}
		}
	})
	return c
}

func ring(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

func weight(m *message) int64 { return int64(min(m.size, MaxMessageSize)) }

func (c *child) read(ctx context.Context, eager bool, wake func()) error {
	r := bufio.NewReaderSize(c.stdout, 64<<10)
	for {
		m, err := readMessage(r)
		if err == nil {
			err = c.room.Acquire(ctx, weight(m))
		}
		if err != nil {
			return err
		}
		select {
		case c.inbox <- m:
		case <-ctx.Done():
			return ctx.Err()
		}
		if eager {
			wake()
		}
	}
}

// take accounts for what was received from the inbox, where nil is its end.
func (c *child) take(m *message) error {
	switch {
	case m != nil:
		c.room.Release(weight(m))
		return nil
	case errors.Is(c.readErr, io.EOF):
		return c.exitError()
	case errors.Is(c.readErr, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: %s", c.exitError(), c.readErr.Error())
	default:
		return c.readErr
	}
}

// send never blocks. Callers keep the backlog bounded.
func (c *child) send(frame []byte) {
	c.backlog.Add(int64(len(frame)))
	c.mu.Lock()
	c.unsent = append(c.unsent, frame...)
	c.mu.Unlock()
	ring(c.bell)
}

// write stops quietly at an error. The child has then exited or will fall
// silent, and what it said first explains more than a broken pipe.
func (c *child) write(ctx context.Context) {
	var chunk []byte
	for {
		select {
		case <-c.bell:
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		chunk, c.unsent = c.unsent, chunk[:0]
		c.mu.Unlock()
		if _, err := c.stdin.Write(chunk); err != nil {
			return
		}
		c.backlog.Add(-int64(len(chunk)))
		ring(c.written)
	}
}

func (c *child) stop(ctx context.Context, grace time.Duration) {
	c.cancel()
	c.end(ctx, grace)
	c.goroutines.Wait()
}
