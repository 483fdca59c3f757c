package stage

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/state"
)

// TimersField is the last column in the state of a Process.
var TimersField = batch.Field{Name: "#timers", Type: batch.Bytes}

// Process describes the bolt that runs a stateful function. With a lateness, a row
// waits as the payload of a timer until the watermark has passed it, so that the
// function sees rows and timers in the order of their times however they were
// batched. Its input is what the function reads, the event time if there is a lateness, and the order.
type Process struct {
	Kept
	Process ops.Process
	// Step is the function's name and its place in the user's source.
	Step   string
	Input  Columns
	Output Output
}

// NewBolt returns one task.
func (p *Process) NewBolt() core.Bolt {
	return &batchBolt{head: &processHead{spec: p, kept: kept{Kept: &p.Kept}, reads: p.Input[:len(p.Process.Reads)].Schema()}}
}

type processHead struct {
	kept
	spec  *Process
	reads batch.Schema
	run   ops.KeyRunner
	out   output
	// places has the order of each row that is being processed.
	places [][]byte
}

func (h *processHead) timed() bool { return len(h.Layout.Streams) > 0 }

func (h *processHead) begin(t *task) {
	h.kept.begin(t)
	h.run, h.out = h.spec.Process.NewRunner(), h.spec.Output.start()
}

func (h *processHead) finish(w *work) error {
	in, keys, woken, err := h.release(w)
	if err != nil {
		return err
	}
	touched, err := h.entries.load(w, keys, woken)
	if err != nil {
		return err
	}
	if err := h.restore(&in, touched); err != nil {
		return h.entries.blame(err)
	}
	armed := lo.Map(in.Keys, func(k ops.KeyState, _ int) int64 { return lo.FirstOrEmpty(k.Timers) })
	out, err := h.run(w.ctx, in)
	if err != nil {
		return fmt.Errorf("%s: %w", h.spec.Step, err)
	}
	if out.UnsetTimers > 0 {
		w.task.Logger().Warn("the job is finished, so the timers that its last timers set will not fire", "step", h.spec.Step, "count", out.UnsetTimers)
	}
	if err := h.emit(w, in, out, touched.Keys); err != nil {
		return err
	}
	fired := marks(len(in.Keys), touched.Groups[1])
	for g, key := range in.Keys {
		if len(key.Timers) > 0 && (fired[g] || key.Timers[0] != armed[g]) {
			h.arm(touched.Keys.Bytes(g), key.Timers[0])
		}
	}
	if err := lo.Ternary(h.timed(), h.timers.save, h.timers.saveOnClock)(w); err != nil {
		return err
	}
	return h.save(w, in, out.State, touched.Keys)
}

// release returns the rows that are to be processed now, their keys, and the keys whose timers are due.
func (h *processHead) release(w *work) (in ops.KeyedInput, keys, woken state.Keys, err error) {
	rows := concat(w.parts, slices.Concat(keyedSchema, h.spec.Input.Schema()), true)
	values := rows.Columns()[len(keyedSchema):]
	if !h.timed() {
		in.Until, in.Times = w.prepare.After.Clock, slices.Repeat([]int64{w.prepare.After.Clock}, rows.Len())
		in.Rows = batch.New(h.reads, values[:len(h.reads)], rows.Len())
		h.places = valuesOf(values[len(values)-1])
		woken, err = h.timers.dueKeys(in.Until)
		return in, keysOf(rows), woken, err
	}
	waits := newWaiting(w, values[:len(h.reads)], values[len(values)-1])
	for row, hash := range rows.Column(1).Uints() {
		h.timers.add(timer{values[len(h.reads)].Ints()[row] + 1, state.ShardOf(hash), rows.Column(0).Bytes(row), waits.payload(0, row)})
	}
	_, in.Until = h.watermarks(w)
	due, err := h.timers.due(in.Until)
	if err != nil {
		return in, keys, woken, err
	}
	h.places = nil
	var rowKeys, timerKeys keyList
	waited := batch.NewBuilder(batch.Bytes)
	for _, t := range sortDue(due) {
		if len(t.payload) == 0 {
			timerKeys.add(t.shard, t.key)
			continue
		}
		rowKeys.add(t.shard, t.key)
		place, row := t.waited()
		waited.AppendBytes(row)
		in.Times, h.places = append(in.Times, t.at-1), append(h.places, place)
	}
	if values, err = batch.DecodeRows(h.reads, waited.Finish()); err == nil {
		in.Rows = batch.New(h.reads, values, len(in.Times))
	}
	return in, rowKeys.finish(), timerKeys.finish(), h.timers.blame(err)
}

