// Package deadletter has the bolt that stores what other bolts set aside, and reads it back.
package deadletter

import (
	"regexp"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/late"
	"github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/task"
)

// DeadLetters describes the bolt, which has one task.
type DeadLetters struct {
	Store *state.Store
	// To, if set, is the sink that gets them in place of the store.
	To string
}

// Bolt implements task.Spec.
func (d *DeadLetters) Bolt(budget *task.Budget) func() core.Bolt {
	return task.Bolt(budget, func() task.Handler {
		return &lettersTask{DeadLetters: d, sometimes: rate.Sometimes{First: 3, Interval: 10 * time.Second}}
	})
}

type lettersTask struct {
	*DeadLetters
	task      *task.Task
	sometimes rate.Sometimes
	// last is the last batch prepared. It had count letters, which are logged only once it commits.
	last  protocol.BatchID
	count int
	first *batch.Batch
}

func (t *lettersTask) Open(own *task.Task) { t.task = own }

func (t *lettersTask) Process(w *task.Work) error {
	if err := late.Settle(w); err != nil {
		return err
	}
	w.Parts.SortByPlace()
	t.last = w.ID
	t.count = lo.SumBy(w.Parts, task.Part.Len)
	w.Prepared.DeadLetters = t.count
	if t.count == 0 {
		return nil
	}
	t.first = w.Parts[0].Rows.Gather([]int32{0})
	if t.To == "" {
		return sink.AppendFrames(w, t.Store, task.DeadLettersID, lo.Map(w.Parts, func(p task.Part, _ int) *batch.Batch { return p.Rows }))
	}
	for _, part := range w.Parts {
		w.Send(t.To, 0, task.Part{Rows: part.Rows})
	}
	return nil
}

func (t *lettersTask) Publish(id protocol.BatchID) (err error) {
	if id != t.last || t.count == 0 {
		return nil
	}
	t.sometimes.Do(func() {
		err = eachLetter(t.first, func(first task.DeadLetter) error {
			t.task.Logger().Warn("set aside as dead letters", "count", t.count, "txid", id.Txid, "first", forLog(first))
			return nil
		})
	})
	return err
}

// namedField matches a cause's beginning, if that names a field. The name is the pipeline's, and not from the record.
var namedField = regexp.MustCompile(`^(schema \d+: )?(field|column) "([^"\\]|\\.)*"`)

// forLog leaves out the rest of the cause, which may quote the record. Logs have more readers than a job's state has.
func forLog(l task.DeadLetter) string {
	if field := namedField.FindString(l.Cause); field != "" {
		return l.Where() + ": " + field
	}
	return l.Where()
}
