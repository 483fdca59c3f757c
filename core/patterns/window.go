package patterns

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/galestream/gale/core"
)

// Never is the [EventWindows] Idle with which a silent task holds the watermark
// back for any time.
const Never time.Duration = -1

// maxSpan bounds a window's size and lateness, so that sums of them and a time
// fit in 64 bits of nanoseconds.
const maxSpan = 10 * 365 * 24 * time.Hour

// A Window is the tuples of one window of one task. It is never empty.
type Window struct {
	// Start and End bound a window of time, which includes Start but not End. They
	// are in UTC, and zero in a window by count.
	Start, End time.Time

	// Tuples is in order of time, and then of arrival. It may be kept or changed.
	Tuples []core.Tuple

	// Partial says that the window was cut short by the end of the input, by
	// MaxPause, or because a spout could not go on until its tuples were acked. A
	// window of time may then come again, also as Partial, with the tuples that
	// arrived afterwards and no others.
	Partial bool

	out     *core.Collector
	anchors []core.Tuple
}

// Emit sends a tuple on the default stream, anchored to all the window's tuples.
func (w Window) Emit(values ...any) error { return w.Stream(core.DefaultStream).Emit(values...) }

// Stream begins an emit on the named stream, anchored to all the window's tuples.
func (w Window) Stream(name string) core.Emitter { return w.out.Stream(name).Anchor(w.anchors...) }

// A WindowFunc handles one window, on the task's executor. An error or a panic
// fails the window's tuples. They stay in their later windows.
type WindowFunc func(w Window) error

// A windowBolt is what the three kinds of window share. It acks a tuple after
// the last window that has it, and keeps it from timing out until then.
type windowBolt struct {
	base
	slider
	handle WindowFunc
	timed  bool

	maxPause  time.Duration // of the input, before the bolt lets go of what it holds; or zero
	tracked   int           // of the tuples that are held
	lastInput time.Time     // by the listening clock
	busy      time.Duration // spent in handle
	renewAt   time.Time     // when to reset the timeouts; zero while no tracked tuple is held
	flushedTo int64         // windows that end here or earlier may have been cut short
}

// setUp follows open.
func (b *windowBolt) setUp(kind string, size, slide int64, handle WindowFunc) error {
	b.size, b.slide, b.handle = size, cmp.Or(slide, size), handle
	b.flushedTo = math.MinInt64
	return errors.Join(need(handle != nil, "%s.Func is nil", kind),
		need(slide >= 0 && slide <= size || size < 0, "%s.Slide is negative or above Size, which would leave tuples in no window", kind))
}

// setUpTimed aligns the starts of the windows to the Unix epoch.
func (b *windowBolt) setUpTimed(kind string, size, slide time.Duration, handle WindowFunc) error {
	err := errors.Join(b.setUp(kind, int64(size), int64(slide), handle),
		needDuration(kind+".Size", size), need(size <= maxSpan, "%s.Size is over ten years", kind))
	if err == nil {
		b.timed = true
		b.phase = b.size % b.slide
		err = needDuration(kind+".Slide", time.Duration(b.slide))
	}
	return err
}

func (b *windowBolt) setMaxPause(kind string, pause time.Duration) error {
	b.maxPause = pause
	if pause == 0 {
		return nil
	}
	return needDuration(kind+".MaxPause", pause)
}

func (b *windowBolt) hold(at int64, in core.Tuple) {
	b.add(at, in)
	if in.Tracked() {
		b.tracked++
	}
}

// listening is a clock that stands still while a window is handled. Input that
// waits in the queue meanwhile is not idle.
func (b *windowBolt) listening() time.Time { return time.Now().Add(-b.busy) }

// closeTo handles the windows that end at limit or earlier.
func (b *windowBolt) closeTo(limit int64) {
	for end, ok := b.nextEnd(); ok && end <= limit; end, ok = b.nextEnd() {
		b.deliver(end)
	}
}

// flush handles every open window, and so lets go of every tuple.
func (b *windowBolt) flush() {
	for end, ok := b.nextEnd(); ok; end, ok = b.nextEnd() {
		b.flushedTo = max(b.flushedTo, end)
		b.deliver(end)
	}
}

func (b *windowBolt) deliver(end int64) {
	tuples, leaving := b.cut(end)
	w := Window{Tuples: slices.Clone(tuples), Partial: end <= b.flushedTo, out: b.out, anchors: tuples}
	if b.timed {
		w.Start = time.Unix(0, end-b.size).UTC()
		w.End = time.Unix(0, end).UTC()
	}
	began := time.Now()
	if err := b.orFail(tuples, func() error { return b.handle(w) }); err != nil {
		b.task.Report(fmt.Errorf("handle a window of %d tuples: %w", len(tuples), err))
	}
	b.busy += time.Since(began)
	for _, t := range tuples[:leaving] {
		b.out.Ack(t)
		if t.Tracked() {
			b.tracked--
		}
	}
}

// attend ends Execute and Receive: it keeps the held tuples from timing out.
func (b *windowBolt) attend() {
	if b.tracked == 0 || b.timeout == 0 {
		b.renewAt = time.Time{}
		return
	}
	if now := time.Now(); !now.Before(b.renewAt) {
		for t := range b.held {
			b.out.ResetTimeout(t)
		}
		b.renewAt = now.Add(b.timeout / 3)
	}
	b.wakeAt(b.renewAt)
}

// starved is for windows that only more input can close. It reports whether to
// stop waiting for that, and otherwise sets the alarm. A pause alone is no reason,
// but a spout that is itself waiting for the held tuples would wait for ever.
func (b *windowBolt) starved() bool {
	if _, holding := b.nextEnd(); !holding {
		return false
	}
	now := time.Now()
	pause := now.Sub(b.lastInput) - b.busy
	if b.maxPause > 0 {
		if pause >= b.maxPause {
			return true
		}
		b.wakeAt(now.Add(b.maxPause - pause))
	}
	if b.tracked == 0 {
		return false
	}
	patience := cmp.Or(b.timeout, fallbackTimeout)
	if pause >= patience {
		pause = b.task.Stalled()
		if pause >= patience {
			return true
		}
	}
	b.wakeAt(now.Add(patience - pause))
	return false
}

// Drain leaves untracked tuples to Cleanup. No spout waits for them, and only
// then is it sure that no more are on their way.
func (b *windowBolt) Drain(*core.Collector) error {
	if b.tracked > 0 {
		b.flush()
	}
	return nil
}

func (b *windowBolt) Cleanup() error {
	if b.end() {
		b.flush()
	}
	return nil
}
