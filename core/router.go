package core

import (
	"fmt"
	"slices"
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
	slot   *slot
	outbox *outbox
	closed bool    // emits are refused
	turns  [][]int // for each output and subscriber, a shuffle's next task
	hasher keyHasher

	// The tuple that route last accepted.
	stream  *stream
	values  []any
	targets []TaskID
}

func newRouter(s *slot, o *outbox) router {
	// Each sender starts at another task, so that many short streams spread too.
	turns := lo.Map(s.component.outputs, func(out *stream, _ int) []int {
		return lo.Map(out.subscribers, func(sub subscriber, _ int) int { return s.index() % sub.tasks })
	})
	return router{slot: s, outbox: o, turns: turns}
}

func (r *router) stopped() bool { return r.closed || r.slot.job.aborted() }

// route finds every receiver of a tuple before any is sent a copy, so that an
// emit takes effect wholly or not at all.
func (r *router) route(to address, values []any) error {
	c := r.slot.component
	output := c.streamIndex(to.stream)
	if output < 0 {
		return fmt.Errorf("stream %q is not declared%s", to.stream, suggest.Hint(to.stream, streamNames(c.Streams)))
	}
	s := c.outputs[output]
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
		if err := r.pick(&s.subscribers[i], &r.turns[output][i], to.task, values); err != nil {
			return fmt.Errorf("stream %q: %w", s.Name, err)
		}
	}
	if to.direct && len(r.targets) == 0 {
		return fmt.Errorf("task %d does not subscribe to stream %q", to.task, s.Name)
	}
	// The copy lets callers reuse their slice, and keeps a variadic one on the stack.
	r.stream, r.values = s, make([]any, len(values))
	copy(r.values, values)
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
	s.counters.transferred.Add(int64(len(r.targets)))
	for _, to := range r.targets {
		if t := s.job.transport.sendTuple(envelope{s.id, to, r.stream.id, r.values, adopt(parents)}); t != 0 {
			r.outbox.debts = append(r.outbox.debts, debt{to, t})
			overdrawn = true
		}
	}
	r.values = nil
	return overdrawn
}

// refuse reports a bad emit at once, since the task may ignore the result.
func (r *router) refuse(err error) error {
	e := r.slot.wrap(opEmit, err, nil)
	r.slot.record(e)
	return e
}

// An outbox is where one executor waits for room in other executors' queues.
type outbox struct {
	job   *Job
	room  bell
	debts []debt
}

// A debt is an item that was put into a full queue and is not yet admitted.
type debt struct {
	to     TaskID
	ticket ticket
}

func newOutbox(j *Job) *outbox { return &outbox{job: j, room: newBell()} }

// clear reports whether there are no debts. If there are, room will ring.
func (o *outbox) clear() bool {
	for len(o.debts) > 0 {
		last := len(o.debts) - 1
		if d := o.debts[last]; !o.job.transport.admitted(d.to, d.ticket, o.room) {
			return false
		}
		o.debts = slices.Delete(o.debts, last, last+1)
	}
	return true
}

// wait blocks until there are no debts, or the topology is aborted.
func (o *outbox) wait() error {
	for !o.clear() {
		if !o.job.await(o.room) {
			return ErrStopped
		}
	}
	return nil
}

// tellAcker sends an event to the acker of its tree.
func (o *outbox) tellAcker(e ackEvent) {
	j := o.job
	to := TaskID(j.topology.tasks + 1 + int(uint64(e.root)%uint64(j.config.Ackers)))
	if t := j.transport.sendAck(to, e); t != 0 {
		for !j.transport.admitted(to, t, o.room) && j.await(o.room) {
		}
	}
}
