package patterns

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/suggest"
)

// Join is a bolt that waits for one tuple from each of its inputs with the same
// key, and emits them as one: Storm's SingleJoinBolt. The result is anchored to
// them all. Tuples that repeat a key pair off in the order they came.
//
// The declared output names the fields to take from the inputs. One that several
// have, and that is not in the key, is written "source.field".
type Join struct {
	// On names the key's fields, which every input has. Group each input by them.
	// Values are equal as they are for [core.Fields].
	On []string

	// Expire is how long a tuple waits for its partners, before it is failed and
	// reported: by default the message timeout, or 30 s if there is none.
	Expire time.Duration
}

// New is the bolt's factory.
func (j Join) New() core.Bolt { return &joinBolt{Join: j, waiting: make(map[string][][]waiter)} }

type joinBolt struct {
	Join
	base
	picks []pick // one for each output field

	// waiting has a queue for each key and input, and at least one of a key's
	// queues is empty. timers has an entry for each waiter. Waiters expire in the
	// order they came, so one that expires is at the head of its queue.
	waiting map[string][][]waiter
	timers  *ExpiringMap[uint64, inputKey]
	lastID  uint64

	unmatched int // failed since the last report
	example   core.Tuple
}

type pick struct{ input, field int }

type waiter struct {
	id    uint64
	tuple core.Tuple
}

type inputKey struct {
	key   string
	input int
}

func (b *joinBolt) Prepare(task *core.Task) error {
	err := b.open(task)
	b.Expire = cmp.Or(b.Expire, b.timeout, fallbackTimeout)
	output, declared := fieldsOf(b.self, core.DefaultStream)
	err = errors.Join(err, need(len(b.On) > 0, "Join.On is empty; name the fields to join on"),
		need(len(b.inputs) > 1, "a join needs two inputs or more"),
		need(declared, "it has no output; declare the fields to take from the inputs"),
		b.needFields("Join.On", b.On...), b.needTogether(b.On...),
		needDuration("Join.Expire", b.Expire), b.needWithinTimeout("Join.Expire", b.Expire))
	if err != nil {
		return err
	}
	b.timers = NewExpiringMap(b.Expire, func(_ uint64, p inputKey) { b.giveUp(b.pop(p)) })
	for _, name := range output {
		p, pickErr := b.find(name)
		b.picks = append(b.picks, p)
		err = errors.Join(err, pickErr)
	}
	return err
}

func (b *joinBolt) find(name string) (pick, error) {
	var found []pick
	var spellings, all []string
	for i, in := range b.inputs {
		for j, field := range in.fields {
			long := in.Source + "." + field
			if in.Stream != core.DefaultStream {
				long = in.Source + "." + in.Stream + "." + field
			}
			all = append(all, field)
			if name == field || name == long {
				found = append(found, pick{i, j})
				spellings = append(spellings, long)
			}
		}
	}
	switch {
	case len(found) == 0:
		slices.Sort(all)
		return pick{}, fmt.Errorf("no input has the output field %q%s", name, suggest.Hint(name, slices.Compact(all)))
	case len(found) > 1 && !slices.Contains(b.On, name):
		return pick{}, fmt.Errorf("several inputs have the output field %q; write %s", name, strings.Join(spellings, " or "))
	}
	return found[0], nil
}

func (b *joinBolt) Execute(in core.Tuple, out *core.Collector) error {
	if !b.accept(in, out) {
		return nil
	}
	key, err := b.keyOf(in)
	if err != nil {
		return err
	}
	p := inputKey{key, b.inputOf(in)}
	b.lastID++
	b.timers.Put(b.lastID, p) // expires old waiters, so it comes before the look-up
	defer b.attend()

	queues := b.waiting[key]
	if queues == nil {
		queues = make([][]waiter, len(b.inputs))
		b.waiting[key] = queues
	}
	queues[p.input] = append(queues[p.input], waiter{b.lastID, in})
	if slices.ContainsFunc(queues, func(q []waiter) bool { return len(q) == 0 }) {
		return nil
	}

	parts := make([]core.Tuple, len(queues))
	for i := range parts {
		parts[i] = b.pop(inputKey{key, i})
	}
	values := make([]any, len(b.picks))
	for i, p := range b.picks {
		values[i] = parts[p.input].Value(p.field)
	}
	if err := out.Anchor(parts...).Emit(values...); err != nil {
		return err
	}
	for _, part := range parts {
		out.Ack(part)
	}
	return nil
}

func (b *joinBolt) keyOf(in core.Tuple) (_ string, err error) {
	var key []byte
	for _, name := range b.On {
		if key, err = b.task.AppendKey(key, in.Field(name)); err != nil {
			return "", fmt.Errorf("join on field %q from %q: %w", name, in.Source(), err)
		}
	}
	return string(key), nil
}

// pop removes the oldest waiter at a place.
func (b *joinBolt) pop(p inputKey) core.Tuple {
	queues := b.waiting[p.key]
	first := queues[p.input][0]
	queues[p.input][0] = waiter{}
	queues[p.input] = queues[p.input][1:]
	if !slices.ContainsFunc(queues, func(q []waiter) bool { return len(q) > 0 }) {
		delete(b.waiting, p.key)
	}
	b.timers.Delete(first.id)
	return first.tuple
}

func (b *joinBolt) giveUp(t core.Tuple) {
	b.out.Fail(t)
	b.unmatched = b.unmatched + 1
	b.example = t
}

// attend sets the alarm and reports what was given up, since failing an
// untracked tuple leaves no trace.
func (b *joinBolt) attend() {
	if at, ok := b.timers.NextExpiry(); ok {
		b.wakeAt(at)
	}
	b.reportUnmatched("within Join.Expire")
}

func (b *joinBolt) reportUnmatched(when string) {
	if b.unmatched > 0 {
		b.task.Report(fmt.Errorf("no partner came %s for %d of the join's tuples, such as %.200s", when, b.unmatched, b.example))
		b.unmatched = 0
		b.example = core.Tuple{}
	}
}

func (b *joinBolt) Receive(any, *core.Collector) error {
	b.disarm()
	b.timers.Expire()
	b.attend()
	return nil
}

func (b *joinBolt) Cleanup() error {
	if !b.end() {
		return nil
	}
	for _, queues := range b.waiting {
		for _, w := range slices.Concat(queues...) {
			b.giveUp(w.tuple)
		}
	}
	b.reportUnmatched("before the end")
	return nil
}
