package changes

import (
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/trident/internal/task"
)

// Only passes on the rows that are added, or else those that are removed.
type Only struct {
	Removed bool
	Weight  task.Column
	Keeps   task.Columns
	Next    []task.Chained
}

// Open implements task.Chained.
func (o *Only) Open() task.Consumer { return &only{Only: o, Fork: task.OpenAll(o.Next)} }

type only struct {
	*Only
	task.Fork
	origins []int32
}

func (o *only) Push(w *task.Work, r task.Rows) error {
	picked, removed := task.SplitByWeight(r.Columns[o.Weight.ID])
	if o.Removed {
		picked = removed
	}
	if len(picked) == 0 {
		return nil
	}
	return o.Fork.Push(w, r.Gather(o.Keeps, picked, &o.origins))
}

// Timed passes on the rows that have a time which windows can take. The others are dead letters when they are added.
type Timed struct {
	// Name is the step's name and its place in the user's source.
	Name         string
	Time, Weight task.Column
	Keeps        task.Columns
	Next         []task.Chained
}

// Open implements task.Chained.
func (t *Timed) Open() task.Consumer { return &timed{Timed: t, Fork: task.OpenAll(t.Next)} }

type timed struct {
	*Timed
	task.Fork
	origins []int32
}

// Windows around these times, and between them, have bounds that 64 bits hold.
var (
	earliest = time.Date(1700, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()
	latest   = time.Date(2240, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

	errNoTime = errors.New("it is null, or not from 1700 up to 2240")
)

func (t *timed) Push(w *task.Work, r task.Rows) error {
	times, weights := r.Columns[t.Time.ID], r.Columns[t.Weight.ID].Ints()
	picked := make([]int32, 0, r.Len())
	for row, at := range times.Ints() {
		if !times.IsNull(row) && earliest <= at && at < latest {
			picked = append(picked, int32(row))
		} else if weights[row] > 0 {
			w.Reject(t.Name, int(r.Origins[row]), fmt.Errorf("column %s is the event time, but %w", t.Time.Name, errNoTime))
		}
	}
	return t.Fork.Push(w, r.Gather(t.Keeps, picked, &t.origins))
}
