package stage

import (
	"cmp"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
)

// Decode describes the bolt that turns a stream's records into rows.
type Decode struct {
	Stream string
	Format batch.Format
	// Fills has the columns in use, and Indexes their places in the format's schema.
	Fills   Columns
	Indexes []int
	Next    []Operator
}

// NewBolt returns one task.
func (d *Decode) NewBolt() core.Bolt { return &batchBolt{head: &decodeHead{Decode: d}} }

type decodeHead struct {
	*Decode
	decoder batch.Decoder
	next    fork
}

func (h *decodeHead) begin(*task) {
	h.decoder, h.next = h.Format.NewDecoder(h.Indexes), startAll(h.Next)
}

func (h *decodeHead) take(w *work, d data) error {
	records := d.Records
	decoded, err := h.decoder.Decode(records)
	if err != nil {
		return fmt.Errorf("decoding stream %s: %w", h.Stream, err)
	}
	w.place, w.fates = d.Place, nil
	w.origin = func(i int) DeadLetter {
		return DeadLetter{
			Stream: h.Stream, Partition: records.Partition, Offset: records.Items[i].Offset,
			Key: records.Key(i), Value: records.Value(i),
		}
	}
	if d.Trial {
		w.fates = make([]fate, len(records.Items))
		for _, origin := range decoded.Origins {
			w.fates[origin].decoded = true
		}
	}
	for _, refusal := range decoded.Refused {
		w.reject("decode", refusal.Index, refusal.Cause)
	}
	w.decoded.Skipped += len(records.Items) - distinct(decoded.Origins) - len(decoded.Refused)
	if len(decoded.Origins) > 0 {
		if err := h.next.push(w, newRows(h.Fills, decoded.Rows.Columns(), decoded.Origins)); err != nil {
			return err
		}
	}
	if d.Trial {
		w.decoded.Runs = append(w.decoded.Runs, runOf(d.Place, w.fates))
	}
	w.sendLetters()
	return nil
}

func (h *decodeHead) finish(w *work) error {
	if err := h.next.finish(w); err != nil {
		return err
	}
	w.decoded.Batch, w.decoded.Task = w.id, int(w.task.ID())
	w.task.tell(w.decoded)
	return nil
}

func distinct(ascending []int32) int {
	n := len(ascending)
	for i := 1; i < len(ascending); i++ {
		if ascending[i] == ascending[i-1] {
			n--
		}
	}
	return n
}

// runOf finds the first good record. One that the user filtered out is good.
func runOf(p place, fates []fate) coordinator.Run {
	run := coordinator.Run{Reader: p.Task, Seq: p.Seq}
	for _, f := range fates {
		if f.cause != "" && !f.passed {
			run.Failed++
			run.Cause = cmp.Or(run.Cause, f.cause)
		} else if f.decoded {
			run.Good = true
			break
		}
	}
	return run
}
