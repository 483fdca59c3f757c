package stage

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

// work is one task's part of one batch. It is dropped whole if the attempt fails.
type work struct {
	id   protocol.BatchID
	ctx  context.Context
	task *task

	// ends counts the upstream tasks that are done; missing is their counts less
	// the data received.
	ends, missing int
	// prepare and gate are set once they have come from the coordinator.
	prepare *protocol.Prepare
	gate    *protocol.Gate
	// parts holds the data of a task that needs the whole batch at once.
	parts []data
	// decoded and prepared are the task's answer so far.
	decoded  protocol.Decoded
	prepared protocol.Prepared
	// unsynced has the tables whose deltas are still being written.
	unsynced []*keeper
	// combiners has the partial results of the task's operators.
	combiners map[*Grouping]*combiner
	// err is why a DRPC call has failed.
	err error

	// place and origin are those of the rows that are going through the operators.
	place  place
	origin func(index int) DeadLetter
	// fates and sample are set only on trial. fates has one entry for each record.
	fates   []fate
	sample  *sample
	letters *batch.Writer[DeadLetter]

	sent map[core.TaskID]int
}

// fate is what the trial needs to know of a record.
type fate struct {
	decoded bool
	// passed is set when a row of it reached the end of any branch.
	passed bool
	// cause is that of its first dead letter.
	cause string
}

func (w *work) send(bolt string, index int, d data) {
	d.Batch, d.Place = w.id, w.place
	to := w.task.to[bolt][index]
	w.sent[to]++
	if failpoint.Befalls("task/lose tuple") {
		return
	}
	w.task.emit(bolt, to, d)
}

// end tells every downstream task its count, zero included.
func (w *work) end() {
	for bolt, tasks := range w.task.to {
		for _, to := range tasks {
			w.task.emit(bolt, to, end{Batch: w.id, Count: w.sent[to], Err: w.err})
		}
	}
}

// reject makes a dead letter of the record or row at an origin.
func (w *work) reject(step string, origin int, cause error) {
	if w.task.serves() {
		w.err = cmp.Or(w.err, fmt.Errorf("%s: %w", step, cause))
		return
	}
	letter := w.letter(step, origin, cause)
	if w.letters == nil {
		w.letters = lo.Must(batch.NewWriter[DeadLetter](""))
	}
	lo.Must0(w.letters.Write(&letter))
	if w.fates != nil && w.fates[origin].cause == "" {
		w.fates[origin].cause = letter.summary()
	}
}

func (w *work) letter(step string, origin int, cause error) DeadLetter {
	letter := w.origin(origin)
	letter.Txid, letter.Step, letter.Cause = w.id.Txid, step, cause.Error()
	for _, text := range []*string{&letter.Step, &letter.Cause, &letter.Partition, &letter.Row} {
		*text = strings.ToValidUTF8(*text, "\uFFFD")
	}
	return letter
}

// blameRows has dead letters show the rows of a batch, by their index.
func (w *work) blameRows(rows func() *batch.Batch) {
	rows, encoder := sync.OnceValue(rows), format.JSONEncoder()
	w.origin = func(row int) DeadLetter {
		// A panic fails the batch, rather than lose the row.
		return DeadLetter{Row: string(lo.Must(encoder.AppendRow(nil, rows(), row)))}
	}
}

// first reports whether this is the first batch since the job started.
func (w *work) first() bool { return w.prepare.Previous.Attempt.Epoch != w.id.Attempt.Epoch }

func (w *work) wrote(delta state.Delta) {
	if delta.Size > 0 {
		w.prepared.Deltas = append(w.prepared.Deltas, protocol.Delta(delta))
	}
}

// passed notes rows that came to the end of a branch.
func (w *work) passed(r rows) {
	if w.fates == nil {
		return
	}
	for _, origin := range r.origins {
		w.fates[origin].passed = true
	}
}

func (w *work) sendLetters() {
	if w.letters != nil && w.letters.Len() > 0 {
		w.send(DeadLettersID, 0, data{Rows: w.letters.Finish()})
	}
}
