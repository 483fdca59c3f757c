package multilang

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/galestream/gale/core"
)

// Bolt returns a factory, for [core.Builder.Bolt], of bolts that each run the
// command. The child anchors, acks and fails for itself.
func Bolt(command Command) func() core.Bolt {
	backoffs := new(sync.Map)
	return func() core.Bolt {
		return &bolt{
			shell:        shell{command: command, backoffs: backoffs, eager: true},
			readProgress: readProgress{held: map[int64]core.Tuple{}},
		}
	}
}

type bolt struct {
	shell
	readProgress
	out   *core.Collector
	alarm *time.Timer   // ends a back-off
	idle  time.Duration // for which the child has answered heartbeats and done nothing else with what it holds
}

func (b *bolt) Prepare(task *core.Task) error {
	if err := b.open(task); err != nil {
		return err
	}
	b.wake() // for the collector, which Cleanup needs even if no tuple comes
	return nil
}

func (b *bolt) Execute(in core.Tuple, out *core.Collector) error {
	b.out = out
	if in.IsTick() {
		if b.child != nil {
			b.check(b.sendTick())
		}
		return nil
	}
	if err := b.awaitChild(); err != nil {
		return err
	}
	text, err := frameTuple(b.sent+1, in)
	if err != nil {
		return b.blame(fmt.Errorf("cannot be given a tuple from %q: %w", in.Source(), err))
	}
	if err := b.makeRoom(); err != nil {
		out.Fail(in)
		b.check(err)
		return nil
	}
	b.check(b.sendTuple(in, text))
	return nil
}

// awaitChild holds a tuple back through the back-off. Failing it would lose an
// untracked one, and have a tracked one replayed as fast as it can be failed.
func (b *bolt) awaitChild() error {
	for ctx := b.task.Context(); !b.revive(); {
		if b.retired || ctx.Err() != nil {
			return core.ErrStopped
		}
		select {
		case <-time.After(time.Until(b.startAt)):
		case <-ctx.Done():
			return core.ErrStopped
		}
	}
	return nil
}

func (b *bolt) Receive(_ any, out *core.Collector) error {
	b.waking.Store(false)
	b.out = out
	if !b.revive() {
		b.stopAlarm()
		if !b.retired {
			b.alarm = time.AfterFunc(time.Until(b.startAt), b.wake)
		}
		return nil
	}
	err := b.catchUp(b.handle)
	if err == nil && len(b.child.pulses) > 0 {
		<-b.child.pulses
		err = b.onPulse()
	}
	b.check(err)
	return nil
}

func (b *bolt) stopAlarm() {
	if b.alarm != nil {
		b.alarm.Stop()
	}
}

func (b *bolt) check(err error) {
	if err != nil {
		b.failAll(b.out)
		b.restart(err)
	}
}

// Cleanup waits for what the child still holds. With no ackers, or for
// untracked tuples, nothing else would.
func (b *bolt) Cleanup() error {
	b.stopAlarm()
	if b.child == nil || b.out == nil || !b.graceful() {
		return b.stop(0)
	}
	if err := b.drain(b.task.JobContext()); err != nil {
		b.failAll(b.out)
		if b.task.JobContext().Err() != nil {
			return b.stop(0) // the job has the abort's cause already
		}
		return errors.Join(b.blame(err), b.stop(0))
	}
	return b.stop(exitGrace)
}

func (b *bolt) handle(m *message) error {
	switch m.Command {
	case "emit":
		return b.emit(m)
	case "ack":
		return b.settle(m, b.out.Ack)
	case "fail":
		return b.settle(m, b.out.Fail)
	case "sync":
		b.synced()
	default:
		if !b.note(m) {
			return errUnknownCommand(m, "emit, ack, fail")
		}
	}
	return nil
}

func (b *bolt) emit(m *message) error {
	var inputs []core.Tuple
	for _, raw := range m.Anchors {
		id, err := b.name(raw)
		if err != nil {
			return fmt.Errorf("an emit is anchored to the %w", err)
		}
		if b.settled(id) {
			return fmt.Errorf("an emit is anchored to tuple %d, which it has already acked or failed; emit first", id)
		}
		if in, ok := b.held[id]; ok {
			inputs = append(inputs, in)
			b.idle = 0
		}
	}
	e := b.out.Stream(m.Stream).Anchor(inputs...)
	if m.Task != 0 {
		e = e.Direct(m.Task)
	}
	tasks, err := e.EmitTasks(m.Tuple...)
	return b.answerEmit(m, tasks, err)
}

func (b *bolt) settle(m *message, decide func(core.Tuple)) error {
	id, err := b.name(m.ID)
	if err != nil {
		return fmt.Errorf("%s of the %w", m.Command, err)
	}
	if in, ok := b.held[id]; ok {
		delete(b.held, id)
		decide(in)
		b.idle = 0
	} else if b.settled(id) {
		// The first verdict stands and no other tuple is in doubt, so the child lives.
		b.task.Report(b.blame(fmt.Errorf("%s of tuple %d, which it has already acked or failed", m.Command, id)))
	}
	return nil
}
