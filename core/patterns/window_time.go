package patterns

import (
	"errors"
	"time"

	"github.com/galestream/gale/core"
)

// TimeWindows is a bolt that puts tuples into windows by the time they reach it,
// and handles each window when the clock passes its end. Windows start at
// multiples of Slide since the Unix epoch. A tuple is acked after its last one,
// and its timeout is reset until then.
type TimeWindows struct {
	Size  time.Duration
	Slide time.Duration // Size by default, which makes the windows tumble
	Func  WindowFunc
}

// New is the bolt's factory.
func (c TimeWindows) New() core.Bolt { return &timeWindowBolt{config: c} }

type timeWindowBolt struct {
	windowBolt
	config TimeWindows
	now    int64 // never falls, though the wall clock may
}

func (b *timeWindowBolt) Prepare(task *core.Task) error {
	c := b.config
	return errors.Join(b.open(task), b.setUpTimed("TimeWindows", c.Size, c.Slide, c.Func))
}

func (b *timeWindowBolt) Execute(in core.Tuple, out *core.Collector) error {
	if b.accept(in, out) {
		b.hold(b.readClock(), in)
		b.proceed()
	}
	return nil
}

func (b *timeWindowBolt) Receive(any, *core.Collector) error {
	b.disarm()
	b.readClock()
	b.proceed()
	return nil
}

func (b *timeWindowBolt) readClock() int64 {
	b.now = max(b.now, time.Now().UnixNano())
	return b.now
}

func (b *timeWindowBolt) proceed() {
	b.closeTo(b.now)
	if end, ok := b.nextEnd(); ok {
		b.wakeAt(time.Unix(0, end))
	}
	b.attend()
}
