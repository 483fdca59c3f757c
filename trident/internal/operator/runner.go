package operator

import (
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/trident/internal/task"
)

// Bolt returns the maker of an operator's tasks on one worker. open returns one task's instance.
func Bolt(budget *task.Budget, state State, open func(*Context) Operator) func() core.Bolt {
	return task.Bolt(budget, func() task.Handler { return &runner{open: open, context: &Context{State: state}} })
}

// runner is the task.Handler of every Operator.
type runner struct {
	open     func(*Context) Operator
	context  *Context
	operator Operator

	// step is that of the batch in progress, which may be waiting for a message.
	step *step
	// ballot is used only by the operator's first task.
	ballot ballot
}

func (r *runner) Open(t *task.Task) {
	c := r.context
	*c = Context{Task: t, State: c.State, tables: c.tables}
	r.operator = r.open(c)
	for _, o := range c.Observers {
		c.observers = append(c.observers, o.Observe(c))
	}
	_, schedules := r.operator.(Scheduler)
	if c.MaySpill && !schedules && (c.sliced != nil || c.Name == "") {
		t.SpillsTo = c.Store
	}
	r.step = nil
	r.ballot = ballot{}
}

func (r *runner) Process(w *task.Work) error {
	if r.step == nil || r.step.Work != w {
		if err := r.begin(w); err != nil {
			return err
		}
	}
	s := r.step
	if s.waiting {
		return task.ErrWaiting
	}
	if err := r.process(&s.Batch); err != nil {
		return err
	}
	r.step = nil
	if err := r.save(s); err != nil {
		return err
	}
	for _, e := range r.context.emitters {
		if err := e.Flush(w); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) Receive(m task.Message) error {
	switch m := m.(type) {
	case offer:
		r.count(m)
		return nil
	case agreed:
		return r.settle(m.Frontier)
	}
	if receiver, ok := r.operator.(Receiver); ok {
		if err := receiver.Receive(m); err != nil {
			return err
		}
	}
	for _, o := range r.context.observers {
		if receiver, ok := o.(Receiver); ok {
			if err := receiver.Receive(m); err != nil {
				return err
			}
		}
	}
	return nil
}

// Complete comes after the tasks downstream have been told to go on: only the commit needs the tables' flushes to be over.
func (r *runner) Complete(*task.Work) error {
	for _, t := range r.context.tables {
		if err := t.AwaitFlush(); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) Publish(id protocol.BatchID) error {
	c := r.context
	if c.changedBy == id {
		c.dropped = nil
	}
	for _, t := range c.tables {
		if err := t.Publish(id); err != nil {
			return err
		}
	}
	return nil
}
