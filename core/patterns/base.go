package patterns

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/core"
)

// fallbackTimeout stands in for the message timeout, in defaults that follow
// it, when the topology has none.
const fallbackTimeout = 30 * time.Second

// A base is what the bolts share: their declaration, and an alarm that calls
// Receive. Alarms may be stale, so Receive asks the clock what is due.
type base struct {
	task    *core.Task
	out     *core.Collector // kept for Cleanup; nil before the first tuple
	self    core.Component
	inputs  []input
	timeout time.Duration // the message timeout; zero if trees cannot time out

	timer *time.Timer
	due   time.Time // zero while no alarm is set
}

// An input is a subscription with the fields that it brings.
type input struct {
	core.Subscription
	fields []string
}

func (in input) String() string { return fmt.Sprintf("stream %q of %q", in.Stream, in.Source) }

type alarm struct{}

func (b *base) open(task *core.Task) error {
	b.task = task
	if config := task.Config(); config.Ackers > 0 {
		b.timeout = max(0, config.MessageTimeout)
	}
	components := make(map[string]core.Component)
	for _, c := range task.Topology().Describe().Components {
		components[c.ID] = c
	}
	b.self = components[task.Component()]
	for _, s := range b.self.Inputs {
		fields, _ := fieldsOf(components[s.Source], s.Stream)
		b.inputs = append(b.inputs, input{s, fields})
	}
	if b.self.Kind != core.KindBolt {
		return fmt.Errorf("it is declared as a %s, but acks for itself; declare it with Builder.Bolt", b.self.Kind)
	}
	return nil
}

func fieldsOf(c core.Component, stream string) (fields []string, declared bool) {
	for _, s := range c.Streams {
		if s.Name == stream {
			return s.Fields, true
		}
	}
	return nil, false
}

// inputOf returns the position in b.inputs of the subscription that brought t.
func (b *base) inputOf(t core.Tuple) int {
	return slices.IndexFunc(b.inputs, func(in input) bool { return in.Source == t.Source() && in.Stream == t.Stream() })
}

// accept begins Execute, and reports whether the tuple is data.
func (b *base) accept(in core.Tuple, out *core.Collector) bool {
	b.out = out
	return !in.IsTick()
}

// wakeAt has Receive called at t or earlier.
func (b *base) wakeAt(t time.Time) {
	if !b.due.IsZero() && !t.Before(b.due) {
		return
	}
	b.disarm()
	task := b.task
	b.due = t
	b.timer = time.AfterFunc(time.Until(t), func() { task.Send(task.ID(), alarm{}) })
}

// disarm begins Receive, which sets the next alarm if it needs one.
func (b *base) disarm() {
	if b.timer != nil {
		b.timer.Stop()
	}
	b.due = time.Time{}
	b.timer = nil
}

// end begins Cleanup, and reports whether what is held should be passed on.
func (b *base) end() bool {
	b.disarm()
	return b.out != nil && errors.Is(context.Cause(b.task.Context()), core.ErrStopped)
}

// orFail runs user code on held tuples, and fails them if it errs or panics.
func (b *base) orFail(tuples []core.Tuple, do func() error) error {
	ok := false
	defer func() {
		if !ok {
			for _, t := range tuples {
				b.out.Fail(t)
			}
		}
	}()
	err := do()
	ok = err == nil
	return err
}

// fieldAs returns a field's value as a T.
func fieldAs[T any](in core.Tuple, name string) (T, error) {
	v, ok := in.Field(name).(T)
	if !ok {
		return v, fmt.Errorf("field %q from %q is of type %T; want %T", name, in.Source(), in.Field(name), v)
	}
	return v, nil
}
