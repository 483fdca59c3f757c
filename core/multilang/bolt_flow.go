package multilang

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/core"
)

// A child is given another tuple only while fewer than maxUnread are ahead of
// it, and fewer than maxBacklog bytes wait for its pipe.
const (
	maxUnread  = 100
	maxBacklog = 1 << 20
)

type boltInput struct {
	ID     int64       `json:"id,string"`
	Comp   string      `json:"comp"`
	Stream string      `json:"stream"`
	Task   core.TaskID `json:"task"`
	Tuple  any         `json:"tuple"`
}

func frameTuple(id int64, in core.Tuple) ([]byte, error) {
	values, err := toJSON(list(in.Values()), 0)
	if err != nil {
		return nil, err
	}
	return frame(boltInput{id, in.Source(), in.Stream(), in.SourceTask(), values})
}

// sendTuple puts a heartbeat behind the tuple unless an ack will show life
// instead. So a silent child has the timeout for each tuple, not for a queue.
func (b *bolt) sendTuple(in core.Tuple, text []byte) error {
	b.sent++
	b.held[b.sent], b.idle = in, 0
	b.child.send(text)
	if b.prompt {
		return nil
	}
	return b.sendHeartbeat(false)
}

// sendTick lets no ticks pile up in front of a slow child.
func (b *bolt) sendTick() error {
	if b.tickUnread() {
		return nil
	}
	return errors.Join(b.sendSystem("__tick", seconds(b.self.Tick)), b.sendHeartbeat(true))
}

func (b *bolt) sendHeartbeat(afterTick bool) error {
	b.heartbeats = append(b.heartbeats, heartbeat{b.sent, afterTick})
	return b.sendSystem("__heartbeat")
}

func (b *bolt) sendSystem(stream string, values ...any) error {
	b.system--
	return b.send(boltInput{b.system, "__system", stream, -1, list(values)})
}

func (b *bolt) onPulse() error {
	if len(b.heartbeats) > 0 {
		return b.checkLife()
	}
	b.idle += b.command.pulse()
	return b.sendHeartbeat(false)
}

// stalled reports whether the child is well but seems to have dropped the tuples
// that it holds. One that batches is allowed a few ticks more.
func (b *bolt) stalled() bool {
	return len(b.held) > 0 && b.idle > max(b.command.Timeout, b.task.Config().MessageTimeout)+3*b.self.Tick
}

func (b *bolt) errStalled() error {
	return fmt.Errorf("it has neither acked nor failed %d of its tuples for %v, so they were failed; a bolt must settle every tuple", len(b.held), b.idle)
}

// makeRoom is the back-pressure: it returns when the child may have another tuple.
func (b *bolt) makeRoom() error {
	return b.serve(b.task.Context(), func() bool {
		if len(b.held) >= b.command.MaxHeld && b.stalled() {
			b.task.Report(b.blame(b.errStalled()))
			b.failAll(b.out)
		}
		unread := b.sent - b.read
		return len(b.held) < b.command.MaxHeld && unread < maxUnread && b.child.backlog.Load() < maxBacklog
	})
}

func (b *bolt) drain(ctx context.Context) error {
	if err := b.sendHeartbeat(false); err != nil {
		return err
	}
	if err := b.serve(ctx, func() bool { return len(b.heartbeats) == 0 && len(b.held) == 0 || b.stalled() }); err != nil {
		return err
	}
	if len(b.held) > 0 {
		return b.errStalled()
	}
	return nil
}

// serve handles the child's messages until done. The executor delivers no ticks
// meanwhile, and a child that batches needs them to let go, so they are made here.
func (b *bolt) serve(ctx context.Context, done func() bool) (err error) {
	var ticks <-chan time.Time
	for err == nil && !done() {
		if ticks == nil && b.self.Tick > 0 {
			ticks = time.Tick(b.self.Tick)
		}
		if len(b.heartbeats) == 0 && b.read < b.sent {
			err = b.sendHeartbeat(false)
			continue
		}
		select {
		case m := <-b.child.inbox:
			if err = b.hear(m); err == nil {
				err = b.handle(m)
			}
		case <-b.child.pulses:
			err = b.onPulse()
		case <-b.child.written:
		case <-ticks:
			err = b.sendTick()
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}
