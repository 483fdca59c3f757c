package source

import (
	"context"
	"fmt"
	"runtime"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/task"
)

// Decode describes the bolt that turns a stream's records into rows.
type Decode struct {
	Stream string
	Format batch.Format
	// Fills has the columns in use, and Indexes their places in the format's schema.
	Fills   task.Columns
	Indexes []int
	// Fields has the field that each of Fills is read from, if the format is sparse.
	Fields []string
	// Order is set when a later operator needs the rows' order.
	Order task.Column
	// Next takes the rows: in a Parse task if the stream has one.
	Next []task.Chained
	// Held is set for such a stream. It has the operators that take the rows of each Hold. The last are for its EventTime.
	Held [][]task.Chained
	// Tombstones is set when a record without a value deletes a key.
	Tombstones *Tombstones
	// Changes is set in its place for the source of a table. The columns that it adds end Fills, and have no Indexes.
	Changes *Changes
}

// Bolt implements task.Spec.
func (d *Decode) Bolt(budget *task.Budget) func() core.Bolt {
	return task.Bolt(budget, func() task.Handler { return &decodeTask{Decode: d} })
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

// parser turns one task's chunks into rows.
type parser struct {
	*Decode
	decoder batch.Decoder
	next    task.Fork
}

func (d *Decode) newParser(own *task.Task) parser {
	return parser{Decode: d, decoder: newDecoder(own.Context(), d.Format, d.Indexes), next: task.OpenAll(d.Next)}
}

func (p *parser) decode(w *task.Work, c *chunk) error {
	// Tasks that prepare an earlier batch go first. What is left of this one then fills their waits for the disk.
	runtime.Gosched()
	decoded, err := p.decoder.Decode(c.records)
	if err != nil {
		return fmt.Errorf("decoding stream %s: %w", p.Stream, err)
	}
	c.setDecoded(decoded)
	if p.Changes != nil {
		if err := p.Changes.complete(w.Task.Context(), c, p.Fills.Schema()); err != nil {
			return err
		}
	}
	c.stream = p.Stream
	c.origins = c
	if c.onTrial {
		c.origins = newSample(c)
	}
	w.Origins = c.origins
	for _, refusal := range c.decoded.Refused {
		w.Reject("decode", refusal.Index, refusal.Cause)
	}
	return nil
}

func (p *parser) push(w *task.Work, c *chunk) error {
	r := task.NewRows(p.Fills, c.decoded.Rows.Columns(), c.decoded.Origins)
	if p.Order.ID != 0 {
		r.Columns[p.Order.ID] = col.Build(r.Len(), func(dst []byte, row int) []byte {
			return w.Place.AppendOrder(dst, int(r.Origins[row]))
		})
	}
	err := p.next.Push(w, r)
	p.next.Recycle(r, p.Fills.With(p.Order))
	return err
}

type decodeTask struct {
	*Decode
	// Only one of these is in use: held if the stream has Parse tasks.
	parser parser
	held   []task.Fork
}

func (t *decodeTask) Open(own *task.Task) {
	t.held = lo.Map(t.Held, func(operators []task.Chained, _ int) task.Fork { return task.OpenAll(operators) })
	if len(t.Held) == 0 {
		t.parser = t.newParser(own)
	}
}

// answer returns what the task will tell the coordinator of a batch.
func (t *decodeTask) answer(w *task.Work) *protocol.Decoded {
	return task.Local[protocol.Decoded](w, t)
}

func (t *decodeTask) Take(w *task.Work, p task.Part) error {
	c := p.Local.(*chunk)
	if c.records.Release != nil {
		defer c.records.Release()
	}
	w.Place = p.Place
	push := t.pushHeld
	if c.decoded == nil {
		if err := t.parser.decode(w, c); err != nil {
			return err
		}
		push = t.parser.push
	}
	w.Origins = c.origins
	answer := t.answer(w)
	t.count(answer, c)
	if t.Tombstones != nil {
		found, err := t.Tombstones.send(w, c.records)
		if err != nil {
			return err
		}
		answer.Skipped -= found
	}
	if err := push(w, c); err != nil {
		return err
	}
	answer.Late += c.late
	if s, ok := c.origins.(*sample); ok {
		answer.Samples = append(answer.Samples, s.report(p.Place))
	}
	w.SendLetters()
	return nil
}

// count adds to the answer what the decoder has seen in a chunk.
func (t *decodeTask) count(answer *protocol.Decoded, c *chunk) {
	decoded := c.decoded
	answer.Skipped += len(c.records.Items) - countDistinct(decoded.Origins) - len(decoded.Refused)
	answer.Added += c.added
	answer.Currencies = append(answer.Currencies, decoded.Currencies...)
	if len(decoded.Spellings) > 0 {
		answer.Spellings = lo.Union(answer.Spellings, decoded.Spellings)
	}
	for field, records := range t.lacking(decoded) {
		if answer.Lacking == nil {
			answer.Lacking = map[string]int{}
		}
		answer.Lacking[field] += records
	}
}

// pushHeld goes on from where a Parse task left a chunk.
func (t *decodeTask) pushHeld(w *task.Work, c *chunk) error {
	if c.letters != nil {
		w.Send(task.DeadLettersID, 0, task.Part{Rows: c.letters})
	}
	w.Filtered += c.filtered
	for _, rows := range c.held {
		c.behind = rows.behind
		if err := t.held[rows.outlet].Push(w, rows.Rows); err != nil {
			return err
		}
		if len(t.held) == 1 { // so no function has seen the columns
			t.held[0].Recycle(rows.Rows, t.Fills.With(t.Order))
		}
	}
	return nil
}

func (t *decodeTask) Process(w *task.Work) error {
	if err := t.parser.next.Flush(w); err != nil {
		return err
	}
	for _, operators := range t.held {
		if err := operators.Flush(w); err != nil {
			return err
		}
	}
	answer := t.answer(w)
	answer.Batch = w.ID
	answer.Task = int(w.Task.ID())
	answer.Idle = w.Idle
	answer.Filtered = w.Filtered
	answer.Stream = t.Stream
	w.Task.Tell(*answer)
	return nil
}

func countDistinct(ascending []int32) int {
	n := len(ascending)
	for i := 1; i < len(ascending); i++ {
		if ascending[i] == ascending[i-1] {
			n--
		}
	}
	return n
}
