package patterns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/core"
)

// Batcher is a bolt that gathers tuples and writes them together. It acks them
// when the write has returned nil, and otherwise fails them all.
type Batcher struct {
	// Size is the number of tuples that are written at once: 1,000 by default.
	// Keep it below the spouts' max pending, or each write waits for Delay.
	Size int

	// Delay is the longest that a tuple waits for others: by default a second, or
	// half the message timeout if that is less.
	Delay time.Duration

	// Write stores the tuples, and may keep the slice. It runs on the task's
	// executor, so a slow store holds the senders back. Its context ends on an
	// abort and after one message timeout (30 s if there is none).
	Write func(ctx context.Context, tuples []core.Tuple) error
}

// New is the bolt's factory. All tasks share the one Write; for a connection in
// each, call New from a factory of your own.
func (c Batcher) New() core.Bolt { return &batcherBolt{Batcher: c} }

type batcherBolt struct {
	Batcher
	base
	held     []core.Tuple
	deadline time.Time // of held[0]
}

func (b *batcherBolt) Prepare(task *core.Task) error {
	err := b.open(task)
	b.Size = cmp.Or(b.Size, 1000)
	b.Delay = cmp.Or(b.Delay, min(time.Second, cmp.Or(b.timeout, fallbackTimeout)/2))
	return errors.Join(err, need(b.Write != nil, "Batcher.Write is nil"),
		need(b.Size > 0, "Batcher.Size is %d; use 1 or more", b.Size),
		needDuration("Batcher.Delay", b.Delay), b.needWithinTimeout("Batcher.Delay", b.Delay))
}

func (b *batcherBolt) Execute(in core.Tuple, out *core.Collector) error {
	if !b.accept(in, out) {
		return nil
	}
	b.held = append(b.held, in)
	if len(b.held) >= b.Size {
		return b.flush(b.task.Context())
	}
	if len(b.held) == 1 {
		b.deadline = time.Now().Add(b.Delay)
		b.wakeAt(b.deadline)
	}
	return nil
}

func (b *batcherBolt) Receive(any, *core.Collector) error {
	b.disarm()
	if len(b.held) > 0 && time.Now().Before(b.deadline) {
		b.wakeAt(b.deadline)
		return nil
	}
	return b.flush(b.task.Context())
}

func (b *batcherBolt) Drain(*core.Collector) error { return b.flush(b.task.Context()) }

func (b *batcherBolt) Cleanup() error {
	if b.end() {
		return b.flush(b.task.JobContext())
	}
	return nil
}

func (b *batcherBolt) flush(ctx context.Context) error {
	tuples := b.held
	b.held = nil
	if len(tuples) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(b.timeout, fallbackTimeout))
	defer cancel()
	for _, t := range tuples {
		b.out.ResetTimeout(t)
	}
	if err := b.orFail(tuples, func() error { return b.Write(ctx, slices.Clone(tuples)) }); err != nil {
		return fmt.Errorf("write %d tuples: %w", len(tuples), err)
	}
	for _, t := range tuples {
		b.out.Ack(t)
	}
	return nil
}