func (h *processHead) restore(in *ops.KeyedInput, touched *state.Touched) error {
	old, err := batch.DecodeRows(h.Layout.State, touched.Values)
	if err != nil {
		return err
	}
	n, timers := touched.Keys.Len(), old[len(old)-1]
	in.Groups, in.State, in.Keys = touched.Groups[0], batch.New(h.spec.Process.State, old[:len(old)-1], n), make([]ops.KeyState, n)
	for g := range in.Keys {
		f := fields{rest: timers.Bytes(g)}
		for in.Keys[g].Exists = !touched.Values.IsNull(g); f.more(); {
			in.Keys[g].Timers = append(in.Keys[g].Timers, f.number())
		}
		if f.err != nil {
			return f.err
		}
	}
	return nil
}

func (h *processHead) emit(w *work, in ops.KeyedInput, out ops.KeyedOutput, encoded *batch.Column) error {
	keys, err := batch.DecodeRows(h.Layout.Keys, encoded)
	if err != nil {
		return h.entries.blame(err)
	}
	w.blameRows(func() *batch.Batch {
		own := gatherAll(keys, lo.Map(in.Groups, func(g uint32, _ int) int32 { return int32(g) }))
		schema := slices.Clone(h.Layout.Keys)
		for i, field := range h.reads {
			if _, err := h.Layout.Keys.Index(field.Name); err != nil {
				schema, own = append(schema, field), append(own, in.Rows.Column(i))
			}
		}
		return batch.New(schema, own, in.Rows.Len())
	})
	for _, refusal := range out.Rejected {
		w.reject(h.spec.Step, refusal.Index, refusal.Cause)
	}
	w.blameRows(func() *batch.Batch { return batch.New(h.Layout.Keys, keys, encoded.Len()) })
	for _, refusal := range out.RejectedTimers {
		w.reject(h.spec.Step, refusal.Index, refusal.Cause)
	}
	// What a timer emits comes before the rows of its time, and what a row emits takes that row's place.
	order := func(dst []byte, i int) []byte {
		if dst = appendTimeOrder(dst, out.Times[i]); out.Rows[i] < 0 {
			return appendCount(appendField(append(dst, 0), encoded.Bytes(int(out.Groups[i]))), i)
		}
		return appendCount(append(append(dst, 1), h.places[out.Rows[i]]...), i)
	}
	columns := slices.Concat(gatherAll(keys, out.Groups), out.Emitted.Columns())
	if err := h.out.pushStamped(w, columns, len(out.Groups), stamp{times: out.Times, order: order}); err != nil {
		return err
	}
	return h.out.next.finish(w)
}

func (h *processHead) save(w *work, in ops.KeyedInput, state *batch.Batch, encodedKeys *batch.Column) error {
	var existing []int32
	timers := batch.NewBuilder(batch.Bytes)
	var list []byte
	for g, key := range in.Keys {
		if !key.Exists {
			continue
		}
		list = list[:0]
		for _, at := range key.Timers {
			list = binary.AppendVarint(list, at)
		}
		existing = append(existing, int32(g))
		timers.AppendBytes(list)
	}
	if err := h.newValues.pushGroups(w, h.Layout, encodedKeys.Gather(existing), state.Columns()); err != nil {
		return err
	}
	encoded, values := batch.EncodeRows(append(slices.Clip(state.Columns()), timers.Finish()), len(existing)), make([][]byte, len(in.Keys))
	for i, g := range existing {
		values[g] = encoded.Bytes(i)
	}
	column := batch.BytesColumn(values)
	var now []*batch.Column
	if len(h.feeders) > 0 {
		now = lo.Must(batch.DecodeRows(h.Layout.State, column)) // it was encoded just now
	}
	return h.storeRows(w, encodedKeys, column, in.State.Columns(), now)
}
