// Package process runs a function with state and timers for each key.
package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/codec"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Process describes the operator. Its input is what the function reads, with its order, and its
// event time if there is a lateness. A key's value is the function's state and table.TimersField.
//
// With a lateness, a row waits as the payload of a timer until the watermark has passed it, so
// that the function sees rows and timers in the order of their times however they were batched.
type Process struct {
	State   operator.State
	Process ops.Process
	// Step is the function's name and its place in the user's source.
	Step  string
	Input batch.Schema
	// Output gets what the function emits, and NewValues the state that a batch changes.
	Output, NewValues task.Output
}

// Bolt implements task.Spec.
func (p *Process) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, p.State, func(c *operator.Context) operator.Operator {
		own := &process{
			spec: p, Context: c, values: c.Values(), run: p.Process.NewRunner(),
			out: c.Emitter(&p.Output), newValues: c.Emitter(&p.NewValues),
		}
		if len(c.Layout.Streams) == 0 {
			own.timers = c.ClockTimers()
			return own
		}
		own.timers = c.EventTimers(ties)
		return &inEventTime{process: own, span: firstSpan}
	})
}

// process is the operator on the clock, and most of the one in event time.
type process struct {
	*operator.Context
	spec           *Process
	values         *keyed.Values
	timers         *keyed.Timers
	run            ops.KeyRunner
	out, newValues *task.Emitter
}

// input is what the function gets in one batch.
type input struct {
	ops.KeyedInput
	// places has the order of each row.
	places [][]byte
	// touched has the rows' keys in its first list, and in its second those whose timers are due.
	touched *state.Touched
}

func (p *process) Process(b *operator.Batch) error {
	rows := b.Parts.Merge(p.spec.Input)
	in := &input{places: col.Values(rows.Order)}
	in.Rows = rows.Rows
	in.Times = slices.Repeat([]int64{b.Now}, rows.Len())
	if err := p.load(b, in, rows.StateKeys(), keyed.KeysOf(b.Due)); err != nil {
		return err
	}
	for g := range in.Keys {
		in.Keys[g].Until = b.Now
	}
	// A timer can set another, so after a long stop each key may have any number to fire.
	in.MaxTimers = max(minTimers, b.Limit.Rows/max(1, len(b.Due)))
	if _, err := p.apply(b, in); err != nil {
		return err
	}
	if slices.ContainsFunc(in.Keys, func(k ops.KeyState) bool { return len(k.Timers) > 0 && k.Timers[0] <= b.Now }) {
		b.Prepared.More = true
	}
	return nil
}

// minTimers is how many timers on the clock a key may fire in a step, however many keys are due.
const minTimers = 4

// load gives the input its keys and their state.
func (p *process) load(b *operator.Batch, in *input, rowKeys, timerKeys state.Keys) (err error) {
	in.touched, err = p.values.Load(b.Work, rowKeys, timerKeys)
	if err != nil {
		return err
	}
	stored, err := batch.DecodeRows(p.Layout.State, in.touched.Values)
	if err != nil {
		return p.values.Wrap(err)
	}
	n := in.touched.Keys.Len()
	in.Groups = in.touched.Groups[0]
	in.State = batch.New(p.spec.Process.State, stored[:len(p.spec.Process.State)], n)
	in.Keys = make([]ops.KeyState, n)
	timers := stored[p.Layout.Slot(table.TimersField)]
	for g := range in.Keys {
		key := &in.Keys[g]
		key.Exists = !in.touched.Values.IsNull(g)
		r := codec.Reader{Rest: timers.Bytes(g)}
		for r.More() {
			key.Timers = append(key.Timers, r.Int())
		}
		if r.Err != nil {
			return p.values.Wrap(r.Err)
		}
	}
	return nil
}

// apply runs the function, and returns how many rows it emitted.
func (p *process) apply(b *operator.Batch, in *input) (emitted int, _ error) {
	// Only a key's first timer is among the task's.
	first := lo.Map(in.Keys, func(k ops.KeyState, _ int) int64 { return lo.FirstOrEmpty(k.Timers) })
	out, emitted, err := p.call(b.Work, in)
	if err != nil {
		return 0, err
	}
	fired := col.Among(len(in.Keys), in.touched.Groups[1])
	for g, key := range in.Keys {
		if len(key.Timers) > 0 && (fired[g] || key.Timers[0] != first[g]) {
			encoded := in.touched.Keys.Bytes(g)
			p.timers.Set(keyed.Timer{At: key.Timers[0], Shard: p.Layout.Shard(encoded), Key: encoded})
		}
	}
	return emitted, p.write(b, in, out.State)
}

