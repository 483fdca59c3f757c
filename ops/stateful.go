package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// Stateful calls onRow for each row, as a struct of the columns that it needs,
// and onTimer for each timer. onTimer may be nil if no timer is set. Calls for one
// key never overlap. Errors and panics are treated as in [Row].
func Stateful[State, In, Out any](
	onRow func(ctx context.Context, key *Key[State, Out], in In) error,
	onTimer func(ctx context.Context, key *Key[State, Out]) error,
) Processor {
	name := fmt.Sprintf("Stateful(%s, %s -> %s)", typeName[State](), typeName[In](), typeName[Out]())
	return func(in batch.Schema) (Process, error) {
		reader, reads, readErr := narrowReader[In](in)
		state, stateErr := batch.SchemaOf[State]()
		emits, emitErr := batch.SchemaOf[Out]()
		if err := errors.Join(lo.Ternary(onRow == nil, errNilFunc, nil), readErr, stateErr, emitErr); err != nil {
			return Process{}, fmt.Errorf("%s: %w", name, err)
		}
		return Process{Name: name, Reads: reads, State: state, Emits: emits, NewRunner: func() KeyRunner {
			save := lo.Must(batch.NewWriter[State](""))
			r := &keyRunner[State, In, Out]{
				onRow: onRow, onTimer: onTimer, rows: reader,
				load: save.Reader(), save: save, writer: lo.Must(batch.NewWriter[Out]("")),
			}
			r.key.emit = r.emit
			r.key.atEnd = r.atEnd
			return r.run
		}}, nil
	}
}

type keyRunner[State, In, Out any] struct {
	onRow   func(context.Context, *Key[State, Out], In) error
	onTimer func(context.Context, *Key[State, Out]) error
	rows    *batch.Reader[In]
	load    *batch.Reader[State]
	save    *batch.Writer[State]
	writer  *batch.Writer[Out]

	input  KeyedInput
	output KeyedOutput
	// emitted describes the rows in writer.
	emitted Emitted
	states  []State
	// pastRows is set once all of the input's rows have been seen.
	pastRows bool

	// The call in progress. kept counts the output of those before it.
	key              Key[State, Out]
	group, row, kept int
	in               In
	out              Out
}

func (r *keyRunner[State, In, Out]) run(ctx context.Context, input KeyedInput) (KeyedOutput, error) {
	r.input, r.output, r.states = input, KeyedOutput{}, make([]State, len(input.Keys))
	for g, key := range input.Keys {
		if !key.Exists {
			continue
		}
		if err := r.load.Read(input.State, g, &r.states[g]); err != nil {
			return KeyedOutput{}, fmt.Errorf("the stored state does not fit %s: %w", typeName[State](), err)
		}
	}
	r.pastRows = false
	rejected, err := eachRow(input.Rows.Len(), func(row int) error {
		g, now := int(input.Groups[row]), input.Times[row]
		if err := r.fire(ctx, g, now, math.MaxInt); err != nil {
			return err
		}
		if err := r.rows.Read(input.Rows, row, &r.in); err != nil {
			return Reject(err)
		}
		r.begin(g, row, now)
		return r.end(r.onRow(ctx, &r.key, r.in))
	}, r.undo)
	r.pastRows = true
	for g := 0; err == nil && g < len(input.Keys); g++ {
		err = r.fire(ctx, g, input.Keys[g].Until, cmp.Or(input.MaxTimers, math.MaxInt))
	}
	for g, key := range input.Keys {
		if key.Exists && err == nil {
			err = r.save.Write(&r.states[g])
		}
	}
	r.output.State = r.save.Finish()
	r.output.Emitted = r.takeEmitted()
	r.output.Rejected = rejected
	return r.output, err
}

// flushRows is how many emitted rows are gathered for KeyedInput.Flush.
const flushRows = 4096

func (r *keyRunner[State, In, Out]) takeEmitted() Emitted {
	emitted := r.emitted
	emitted.Rows = r.writer.Finish()
	r.emitted = Emitted{}
	r.kept = 0
	return emitted
}

// fire calls a key's timers up to a time, in order, but no more than so many.
func (r *keyRunner[State, In, Out]) fire(ctx context.Context, g int, until int64, most int) error {
	key := &r.input.Keys[g]
	for fired := 0; fired < most && len(key.Timers) > 0 && key.Timers[0] <= until; fired++ {
		at := key.Timers[0]
		key.Timers = key.Timers[1:]
		rejected, err := eachRow(1, func(int) error {
			if r.onTimer == nil {
				return Reject(errors.New("a timer fired, and there is no timer function"))
			}
			r.begin(g, -1, at)
			return r.end(r.onTimer(ctx, &r.key))
		}, r.undo)
		if err != nil {
			return err
		}
		for _, refusal := range rejected {
			cause := fmt.Errorf("the timer for %v: %w", time.Unix(0, at).UTC(), refusal.Cause)
			r.output.RejectedTimers = append(r.output.RejectedTimers, batch.Refusal{Index: g, Cause: cause})
		}
	}
	return nil
}

func (r *keyRunner[State, In, Out]) atEnd() bool {
	return r.pastRows && r.input.Final != nil && r.input.Final(r.group)
}

func (r *keyRunner[State, In, Out]) begin(g, row int, now int64) {
	k, stored := &r.key, r.input.Keys[g]
	r.group, r.row = g, row
	k.State, k.exists, k.timers = r.states[g], stored.Exists, stored.Timers
	k.now, k.inTimer, k.cleared, k.err = now, row < 0, false, nil
	k.unset = false
}

// end keeps what the call did, unless it failed.
func (r *keyRunner[State, In, Out]) end(err error) error {
	k, stored := &r.key, &r.input.Keys[r.group]
	if err == nil && k.err == nil && !k.cleared {
		// A state that cannot be stored is found now, while there is a row to blame.
		k.err = r.save.Write(&k.State)
		r.save.Truncate(0)
	}
	if err != nil || k.err != nil {
		return lo.CoalesceOrEmpty(err, Reject(k.err))
	}
	if k.cleared {
		k.State, k.timers = *new(State), k.timers[:0]
	} else if k.unset {
		r.output.UnsetTimers++
	}
	r.states[r.group], stored.Exists, stored.Timers = k.State, !k.cleared, k.timers
	r.kept = r.writer.Len()
	k.toggled = k.toggled[:0]
	if r.kept >= flushRows && r.input.Flush != nil {
		return r.input.Flush(r.takeEmitted())
	}
	return nil
}

func (r *keyRunner[State, In, Out]) emit(out Out) {
	r.out = out
	if err := r.writer.Write(&r.out); err != nil {
		r.key.err = err
		return
	}
	e := &r.emitted
	e.Groups = append(e.Groups, int32(r.group))
	e.Origins = append(e.Origins, int32(r.row))
	e.Times = append(e.Times, r.key.now)
}

func (r *keyRunner[State, In, Out]) undo(int) {
	r.writer.Truncate(r.kept)
	e := &r.emitted
	e.Groups, e.Origins, e.Times = e.Groups[:r.kept], e.Origins[:r.kept], e.Times[:r.kept]
	k := &r.key
	for _, at := range k.toggled {
		k.timers = toggle(k.timers, at)
		r.input.Keys[r.group].Timers = k.timers
	}
	k.toggled = k.toggled[:0]
}
