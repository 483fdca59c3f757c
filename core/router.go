package core

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/suggest"
)

const opEmit = "Emit"

// An address is where an emit asks for its tuple to go.
type address struct {
	stream string
	task   TaskID
	direct bool
}

// A router checks one task's emits, applies the groupings and sends the copies.
type router struct {
	slot    *slot
	outbox  *outbox
	closed  bool     // emits are refused
	outputs []output // in the order of the component's
	hasher  keyHasher
	batch   *batchTag // that a batch bolt is handling

	// The tuple that route last accepted.
	body    *body
	targets []TaskID
}

type output struct {
	origin *origin
	turns  []int // for each subscriber, a shuffle's next task
}

func newRouter(s *slot, o *outbox) router {
	// Each sender starts at another task, so that many short streams spread too.
	outputs := lo.Map(s.component.outputs, func(out *stream, _ int) output {
		return output{&origin{stream: out, task: s.id}, lo.Map(out.subscribers, func(sub subscriber, _ int) int { return s.index() % sub.tasks })}
	})
	return router{slot: s, outbox: o, outputs: outputs}
}

func (r *router) stopped() bool { return r.closed || r.slot.job.aborted() }

// route finds every receiver of a tuple before any is sent a copy, so that an
// emit takes effect wholly or not at all.
func (r *router) route(to address, values []any) error {
	c := r.slot.component
	index := c.streamIndex(to.stream)
	if index < 0 {
		return fmt.Errorf("stream %q is not declared%s", to.stream, suggest.Hint(to.stream, streamNames(c.Streams)))
	}
	s, out := c.outputs[index], &r.outputs[index]
	switch {
	case len(values) != len(s.Fields):
		return fmt.Errorf("stream %q has %s (%s) but got %s",
			s.Name, plural(len(s.Fields), "field"), strings.Join(s.Fields, ", "), plural(len(values), "value"))
	case s.Direct && !to.direct:
		return fmt.Errorf("stream %q is direct; name the receiving task with Direct", s.Name)
	case to.direct && !s.Direct:
		return fmt.Errorf("stream %q is not direct; declare it with DirectStream", s.Name)
	}

	r.targets = r.targets[:0]
	for i := range s.subscribers {
		if err := r.pick(&s.subscribers[i], &out.turns[i], to.task, values); err != nil {
			return fmt.Errorf("stream %q: %w", s.Name, err)
		}
	}
	if to.direct && len(r.targets) == 0 {
		return fmt.Errorf("task %d does not subscribe to stream %q", to.task, s.Name)
	}
	from := out.origin
	if len(s.batchTasks) > 0 {
		var err error
		if from, err = r.tag(s, values[0]); err != nil {
			return fmt.Errorf("stream %q: %w", s.Name, err)
		}
	}
	r.body = newBody(from, values)
	return nil
}

func (r *router) pick(sub *subscriber, turn *int, direct TaskID, values []any) error {
	switch sub.kind {
	case shuffleGrouping:
		r.targets = append(r.targets, sub.first+TaskID(*turn))
		if *turn++; *turn == sub.tasks {
			*turn = 0
		}
	case fieldsGrouping:
		hash, err := r.hasher.hash(values, sub.key)
		if err != nil {
			return err
		}
		r.targets = append(r.targets, sub.first+TaskID(hash%uint64(sub.tasks)))
	case allGrouping:
		for i := range TaskID(sub.tasks) {
			r.targets = append(r.targets, sub.first+i)
		}
	case globalGrouping:
		r.targets = append(r.targets, sub.first)
	case directGrouping:
		if direct >= sub.first && direct < sub.first+TaskID(sub.tasks) {
			r.targets = append(r.targets, direct)
		}
	}
	return nil
}

// send queues the routed tuple for each receiver, anchored to the parents. It
// reports whether any queue was full, which leaves the outbox in debt.
func (r *router) send(parents []*node) (overdrawn bool) {
	s := r.slot
	s.counters.emitted.Add(1)
	if n := len(r.targets); n != 1 {
		s.counters.extraCopies.Add(int64(n - 1))
	}
	b := r.body
	r.body = nil
	overdrawn = r.deliver(r.targets, b, parents)
	if b.batch != nil && r.batch == nil { // the tuple begins a batch, and is all that this task adds
		overdrawn = r.sendMarks(b.stream.batchTasks, b.batch, markWhole, parents) || overdrawn
	}
	return overdrawn
}

func (r *router) deliver(targets []TaskID, b *body, parents []*node) (overdrawn bool) {
	for _, to := range targets {
		if t := r.slot.job.transport.sendTuple(envelope{to, Tuple{b, adopt(parents)}}); t != 0 {
			r.outbox.debts = append(r.outbox.debts, debt{to, t})
			overdrawn = true
		}
	}
	return overdrawn
}

// receivers returns the tasks that were sent the last emit, given its result.
func (r *router) receivers(err error) ([]TaskID, error) {
	if err != nil {
		return nil, err
	}
	return append([]TaskID{}, r.targets...), nil
}

// refuse reports a bad emit at once, since the task may ignore the result.
func (r *router) refuse(err error) error {
	e := r.slot.wrap(opEmit, err, nil)
	r.slot.record(e)
	return e
}
