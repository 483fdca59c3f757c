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

	wire []byte // scratch

	// The tuple that route last accepted.
	next    envelope
	targets []TaskID
}

type output struct {
	origin  *origin
	pickers []picker
}

func newRouter(s *slot, o *outbox) router {
	// Each sender starts at another task, so that many short streams spread too.
	outputs := lo.Map(s.component.outputs, func(out *stream, _ int) output {
		pickers := lo.Map(out.subscribers, func(sub subscriber, _ int) picker { return picker{subscriber: sub, turn: s.index() % sub.tasks} })
		return output{&origin{stream: out, task: s.id}, pickers}
	})
	return router{slot: s, outbox: o, outputs: outputs, hasher: keyHasher{codecs: s.job.topology.codecs}}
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

	r.next.tuple = Tuple{from: out.origin}
	r.next.tuple.fill(values)
	if err := r.address(out, to.task); err != nil {
		return fmt.Errorf("stream %q: %w", s.Name, err)
	}
	if to.direct && len(r.targets) == 0 {
		return fmt.Errorf("task %d does not subscribe to stream %q", to.task, s.Name)
	}
	return nil
}

// address gives the next tuple its receivers, and its batch if it has one.
func (r *router) address(out *output, direct TaskID) (err error) {
	r.targets = r.targets[:0]
	for i := range out.pickers {
		if err := r.pick(&out.pickers[i], direct); err != nil {
			return err
		}
	}
	t, s := &r.next.tuple, out.origin.stream
	if len(s.batchTasks) > 0 {
		if t.from, err = r.tag(s, t.values()[0]); err != nil {
			return err
		}
	}
	if r.slot.job.config.Serialize {
		return r.serialize()
	}
	return nil
}

// serialize replaces the next tuple's values by what another process would get.
func (r *router) serialize() (err error) {
	topology := r.slot.job.topology
	if r.wire, err = topology.appendTuple(r.wire[:0], &r.next.tuple); err != nil {
		return err
	}
	decoded, err := topology.decodeTuple(r.wire)
	r.next.tuple.few = decoded.few
	return err
}

// send queues the routed tuple for each receiver, anchored to the parents. It
// reports whether any queue was full, which leaves the outbox in debt.
func (r *router) send(parents []*node) (overdrawn bool) {
	s, from := r.slot, r.next.tuple.from
	s.counters.emitted.Add(1)
	if n := len(r.targets); n != 1 {
		s.counters.extraCopies.Add(int64(n - 1))
	}
	if s.job.config.Debug {
		s.logger.Info("emit", "stream", from.stream.Name, "values", fmt.Sprint(r.next.tuple.values()),
			"to", fmt.Sprint(r.targets), "tracked", len(parents) > 0)
	}
	overdrawn = r.deliver(r.targets, parents)
	if from.batch != nil && r.batch == nil { // the tuple begins a batch, and is all that this task adds
		overdrawn = r.sendMarks(from.stream.batchTasks, from.batch, markWhole, parents) || overdrawn
	}
	return overdrawn
}

func (r *router) deliver(targets []TaskID, parents []*node) (overdrawn bool) {
	for _, to := range targets {
		r.next.to = to
		if len(parents) > 0 {
			r.next.tuple.node = adopt(parents)
		}
		if t := r.slot.job.transport.sendTuple(&r.next); t != 0 {
			r.outbox.debts = append(r.outbox.debts, debt{to, t})
			overdrawn = true
		}
	}
	r.next.tuple = Tuple{}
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
