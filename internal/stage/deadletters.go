package stage

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// DeadLettersID names both the bolt and the journal that it writes.
const DeadLettersID = "dead-letters"

// DeadLetter is trident.DeadLetter. Its columns' names are stored.
type DeadLetter struct {
	Txid      uint64 `gale:"txid"`
	Step      string `gale:"step"`
	Cause     string `gale:"cause"`
	Stream    string `gale:"stream"`
	Partition string `gale:"partition"`
	Offset    int64  `gale:"offset"`
	Key       []byte `gale:"key"`
	Value     []byte `gale:"value"`
	Row       string `gale:"row"`
}

func (l DeadLetter) place() string {
	if l.Row != "" {
		return l.Step
	}
	return fmt.Sprintf("%s:%d: %s", l.Partition, l.Offset, l.Step)
}

func (l DeadLetter) summary() string { return l.place() + ": " + l.Cause }

// blamedField matches a cause's beginning, if that names a field. The name is the pipeline's, and not from the record.
var blamedField = regexp.MustCompile(`^(schema \d+: )?(field|column) "([^"\\]|\\.)*"`)

// forLog leaves out the rest of the cause, which may quote the record. Logs have more readers than a job's state has.
func (l DeadLetter) forLog() string {
	if field := blamedField.FindString(l.Cause); field != "" {
		return l.place() + ": " + field
	}
	return l.place()
}

// DeadLetters describes the bolt, of one task, that stores what the others set aside.
type DeadLetters struct {
	Store *state.Store
	// To, if set, is the Sink that gets them in place of the store.
	To string
}

// NewBolt returns the task.
func (d *DeadLetters) NewBolt() core.Bolt {
	return &batchBolt{head: &deadLettersHead{DeadLetters: d, sometimes: rate.Sometimes{First: 3, Interval: 10 * time.Second}}}
}

type deadLettersHead struct {
	buffered
	*DeadLetters
	task      *task
	sometimes rate.Sometimes
	// last is the last batch prepared. Its letters are logged only once it commits.
	last  protocol.BatchID
	first *batch.Batch
	count int
}

func (h *deadLettersHead) begin(t *task) { h.task = t }

func (h *deadLettersHead) finish(w *work) error {
	if err := w.settleLate(); err != nil {
		return err
	}
	sortByPlace(w.parts)
	h.last, h.first, h.count = w.id, nil, 0
	for _, part := range w.parts {
		h.first, h.count = cmp.Or(h.first, part.Rows), h.count+part.Rows.Len()
		if h.To != "" {
			w.send(h.To, 0, data{Rows: part.Rows})
		}
	}
	if w.prepared.DeadLetters = h.count; h.To != "" {
		return nil
	}
	return appendFrames(w, h.Store, DeadLettersID, lo.Map(w.parts, func(d data, _ int) *batch.Batch { return d.Rows }))
}

func (h *deadLettersHead) publish(id protocol.BatchID) (err error) {
	if id != h.last || h.count == 0 {
		return nil
	}
	h.sometimes.Do(func() {
		err = eachLetter(h.first.Gather([]int32{0}), func(first DeadLetter) error {
			h.task.Logger().Warn("set aside as dead letters", "count", h.count, "txid", id.Txid, "first", first.forLog())
			return nil
		})
	})
	return err
}

// ReadDeadLetters passes the committed dead letters to f, oldest first.
func ReadDeadLetters(pin Pin, f func(DeadLetter) error) error {
	return pin.Journal(DeadLettersID, func(txid uint64, frames []byte) error {
		batches, err := readFrames(DeadLettersID, txid, frames)
		for i := 0; err == nil && i < len(batches); i++ {
			err = eachLetter(batches[i], f)
		}
		return err
	})
}

func eachLetter(letters *batch.Batch, f func(DeadLetter) error) error {
	reader, err := batch.NewReader[DeadLetter](letters.Schema())
	for row := 0; err == nil && row < letters.Len(); row++ {
		var letter DeadLetter
		if err = reader.Read(letters, row, &letter); err == nil {
			err = f(letter)
		}
	}
	return err
}

// NewestDeadLetters passes up to n dead letters to f, newest first. It reads no older batch than it must.
func NewestDeadLetters(pin Pin, n int, f func(DeadLetter) error) error {
	enough := errors.New("enough")
	err := pin.JournalBackward(DeadLettersID, func(txid uint64, frames []byte) error {
		batches, err := readFrames(DeadLettersID, txid, frames)
		for i := len(batches) - 1; err == nil && i >= 0; i-- {
			rows := sequence(batches[i].Len())
			slices.Reverse(rows)
			rows = rows[:min(n, len(rows))]
			if err, n = eachLetter(batches[i].Gather(rows), f), n-len(rows); err == nil && n == 0 {
				return enough
			}
		}
		return err
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}
