package stage

import (
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

// EventTime says where a stream's rows have their time.
type EventTime struct {
	// Fill is the column's index in Decode.Fills.
	Fill               int
	Lateness, MaxAhead time.Duration
	// Deadlines has the Window of each Deadline that the stream's rows can reach.
	Deadlines []ops.Window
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
