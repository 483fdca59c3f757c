package patterns

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/core"
)

// LateStream is the stream on which [EventWindows] emits the tuples that it
// puts in no window.
const LateStream = "late"

// The event times that fit in 64 bits of nanoseconds, with room for maxSpan.
var (
	earliestTime = time.Date(1700, 1, 1, 0, 0, 0, 0, time.UTC)
	latestTime   = time.Date(2240, 1, 1, 0, 0, 0, 0, time.UTC)
)

// EventWindows is a bolt that puts tuples into windows by a time that they
// carry. Windows start at multiples of Slide since the Unix epoch. It acks a
// tuple after its last window, and resets its timeout until then.
//
// The watermark is the smallest of the latest times from each upstream task, on
// each stream, less Lateness; it never falls. A window is handled when the
// watermark reaches its end, and a tuple from before the watermark is late.
//
// The bolt must declare [LateStream], with those of the input's fields that it
// should carry. A tuple whose time cannot be used goes there too, and is reported.
type EventWindows struct {
	TimeField string // a [time.Time], or an int or int64 of epoch milliseconds
	Size      time.Duration
	Slide     time.Duration // Size by default, which makes the windows tumble
	Lateness  time.Duration // how far out of order tuples may come
	Func      WindowFunc

	// Idle is how long an upstream task may be silent and still hold the watermark
	// back: by default the message timeout, or 30 s if there is none; or [Never].
	// For a task that has sent something, a pause of all counts for half of it at most.
	Idle time.Duration

	// MaxPause, if set, is how long the bolt waits for a tuple before it handles
	// the open windows as Partial and acks their tuples.
	MaxPause time.Duration

	// MaxAhead is how far ahead of the clock a time may be: an hour by default.
	// Such a tuple is held at once, and raises the watermark when the clock reaches its time.
	MaxAhead time.Duration
}

// New is the bolt's factory.
func (c EventWindows) New() core.Bolt { return &eventWindowBolt{config: c} }

type eventWindowBolt struct {
	windowBolt
	config     EventWindows
	watermark  watermark
	lateFields []string
}

func (b *eventWindowBolt) Prepare(task *core.Task) error {
	const kind = "EventWindows"
	c := &b.config
	c.MaxAhead = cmp.Or(c.MaxAhead, time.Hour)
	err := b.open(task)
	c.Idle = cmp.Or(c.Idle, b.timeout, fallbackTimeout)
	if c.Idle != Never {
		err = errors.Join(err, needDuration(kind+".Idle", c.Idle))
	}
	late, declared := fieldsOf(b.self, LateStream)
	err = errors.Join(err, b.setUpTimed(kind, c.Size, c.Slide, c.Func), b.setMaxPause(kind, c.MaxPause),
		need(c.Lateness >= 0 && c.Lateness <= maxSpan, "%s.Lateness is %v; use zero to ten years", kind, c.Lateness),
		needDuration(kind+".MaxAhead", c.MaxAhead), b.needFields(kind+".TimeField", c.TimeField),
		need(declared, "late tuples have nowhere to go; declare Stream(patterns.LateStream, %q), with any other fields of the input", c.TimeField),
		b.needFields("the late stream", late...))

	var senders []sender
	for _, in := range b.inputs {
		for _, id := range task.Tasks(in.Source) {
			senders = append(senders, sender{id, in.Stream})
		}
	}
	b.lateFields = late
	b.watermark = newWatermark(senders, c.Lateness, c.Idle)
	return err
}

func (b *eventWindowBolt) Execute(in core.Tuple, out *core.Collector) error {
	if !b.accept(in, out) {
		return nil
	}
	at, err := b.timeOf(in)
	if err != nil {
		b.task.Report(fmt.Errorf("a tuple from %q went to the late stream: %w", in.Source(), err))
		return b.emitLate(in)
	}
	b.lastInput = b.listening()
	if b.watermark.observe(sender{in.SourceTask(), in.Stream()}, at, b.lastInput, b.lastInput.Add(b.busy)) {
		b.hold(at, in)
	} else {
		err = b.emitLate(in)
	}
	b.proceed()
	return err
}

func (b *eventWindowBolt) timeOf(in core.Tuple) (int64, error) {
	name := b.config.TimeField
	var t time.Time
	switch v := in.Field(name).(type) {
	case time.Time:
		t = v
	case int64:
		t = time.UnixMilli(v)
	case int:
		t = time.UnixMilli(int64(v))
	default:
		return 0, fmt.Errorf("field %q is of type %T; want a time.Time, or an int or int64 of epoch milliseconds", name, v)
	}
	switch {
	case t.Before(earliestTime) || t.After(latestTime):
		return 0, fmt.Errorf("field %q is %v, outside the years %d to %d", name, t.UTC(), earliestTime.Year(), latestTime.Year())
	case time.Until(t) > b.config.MaxAhead:
		return 0, fmt.Errorf("field %q is %v, but the clock says %v; mend the time, or raise EventWindows.MaxAhead", name, t.UTC(), time.Now().UTC())
	}
	return t.UnixNano(), nil
}

// emitLate counts the time that it is held back as busy, like a window's.
func (b *eventWindowBolt) emitLate(in core.Tuple) error {
	values := make([]any, len(b.lateFields))
	for i, name := range b.lateFields {
		values[i] = in.Field(name)
	}
	began := time.Now()
	err := b.out.Stream(LateStream).Anchor(in).Emit(values...)
	b.busy += time.Since(began)
	if err == nil {
		b.out.Ack(in)
	}
	return err
}

func (b *eventWindowBolt) Receive(any, *core.Collector) error {
	b.disarm()
	b.proceed()
	return nil
}

func (b *eventWindowBolt) proceed() {
	if b.watermark.next != noneAhead {
		b.watermark.catchUp(time.Now())
	}
	recheck := b.watermark.advance(b.listening())
	b.closeTo(b.watermark.at)
	if !recheck.IsZero() {
		b.wakeAt(recheck.Add(b.busy))
	}
	if b.watermark.next != noneAhead {
		b.wakeAt(time.Unix(0, b.watermark.next))
	}
	if b.starved() {
		b.flush()
	}
	b.attend()
}
