package patterns

import (
	"errors"
	"math"
	"time"

	"github.com/galestream/gale/core"
)

// CountWindows is a bolt that handles, after every Slide tuples, the last Size
// of them, or as many as there have been. It acks a tuple after its last window,
// and resets its timeout until then.
type CountWindows struct {
	Size  int
	Slide int // Size by default, which makes the windows tumble
	Func  WindowFunc

	// MaxPause, if set, is how long the bolt waits for a tuple before it handles
	// the open windows as Partial, acks their tuples and starts counting afresh.
	MaxPause time.Duration
}

// New is the bolt's factory.
func (c CountWindows) New() core.Bolt { return &countWindowBolt{config: c} }

type countWindowBolt struct {
	windowBolt
	config CountWindows
	count  int64
}

func (b *countWindowBolt) Prepare(task *core.Task) error {
	const kind = "CountWindows"
	c := b.config
	return errors.Join(b.open(task), b.setUp(kind, int64(c.Size), int64(c.Slide), c.Func), b.setMaxPause(kind, c.MaxPause),
		need(c.Size > 0 && c.Size <= math.MaxInt32, "%s.Size is %d; use 1 to %d", kind, c.Size, math.MaxInt32))
}

func (b *countWindowBolt) Execute(in core.Tuple, out *core.Collector) error {
	if !b.accept(in, out) {
		return nil
	}
	if b.flushedTo > math.MinInt64 { // start afresh after a flush
		b.count = 0
		b.flushedTo = math.MinInt64
	}
	b.hold(b.count, in)
	b.count++
	b.closeTo(b.count)
	b.lastInput = b.listening()
	b.proceed()
	return nil
}

func (b *countWindowBolt) Receive(any, *core.Collector) error {
	b.disarm()
	b.proceed()
	return nil
}

func (b *countWindowBolt) proceed() {
	if b.starved() {
		b.flush()
	}
	b.attend()
}
