package stage

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
)

// EventTime says where a stream's rows have their time.
type EventTime struct {
	// Fill is the column's index in Decode.Fills.
	Fill               int
	Lateness, MaxAhead time.Duration
}

// earliestTime leaves room below it for a window and a lateness within 64 bits.
var earliestTime = time.Date(1720, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// usable reports whether a row's time can place it. One that cannot moves no watermark.
func (e *EventTime) usable(times *batch.Column, row int, now int64) bool {
	t := times.Ints()[row]
	return t >= earliestTime && t <= now+int64(e.MaxAhead) && !times.IsNull(row)
}

func (e *EventTime) whyUnusable(times *batch.Column, row int) error {
	switch t := times.Ints()[row]; {
	case times.IsNull(row):
		return errors.New("the row has no event time")
	case t < earliestTime:
		return fmt.Errorf("its time %s is before %s", showTime(t), showTime(earliestTime))
	default:
		return fmt.Errorf("its time %s is in the future, more than %v ahead of the clock", showTime(t), e.MaxAhead)
	}
}

func showTime(t int64) string { return time.Unix(0, t).UTC().Format(time.RFC3339Nano) }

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

// placeInTime takes out the rows that have no usable time or are late.
func (h *decodeHead) placeInTime(w *work, r rows, d data) (rows, error) {
	times := r.columns[h.Fills[h.Time.Fill].ID]
	var out []batch.Refusal
	for row := range r.n {
		if !h.Time.usable(times, row, d.Now) {
			out = append(out, batch.Refusal{Index: row})
			w.reject("event time", int(r.origins[row]), h.Time.whyUnusable(times, row))
		}
	}
	var late []int32
	for _, l := range d.Late {
		out, late = append(out, batch.Refusal{Index: int(l.row)}), append(late, l.row)
		if len(h.late) == 0 {
			cause := fmt.Errorf("it is late: its time %s is behind the watermark %s", showTime(times.Ints()[l.row]), showTime(l.watermark))
			w.reject("event time", int(r.origins[l.row]), cause)
		}
	}
	if len(out) == 0 {
		return r, nil
	}
	w.decoded.Late += len(late)
	columns := h.Fills.with(h.Order)
	lateRows := r.gather(columns, late, new([]int32))
	w.passed(lateRows) // a late row is no sign of a wrong schema
	return r.without(columns, out, new([]int32)), h.late.push(w, lateRows)
}
