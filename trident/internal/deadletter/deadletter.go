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
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/late"
	"github.com/galestream/gale/trident/internal/sink/spool"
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
	task    *task.Task
	spooler spool.Spooler
	// output takes the frames that the spooler emits.
	output    func(*task.Work, *batch.Batch) error
	sometimes rate.Sometimes
	// prepared is about the last batch prepared, whose letters are logged only once it commits.
	prepared summary
}

// summary is what is logged of a batch's letters.
type summary struct {
	batch protocol.BatchID
	count int
	first *batch.Batch
}

func (t *lettersTask) Start(own *task.Task) {
	t.task = own
	schema := lo.Must(batch.SchemaOf[task.DeadLetter]())
	t.spooler = spool.Spooler{Store: t.Store, Schema: schema, Bounds: spool.BoundsOf(own), Emit: t.emit}
	t.output = t.sendToSink
	if t.To == "" {
		t.output = spool.ToJournal(t.Store, task.DeadLettersID)
	}
}

func (t *lettersTask) Stop() { t.spooler.Reset() }

func (t *lettersTask) Open(*task.Task) { t.spooler.Reset() }

func (t *lettersTask) Take(w *task.Work, p task.Part) error {
	// The other sides are about late rows, and make letters only once the batch is whole.
	if p.Side != 0 {
		return w.Keep(p)
	}
	return t.add(w, p)
}

// add orders letters by where their part began, which keeps each partition's order.
func (t *lettersTask) add(w *task.Work, p task.Part) error {
	p.Order = col.Build(p.Len(), func(dst []byte, _ int) []byte { return p.Place.AppendOrder(dst, 0) })
	return t.spooler.Add(w, p)
}

func (t *lettersTask) Process(w *task.Work) error {
	if err := late.Settle(w); err != nil {
		return err
	}
	for _, p := range w.Parts {
		if err := t.add(w, p); err != nil {
			return err
		}
	}
	// Letters have an order, so all of them are emitted here.
	t.prepared = summary{batch: w.ID}
	if err := t.spooler.Finish(w); err != nil {
		return err
	}
	w.Prepared.DeadLetters = t.prepared.count
	return nil
}

func (t *lettersTask) emit(w *task.Work, letters *batch.Batch) error {
	if t.prepared.count == 0 {
		t.prepared.first = letters.Gather([]int32{0})
	}
	t.prepared.count += letters.Len()
	return t.output(w, letters)
}

func (t *lettersTask) sendToSink(w *task.Work, letters *batch.Batch) error {
	w.Send(t.To, 0, task.Part{Rows: letters})
	return nil
}

func (t *lettersTask) Publish(id protocol.BatchID) (err error) {
	if id != t.prepared.batch || t.prepared.count == 0 {
		return nil
	}
	t.sometimes.Do(func() {
		err = eachLetter(t.prepared.first, func(first task.DeadLetter) error {
			t.task.Logger().Warn("set aside as dead letters", "count", t.prepared.count, "txid", id.Txid, "first", forLog(first))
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