// call runs the function, and passes on its rows and its dead letters. It counts the rows.
func (p *process) call(w *task.Work, in *input) (out ops.KeyedOutput, emitted int, _ error) {
	keys, err := batch.DecodeRows(p.Layout.Keys, in.touched.Keys)
	if err != nil {
		return out, 0, p.values.Wrap(err)
	}
	emit := func(rows ops.Emitted) error {
		before := emitted
		emitted += len(rows.Groups)
		return p.emit(w, in, keys, rows, before)
	}
	// What goes wrong downstream fails the batch. The function must not take it for its own row's fault.
	var downstream error
	in.Flush = func(rows ops.Emitted) error {
		downstream = task.Contain(func() error { return emit(rows) })
		if downstream != nil {
			return errDownstream
		}
		return nil
	}
	out, err = p.run(p.Task.Context(), in.KeyedInput)
	if downstream != nil {
		return out, 0, downstream
	}
	if err != nil {
		return out, 0, fmt.Errorf("%s: %w", p.spec.Step, err)
	}
	p.reject(w, in, keys, out)
	err = emit(out.Emitted)
	return out, emitted, err
}

var errDownstream = errors.New("a later step has failed")

func (p *process) reject(w *task.Work, in *input, keys []*batch.Column, out ops.KeyedOutput) {
	if out.UnsetTimers > 0 {
		p.Logger().Warn("the job is finished, so the timers that its last timers set will not fire", "step", p.spec.Step, "count", out.UnsetTimers)
	}
	w.Origins = task.RowOrigins(func() *batch.Batch { return p.rowsWithKeys(in, keys) })
	for _, refusal := range out.Rejected {
		w.Reject(p.spec.Step, refusal.Index, refusal.Cause)
	}
	w.Origins = task.RowOrigins(func() *batch.Batch { return batch.New(p.Layout.Keys, keys, len(in.Keys)) })
	for _, refusal := range out.RejectedTimers {
		w.Reject(p.spec.Step, refusal.Index, refusal.Cause)
	}
}

// emit passes on some of the function's rows, after so many others.
func (p *process) emit(w *task.Work, in *input, keys []*batch.Column, rows ops.Emitted, before int) error {
	// What a timer emits comes before the rows of its time, and what a row emits takes that row's place.
	order := func(dst []byte, i int) []byte {
		dst = task.AppendTimeOrder(dst, rows.Times[i])
		if origin := rows.Origins[i]; origin >= 0 {
			dst = append(append(dst, 1), in.places[origin]...)
		} else {
			dst = codec.AppendBytes(append(dst, 0), in.touched.Keys.Bytes(int(rows.Groups[i])))
		}
		return task.AppendCount(dst, before+i)
	}
	columns := slices.Concat(col.Gather(keys, rows.Groups), rows.Rows.Columns())
	return p.out.Emit(w, task.Emission{Columns: columns, Len: len(rows.Groups), Times: rows.Times, Order: order})
}

// rowsWithKeys returns the input as a dead letter shows it.
func (p *process) rowsWithKeys(in *input, keys []*batch.Column) *batch.Batch {
	schema := slices.Clone(p.Layout.Keys)
	columns := col.Gather(keys, lo.Map(in.Groups, func(g uint32, _ int) int32 { return int32(g) }))
	for i, field := range p.spec.Input {
		if _, err := p.Layout.Keys.Index(field.Name); err != nil {
			schema = append(schema, field)
			columns = append(columns, in.Rows.Column(i))
		}
	}
	return batch.New(schema, columns, in.Rows.Len())
}

// write takes the state of the keys that now exist.
func (p *process) write(b *operator.Batch, in *input, state *batch.Batch) error {
	var existing []int32
	for g, key := range in.Keys {
		if key.Exists {
			existing = append(existing, int32(g))
		}
	}
	keys := in.touched.Keys
	if p.newValues.Wanted() {
		if err := operator.EmitRows(b.Work, p.newValues, &p.Layout, keys.Gather(existing), state.Columns()); err != nil {
			return err
		}
	}
	timers := col.Build(len(existing), func(dst []byte, i int) []byte {
		for _, at := range in.Keys[existing[i]].Timers {
			dst = binary.AppendVarint(dst, at)
		}
		return dst
	})
	encoded := batch.EncodeRows(append(slices.Clip(state.Columns()), timers), len(existing))
	all := make([][]byte, len(in.Keys))
	for i, g := range existing {
		all[g] = encoded.Bytes(i)
	}
	values := batch.BytesColumn(all)
	if err := p.values.Write(b.Work, values); err != nil {
		return err
	}
	return p.NotifyRows(b, in.touched, values, nil, nil)
}
