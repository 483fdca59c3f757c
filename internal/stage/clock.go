package stage

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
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

func (h *parseHead) begin(*task) { h.decoder = h.Decode.Format.NewDecoder(h.Decode.Indexes) }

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
// the late rows and the largest time.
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

// lateRow is a row that was behind a watermark.
type lateRow struct {
	row       int32
	watermark int64
}

func (h *clockHead) begin(t *task) { h.decoders = t.near(h.To) }

func (h *clockHead) finish(w *work) error {
	sortByPlace(w.parts)
	rule, before, largest := h.Decode.Time, w.gate.Streams[h.Decode.Stream].Largest, coordinator.Largest{}
	for i := range w.parts {
		part := &w.parts[i]
		name, times := part.Records.Partition, part.Decoded.Rows.Column(rule.Fill)
		most, known := largest[name]
		if !known {
			most, known = before[name]
		}
		watermark := w.gate.Before.Watermark(h.Decode.Stream)
		if known {
			watermark = max(watermark, most-int64(rule.Lateness))
		}
		for row, t := range times.Ints() {
			if !rule.usable(times, row, part.Now) {
				continue
			}
			if t < watermark {
				part.Late = append(part.Late, lateRow{int32(row), watermark})
			}
			if !known || t > most {
				most, known, watermark = t, true, max(watermark, t-int64(rule.Lateness))
			}
		}
		if known {
			largest[name] = most
		}
	}
	w.task.tell(coordinator.Clocked{Batch: w.id, Reader: h.FirstReader + w.task.Index(), Largest: largest})
	for _, part := range w.parts {
		h.next, w.place = (h.next+1)%len(h.decoders), part.Place
		w.send(h.To, h.decoders[h.next], part)
	}
	return nil
}
