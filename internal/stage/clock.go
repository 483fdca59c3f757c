package stage

import (
	"slices"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
)

// Parse describes the bolt that decodes a stream with a lateness. It is apart
// from the stream's operators because whether a row is late depends on all the
// rows before it in its partition, which other tasks are decoding meanwhile.
type Parse struct {
	Decode *Decode
	// FirstReader is as in Source. To is the Clock, which has a task for each reader.
	FirstReader int
	To          string
}

// NewBolt returns one task.
func (p *Parse) NewBolt() core.Bolt { return &batchBolt{head: &parseHead{Parse: p}} }

type parseHead struct {
	*Parse
	decoder batch.Decoder
}

func (h *parseHead) begin(t *task) {
	h.decoder = newDecoder(t.Context(), h.Decode.Format, h.Decode.Indexes)
}

func (h *parseHead) take(w *work, d data) error {
	decoded, err := h.Decode.decode(h.decoder, d.Records)
	if err != nil {
		return err
	}
	decoded.Origins = slices.Clone(decoded.Origins)
	d.Decoded, w.place = &decoded, d.Place
	w.send(h.To, d.Place.Task-h.FirstReader, d)
	return nil
}

func (*parseHead) finish(*work) error { return nil }

// Clock describes the bolt that walks each partition's times in order, to find
// the rows that are behind the watermark, and the times that raise it.
type Clock struct {
	Decode      *Decode
	FirstReader int
	To          string
}

// NewBolt returns one task.
func (c *Clock) NewBolt() core.Bolt { return &batchBolt{head: &clockHead{Clock: c}} }

type clockHead struct {
	*Clock
	buffered
	// decoders and next are as in a source task.
	decoders []int
	next     int
}

// behindRow is a row whose time is before its limit: see late.go.
type behindRow struct {
	row   int32
	limit int64
}

func (h *clockHead) begin(t *task) { h.decoders = t.near(h.To) }

func (h *clockHead) finish(w *work) error {
	sortByPlace(w.parts)
	largest := protocol.Largest{}
	for i := range w.parts {
		part := &w.parts[i]
		name := part.Records.Partition
		times, seen := largest[name]
		if !seen {
			times = w.gate.Streams[h.Decode.Stream].Largest[name]
		}
		times = h.walk(part, times, w.gate.Before.Watermark(h.Decode.Stream))
		if len(times) > 0 {
			largest[name] = times
		}
	}
	w.task.tell(protocol.Clocked{Batch: w.id, Reader: h.FirstReader + w.task.Index(), Largest: largest})
	for _, part := range w.parts {
		h.next, w.place = (h.next+1)%len(h.decoders), part.Place
		w.send(h.To, h.decoders[h.next], part)
	}
	return nil
}

// walk finds the rows of a run that are behind, and returns the partition's times after it.
func (h *clockHead) walk(part *data, before protocol.Times, streamWatermark int64) protocol.Times {
	rule, now := h.Decode.Time, part.Now
	times := part.Decoded.Rows.Column(rule.Fill)
	most, limit := before.Reached(now), streamWatermark
	if most != protocol.NoTime {
		limit = max(limit, most-int64(rule.Lateness))
	}
	var ahead aheadTimes
	for row, t := range times.Ints() {
		if !rule.usable(times, row, now) {
			continue
		}
		if t < limit {
			part.Behind = append(part.Behind, behindRow{int32(row), limit})
		}
		if t > now {
			ahead = ahead.add(t)
		} else if t > most {
			most, limit = t, max(limit, t-int64(rule.Lateness))
		}
	}
	if most != protocol.NoTime {
		ahead = append(ahead, most)
	}
	return before.With(ahead, now)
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
