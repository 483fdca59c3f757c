package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
)

// Decode describes the bolt that turns a stream's records into rows.
type Decode struct {
	Stream string
	Format batch.Format
	// Fills has the columns in use, and Indexes their places in the format's schema.
	Fills   Columns
	Indexes []int
	// Fields has the field that each of Fills is read from, if the format is sparse.
	Fields []string
	// Order is set when a later step needs the rows' order.
	Order Column
	Next  []Operator
	// Time is set for a stream with event time. Late gets its late rows, which are otherwise dead letters.
	Time *EventTime
	Late []Operator
	// Tombstones is set when a record without a value deletes a key.
	Tombstones *Tombstones
}

// waiter is a decoder that may wait for a service, such as a schema registry.
type waiter interface{ SetContext(context.Context) }

// newDecoder returns a decoder whose waits end with ctx.
func newDecoder(ctx context.Context, format batch.Format, columns []int) batch.Decoder {
	decoder := format.NewDecoder(columns)
	if w, ok := decoder.(waiter); ok {
		w.SetContext(ctx)
	}
	return decoder
}

func (d *Decode) decode(decoder batch.Decoder, records *batch.Records) (batch.Decoded, error) {
	// Tasks that prepare an earlier batch go first. What is left of this one then fills their waits for the disk.
	runtime.Gosched()
	decoded, err := decoder.Decode(records)
	if err != nil {
		err = fmt.Errorf("decoding stream %s: %w", d.Stream, err)
	}
	return decoded, err
}

// NewBolt returns one task.
func (d *Decode) NewBolt() core.Bolt { return &batchBolt{head: &decodeHead{Decode: d}} }

type decodeHead struct {
	*Decode
	decoder    batch.Decoder
	next, late fork
}

func (h *decodeHead) begin(t *task) {
	h.decoder = newDecoder(t.Context(), h.Format, h.Indexes)
	h.next, h.late = startAll(h.Next), startAll(h.Late)
}

func (h *decodeHead) take(w *work, d data) error {
	records, decoded := d.Records, d.Decoded
	if records.Release != nil {
		defer records.Release()
	}
	if decoded == nil {
		fresh, err := h.decode(h.decoder, records)
		if err != nil {
			return err
		}
		decoded = &fresh
	}
	w.place, w.fates, w.sample = d.Place, nil, nil
	w.origin = func(i int) DeadLetter {
		return DeadLetter{
			Stream: h.Stream, Partition: records.Partition, Offset: records.Items[i].Offset,
			Key: records.Key(i), Value: records.Value(i),
		}
	}
	if d.Trial {
		w.fates, w.sample = make([]fate, len(records.Items)), &sample{records: records, decoded: decoded}
		for _, origin := range decoded.Origins {
			w.fates[origin].decoded = true
		}
	}
	for _, refusal := range decoded.Refused {
		w.reject("decode", refusal.Index, refusal.Cause)
	}
	w.noteCurrencies(h.Stream, decoded.Currencies)
	w.noteSpellings(h.Stream, decoded.Spellings)
	w.decoded.Skipped += len(records.Items) - distinct(decoded.Origins) - len(decoded.Refused)
	h.countLacking(w, decoded)
	if h.Tombstones != nil {
		found, err := h.Tombstones.send(w, records)
		if err != nil {
			return err
		}
		w.decoded.Skipped -= found
	}
	if err := h.push(w, d, decoded); err != nil {
		return err
	}
	if d.Trial {
		run := runOf(d.Place, w.fates)
		run.Fields = w.sample.fields
		w.decoded.Samples = append(w.decoded.Samples, run)
	}
	w.sendLetters()
	return nil
}

func (h *decodeHead) push(w *work, d data, decoded *batch.Decoded) (err error) {
	r := newRows(h.Fills, decoded.Rows.Columns(), decoded.Origins)
	if h.Order.ID != 0 {
		r.columns[h.Order.ID] = orderColumn(r.n, func(dst []byte, row int) []byte { return d.Place.appendOrder(dst, int(r.origins[row])) })
	}
	if h.Time != nil {
		if r, err = h.placeInTime(w, r, d); err != nil {
			return err
		}
	}
	err = h.next.push(w, r)
	h.next.recycle(r, h.Fills.with(h.Order))
	return err
}

func (h *decodeHead) finish(w *work) error {
	if err := errors.Join(h.next.finish(w), h.late.finish(w)); err != nil {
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
func runOf(p place, fates []fate) protocol.Sample {
	run := protocol.Sample{Reader: p.Task, Seq: p.Seq}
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
