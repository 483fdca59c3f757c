package stage

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/samber/lo"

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
		return fmt.Errorf("its time %s is in the future, more than %v ahead of the clock%s", showTime(t), e.MaxAhead, dateAdvice(t))
	}
}

// dateAdvice is for a number such as 2026013112, a date and an hour, which formats take for seconds of a time in the 2030s.
func dateAdvice(t int64) string {
	seconds := strconv.FormatInt(t/int64(time.Second), 10)
	_, err := time.Parse("2006010215", seconds)
	if err != nil || t%int64(time.Second) != 0 {
		return ""
	}
	return "; if the record has " + seconds + ` for a date and an hour, say so in the field's tag, as in gale:",unit=date", or with --time-unit date`
}

func showTime(t int64) string { return time.Unix(0, t).UTC().Format(time.RFC3339Nano) }

// placeInTime takes out the rows that have no usable time. Those that are behind their
// limits go to the stream of late rows if the pipeline takes it, and otherwise go on with marks.
func (h *decodeHead) placeInTime(w *work, r rows, d data) (rows, error) {
	times := r.columns[h.Fills[h.Time.Fill].ID]
	columns := h.Fills.with(h.Order)
	var out []batch.Refusal
	for row := range r.n {
		if !h.Time.usable(times, row, d.Now) {
			cause := h.Time.whyUnusable(times, row)
			if times.IsNull(row) {
				cause = h.nameTimeField(w, cause, r.origins[row], len(out) == 0)
			}
			out = append(out, batch.Refusal{Index: row})
			w.reject("event time", int(r.origins[row]), cause)
		}
	}
	switch {
	case len(d.Behind) == 0:
	case len(h.late) == 0:
		r.marks = h.mark(w, r, d.Behind)
	default:
		var late []int32
		for _, b := range d.Behind {
			out = append(out, batch.Refusal{Index: int(b.row)})
			late = append(late, b.row)
		}
		w.decoded.Late += len(late)
		lateRows := r.gather(columns, late, new([]int32))
		w.passed(lateRows) // a late row is no sign of a wrong schema
		if err := h.late.push(w, lateRows); err != nil {
			return r, err
		}
	}
	if len(out) == 0 {
		return r, nil
	}
	return r.without(columns, out, new([]int32)), nil
}

// nameTimeField adds the time's field to a cause. The first of a run on trial may end up in
// the job's error, so it also lists what the record has instead.
func (h *decodeHead) nameTimeField(w *work, cause error, origin int32, first bool) error {
	format, ok := h.Format.(batch.Sparse)
	if !ok {
		return fmt.Errorf("%w in column %q", cause, h.Fills[h.Time.Fill].Name)
	}
	cause = fmt.Errorf("%w in field %q", cause, h.Fields[h.Time.Fill])
	if w.sample == nil || !first {
		return cause
	}
	return fmt.Errorf("%w; the fields seen are %q", cause, format.FieldsOf(w.sample.records.Value(int(origin))))
}

// mark returns the marks of the rows that would be too late for some step, and sends
// the drafts of their dead letters.
func (h *decodeHead) mark(w *work, r rows, behind []behindRow) *batch.Column {
	times := r.columns[h.Fills[h.Time.Fill].ID].Ints()
	drafts := lo.Must(batch.NewWriter[draft](""))
	var marks [][]byte
	for _, b := range behind {
		worst := missesNothing
		for _, window := range h.Time.Deadlines {
			worst = max(worst, lossIn(window, times[b.row], b.limit))
		}
		if worst == missesNothing {
			continue
		}
		if marks == nil {
			marks = make([][]byte, r.n)
		}
		marks[b.row] = newMark(b.limit, w.place, int(b.row))
		if worst == missesStep {
			cause := fmt.Errorf("it is late: its time %s is behind the watermark %s, so it is missing from the steps named, and only from those", showTime(times[b.row]), showTime(b.limit))
			lo.Must0(drafts.Write(&draft{marks[b.row], w.letter("", int(r.origins[b.row]), cause)}))
		}
	}
	if drafts.Len() > 0 {
		w.send(DeadLettersID, 0, data{Side: draftsSide, Rows: drafts.Finish()})
	}
	if marks == nil {
		return nil
	}
	return batch.BytesColumn(marks)
}
