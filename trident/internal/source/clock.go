package source

import (
	"slices"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/task"
)

// Parse describes the bolt that decodes a stream with a lateness. It is apart
// from the stream's operators because whether a row is late depends on all the
// rows before it in its partition, which other tasks are decoding meanwhile.
type Parse struct {
	Decode *Decode
	// FirstReader is as in Read. To is the Clock, which has a task for each reader.
	FirstReader int
	To          string
}

// Bolt implements task.Spec.
func (p *Parse) Bolt(budget *task.Budget) func() core.Bolt {
	return task.Bolt(budget, func() task.Handler { return &parseTask{Parse: p} })
}

type parseTask struct {
	*Parse
	decoder batch.Decoder
}

func (t *parseTask) Open(own *task.Task) {
	t.decoder = newDecoder(own.Context(), t.Decode.Format, t.Decode.Indexes)
}

func (t *parseTask) Take(w *task.Work, p task.Part) error {
	c := p.Local.(*chunk)
	if err := t.Decode.decode(t.decoder, c); err != nil {
		return err
	}
	c.decoded.Origins = slices.Clone(c.decoded.Origins) // the decoder uses them again
	w.Place = p.Place
	w.Send(t.To, p.Place.Task-t.FirstReader, p)
	return nil
}

func (*parseTask) Process(*task.Work) error { return nil }

// Clock describes the bolt that walks each partition's times in order, to find
// the rows that are behind the watermark, and the times that raise it.
type Clock struct {
	Decode *Decode
	// These are as in Read.
	FirstReader int
	To          string
	SkipsIdle   bool
}

// Bolt implements task.Spec.
func (c *Clock) Bolt(budget *task.Budget) func() core.Bolt {
	return task.Bolt(budget, func() task.Handler { return &clockTask{Clock: c} })
}

type clockTask struct {
	*Clock
	// decoders and next are as in a readTask.
	decoders []int
	next     int
}

// behindRow is a row whose time is before its limit: see package late.
type behindRow struct {
	row   int32
	limit int64
}

func (t *clockTask) Open(own *task.Task) {
	own.SkipsIdle = t.SkipsIdle
	if t.decoders == nil {
		t.decoders = own.Near(t.To)
	}
}

func (t *clockTask) Process(w *task.Work) error {
	w.Parts.SortByPlace()
	largest := protocol.Largest{}
	for _, part := range w.Parts {
		c := part.Local.(*chunk)
		name := c.records.Partition
		times, seen := largest[name]
		if !seen {
			times = w.Gate.Streams[t.Decode.Stream].Largest[name]
		}
		times = t.walk(c, times, w.Gate.Before.Watermark(t.Decode.Stream))
		if len(times) > 0 {
			largest[name] = times
		}
	}
	w.Task.Tell(protocol.Clocked{Batch: w.ID, Reader: t.FirstReader + w.Task.Index(), Largest: largest})
	for _, part := range w.Parts {
		t.next = (t.next + 1) % len(t.decoders)
		w.Place = part.Place
		w.Send(t.To, t.decoders[t.next], part)
	}
	return nil
}

// walk finds the rows of a chunk that are behind, and returns the partition's times after it.
func (t *clockTask) walk(c *chunk, before protocol.Times, streamWatermark int64) protocol.Times {
	rule := t.Decode.Time
	times := c.decoded.Rows.Column(rule.Fill)
	largest := before.Reached(c.now)
	limit := streamWatermark
	if largest != protocol.NoTime {
		limit = max(limit, largest-int64(rule.Lateness))
	}
	var ahead aheadTimes
	for row, at := range times.Ints() {
		if !rule.usable(times, row, c.now) {
			continue
		}
		if at < limit {
			c.behind = append(c.behind, behindRow{int32(row), limit})
		}
		if at > c.now {
			ahead = ahead.add(at)
		} else if at > largest {
			largest = at
			limit = max(limit, at-int64(rule.Lateness))
		}
	}
	if largest != protocol.NoTime {
		ahead = append(ahead, largest)
	}
	return before.With(ahead, c.now)
}

// aheadTimes collects the times that are ahead of the clock.
type aheadTimes []int64

// add keeps only the ends of a rise within one second. Times.With would leave out the others, and
// this spares it the sorting of every row when all producers run fast.
func (a aheadTimes) add(t int64) aheadTimes {
	const second = int64(time.Second)
	if n := len(a); n >= 2 && t >= a[n-2] && a[n-1] >= a[n-2] && max(t, a[n-1])/second == a[n-2]/second {
		a[n-1] = max(a[n-1], t)
		return a
	}
	return append(a, t)
}
