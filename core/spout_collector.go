package core

import "github.com/galestream/gale/core/internal/tracking"

// A SpoutCollector takes a spout task's output. It may be kept for the life of
// the instance, but used only from inside the spout's own methods; another
// goroutine hands its results over with [Task.Send] or [Task.Wake].
type SpoutCollector struct {
	router   router
	executor *spoutExecutor
	emits    uint64
	pending  tracking.RootTable[pendingRoot] // the trees that an acker follows
	answers  []answer                        // for ids that no acker follows, until the spout can be called
}

type pendingRoot struct {
	id    any
	began stamp // if it is in the sample
}

type answer struct {
	id  any
	end tracking.Outcome
}

// Emit sends an untracked tuple on the default stream. See [SpoutEmitter.Emit].
func (c *SpoutCollector) Emit(values ...any) error {
	return c.emit(address{stream: DefaultStream}, false, nil, values)
}

// Stream begins an emit on the named stream.
func (c *SpoutCollector) Stream(name string) SpoutEmitter {
	return SpoutEmitter{collector: c, to: address{stream: name}}
}

// Track begins a tracked emit on the default stream. See [SpoutEmitter.Track].
func (c *SpoutCollector) Track(id any) SpoutEmitter {
	return SpoutEmitter{collector: c, to: address{stream: DefaultStream}, id: id, tracked: true}
}

// A SpoutEmitter is a spout's emit in the making, as in
//
//	out.Stream("orders").Track(offset).Emit(shop, amount)
//
// Its methods return changed copies, so one may be kept and used again.
type SpoutEmitter struct {
	collector *SpoutCollector
	to        address
	id        any
	tracked   bool
}

// Direct names the receiving task, on a direct stream.
func (e SpoutEmitter) Direct(task TaskID) SpoutEmitter {
	e.to.task = task
	e.to.direct = true
	return e
}

// Track makes the tuple the root of a tree. The spout gets id back in exactly
// one Ack or Fail. The id never leaves the task and need not be unique.
func (e SpoutEmitter) Track(id any) SpoutEmitter {
	e.id = id
	e.tracked = true
	return e
}

// Emit sends a tuple with one value for each of the stream's fields. The values
// must not be changed afterwards. It returns [ErrStopped] once the topology is
// aborted.
//
// A full queue holds a spout back between calls, so that acks and messages
// still reach it: the tuple is accepted, and Next is not called until there is
// room. Emit itself blocks only when the spout goes on regardless, past one such
// tuple in Next or 64 in its other methods.
//
// An emit that does not match the declarations sends nothing. Its error is
// reported and its id is failed, even if the caller ignores the result.
func (e SpoutEmitter) Emit(values ...any) error {
	return e.collector.emit(e.to, e.tracked, e.id, values)
}

// EmitTasks is Emit, and also returns the tasks that were sent the tuple.
func (e SpoutEmitter) EmitTasks(values ...any) ([]TaskID, error) {
	return e.collector.router.receivers(e.Emit(values...))
}

func (c *SpoutCollector) emit(to address, tracked bool, id any, values []any) error {
	if c.router.stopped() {
		return ErrStopped
	}
	if err := c.router.route(to, values); err != nil {
		if tracked {
			c.answers = append(c.answers, answer{id, tracking.Failed})
		}
		return c.router.refuse(err)
	}
	c.emits++

	var overdrawn bool
	if tracked && c.executor.job.config.Ackers > 0 {
		overdrawn = c.sendRoot(id)
	} else {
		overdrawn = c.router.send(nil)
		if tracked {
			c.answers = append(c.answers, answer{id, tracking.Acked})
		}
	}
	if overdrawn {
		return c.executor.overdraw()
	}
	return nil
}

func (c *SpoutCollector) sendRoot(id any) (overdrawn bool) {
	root := tracking.RootID(tracking.NewID())
	s := c.router.task
	i, _ := c.pending.At(root)
	*c.pending.Value(i) = pendingRoot{id, s.sampler.start(s.job)}
	parent := tracking.Node{First: tracking.Edge{Root: root}}
	overdrawn = c.router.send([]*tracking.Node{&parent})
	c.router.sender.tellAcker(tracking.Event{Kind: tracking.EventStart, Root: root, XOR: parent.Children, Spout: int(s.id)})
	return overdrawn
}
