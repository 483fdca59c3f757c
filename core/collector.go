package core

import (
	"errors"
	"slices"

	"github.com/galestream/gale/core/internal/tracking"
)

// A Collector takes a bolt task's output and its acks. It may be kept for the
// life of the instance, but used only from inside the bolt's own methods;
// another goroutine hands its results over with [Task.Send].
type Collector struct {
	router  router
	input   *tracking.Node   // what a basic bolt is executing
	parents []*tracking.Node // scratch
	spoiled bool             // something has been failed; a batch's runner clears and reads it
}

// Emit sends a tuple on the default stream. See [Emitter.Emit].
func (c *Collector) Emit(values ...any) error {
	return c.emit(address{stream: DefaultStream}, nil, nil, values)
}

// Stream begins an emit on the named stream.
func (c *Collector) Stream(name string) Emitter {
	return Emitter{collector: c, to: address{stream: name}}
}

// Anchor begins an anchored emit on the default stream. See [Emitter.Anchor].
func (c *Collector) Anchor(inputs ...Tuple) Emitter { return c.Stream(DefaultStream).Anchor(inputs...) }

// Ack says that the task is done with an input, and will anchor nothing more to
// it. Only the first Ack or Fail of an input counts.
func (c *Collector) Ack(in Tuple) { c.decide(in.node, tracking.Acked) }

// Fail fails every tree that an input belongs to, at once.
func (c *Collector) Fail(in Tuple) {
	c.spoiled = true
	c.decide(in.node, tracking.Failed)
}

// ResetTimeout starts the message timeout again for every tree that an input
// belongs to.
func (c *Collector) ResetTimeout(in Tuple) {
	if in.node == nil || in.node.End != tracking.Undecided {
		return
	}
	for e := range in.node.Edges {
		c.router.sender.tellAcker(tracking.Event{Kind: tracking.EventReset, Root: e.Root})
	}
}

func (c *Collector) decide(n *tracking.Node, end tracking.Outcome) {
	if n == nil || n.End != tracking.Undecided {
		return
	}
	s := c.router.task
	s.counters.count(end)
	if n.Began != 0 && end == tracking.Acked {
		s.counters.process.add(s.job, stamp(n.Began))
	}
	c.settle(n, end)
}

// settle is decide without the statistics.
func (c *Collector) settle(n *tracking.Node, end tracking.Outcome) {
	if n == nil || n.End != tracking.Undecided {
		return
	}
	n.End = end
	kind := tracking.EventAck
	if end == tracking.Failed {
		kind = tracking.EventFail
	}
	for e := range n.Edges {
		c.router.sender.tellAcker(tracking.Event{Kind: kind, Root: e.Root, XOR: e.ID ^ n.Children})
	}
}

// An Emitter is a bolt's emit in the making, as in
//
//	out.Stream("errors").Anchor(in).Emit(code, text)
//
// Its methods return changed copies, so one may be kept and used again.
type Emitter struct {
	collector *Collector
	to        address
	anchor    *tracking.Node
	more      []*tracking.Node
}

// Direct names the receiving task, on a direct stream.
func (e Emitter) Direct(task TaskID) Emitter {
	e.to.task = task
	e.to.direct = true
	return e
}

// Anchor makes the new tuple part of every tree that the inputs belong to, so
// that those trees wait for it and fail with it. Anchor before acking.
func (e Emitter) Anchor(inputs ...Tuple) Emitter {
	e.more = slices.Clip(e.more)
	for _, in := range inputs {
		switch {
		case in.node == nil:
		case e.anchor == nil:
			e.anchor = in.node
		default:
			e.more = append(e.more, in.node)
		}
	}
	return e
}

// Emit sends a tuple with one value for each of the stream's fields. The values
// must not be changed afterwards. It blocks while a receiver's queue is full,
// and returns [ErrStopped] once the topology is aborted.
//
// An emit that does not match the declarations sends nothing. Its error is
// reported and its anchors are failed, even if the caller ignores the result.
func (e Emitter) Emit(values ...any) error {
	return e.collector.emit(e.to, e.anchor, e.more, values)
}

// EmitTasks is Emit, and also returns the tasks that were sent the tuple.
func (e Emitter) EmitTasks(values ...any) ([]TaskID, error) {
	return e.collector.router.receivers(e.Emit(values...))
}

func (c *Collector) emit(to address, anchor *tracking.Node, more []*tracking.Node, values []any) error {
	if c.router.stopped() {
		return ErrStopped
	}
	c.parents = c.parents[:0]
	late := c.addParent(c.input)
	late = c.addParent(anchor) || late
	for _, n := range more {
		late = c.addParent(n) || late
	}

	err := errAckedAnchor
	if !late {
		err = c.router.route(to, values)
	}
	if err != nil {
		c.spoiled = true
		for _, n := range c.parents {
			c.decide(n, tracking.Failed)
		}
		return c.router.refuse(err)
	}
	if c.router.send(c.parents) {
		return c.router.sender.wait()
	}
	return nil
}

var errAckedAnchor = errors.New("an anchor has already been acked; emit first, then ack")

// addParent reports whether it is too late to anchor to n. A failed anchor is
// just left out, since its trees have their verdict.
func (c *Collector) addParent(n *tracking.Node) (late bool) {
	if n == nil {
		return false
	}
	if n.End == tracking.Undecided {
		c.parents = append(c.parents, n)
	}
	return n.End == tracking.Acked
}
