package core

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// A Declaration configures one spout or bolt. Its methods return it, to chain.
type Declaration struct {
	id           string
	kind         Kind
	at           string
	newSpout     func() Spout
	newBolt      func() Bolt
	newBatchBolt func() BatchBolt

	executors, tasks      int
	queueSize, maxPending int
	tick                  time.Duration
	workers               []int
	onEpoch               []func(context.Context, Epoch, []int)
	streams               []Stream
	inputs                []declaredInput
	mistakes              []error // those that show without seeing the other components
}

type declaredInput struct {
	Subscription
	at string
}

// Executors sets the number of goroutines that run the component: 1 by default,
// and never more than it has tasks.
func (d *Declaration) Executors(n int) *Declaration {
	return d.set(&d.executors, "Executors", n, callSite())
}

// Tasks sets the number of instances, which fixes the routing. By default there
// is one for each executor.
func (d *Declaration) Tasks(n int) *Declaration {
	return d.set(&d.tasks, "Tasks", n, callSite())
}

// OnWorkers has executor i run on worker workers[i%len(workers)] of a cluster, modulo
// the number of workers, in place of its turn in the round robin. Worker 0 is the leader.
func (d *Declaration) OnWorkers(workers ...int) *Declaration {
	if len(workers) == 0 || slices.Min(workers) < 0 {
		return d.refuse(callSite(), "OnWorkers is %v; name one or more workers, counting from 0", workers)
	}
	d.workers = slices.Clone(workers)
	return d
}

// OnEpoch is for a component that serves callers on every worker of a cluster. In each
// epoch, f is called on every worker, also one with none of its tasks, after all tasks
// are open and before any runs there. It gets the workers that have the component's
// tasks, and a context that ends when the worker's tasks have, or on an abort.
func (d *Declaration) OnEpoch(f func(ctx context.Context, epoch Epoch, workers []int)) *Declaration {
	if f == nil {
		return d.refuse(callSite(), "the function for OnEpoch is nil")
	}
	d.onEpoch = append(d.onEpoch, f)
	return d
}

// QueueSize overrides [Config.QueueSize] for a bolt.
func (d *Declaration) QueueSize(tuples int) *Declaration {
	at := callSite()
	if d.kind == KindSpout {
		return d.refuse(at, "QueueSize is for bolts; a spout has no queue")
	}
	return d.set(&d.queueSize, "QueueSize", tuples, at)
}

// MaxPending overrides [Config.MaxSpoutPending] for a spout.
func (d *Declaration) MaxPending(roots int) *Declaration {
	at := callSite()
	if d.kind != KindSpout {
		return d.refuse(at, "MaxPending is for spouts; limit a bolt with QueueSize")
	}
	return d.set(&d.maxPending, "MaxPending", roots, at)
}

// Tick has each task of a bolt execute a tuple for which [Tuple.IsTick] is true,
// once in every period. A tick passes the queued tuples, and those that fall due
// while one is waiting or being executed are left out. Ticks go on while any tree
// is pending, but do not keep a job from ending.
func (d *Declaration) Tick(every time.Duration) *Declaration {
	at := callSite()
	switch {
	case d.kind == KindSpout || d.kind == KindBatchBolt:
		return d.refuse(at, "Tick is for bolts and basic bolts")
	case every < time.Millisecond:
		return d.refuse(at, "Tick is %v, which is under a millisecond; give it a unit, as in 5*time.Second", every)
	}
	d.tick = every
	return d
}

// Output declares the default stream and its fields.
func (d *Declaration) Output(fields ...string) *Declaration {
	return d.declare(Stream{Name: DefaultStream, Fields: fields}, callSite())
}

// Stream declares a named stream and its fields.
func (d *Declaration) Stream(name string, fields ...string) *Declaration {
	return d.declare(Stream{Name: name, Fields: fields}, callSite())
}

// DirectStream declares a stream on which every emit names its receiving task.
func (d *Declaration) DirectStream(name string, fields ...string) *Declaration {
	return d.declare(Stream{Name: name, Fields: fields, Direct: true}, callSite())
}

// From subscribes a bolt to the default stream of another component.
func (d *Declaration) From(source string, g Grouping) *Declaration {
	return d.subscribe(Subscription{source, DefaultStream, g}, callSite())
}

// FromStream subscribes a bolt to a named stream of another component.
func (d *Declaration) FromStream(source, stream string, g Grouping) *Declaration {
	return d.subscribe(Subscription{source, stream, g}, callSite())
}

func (d *Declaration) set(setting *int, name string, n int, at string) *Declaration {
	if n < 1 {
		return d.refuse(at, "%s is %d; it must be at least 1", name, n)
	}
	*setting = n
	return d
}

func (d *Declaration) declare(s Stream, at string) *Declaration {
	if s.Name == "" {
		return d.refuse(at, "a stream needs a name; Output declares the default one")
	}
	if _, ok := d.stream(s.Name); ok {
		return d.refuse(at, "stream %q is declared twice", s.Name)
	}
	for i, field := range s.Fields {
		if field == "" {
			d.refuse(at, "field %d of stream %q needs a name", i+1, s.Name)
		} else if slices.Contains(s.Fields[:i], field) {
			d.refuse(at, "stream %q has field %q twice", s.Name, field)
		}
	}
	s.Fields = slices.Clone(s.Fields)
	d.streams = append(d.streams, s)
	return d
}

func (d *Declaration) subscribe(s Subscription, at string) *Declaration {
	if d.kind == KindSpout {
		return d.refuse(at, "a spout cannot subscribe to %q; declare it as a bolt", s.Source)
	}
	if slices.ContainsFunc(d.inputs, func(in declaredInput) bool { return in.Source == s.Source && in.Stream == s.Stream }) {
		return d.refuse(at, "subscribes to stream %q of %q twice", s.Stream, s.Source)
	}
	d.inputs = append(d.inputs, declaredInput{s, at})
	return d
}

func (d *Declaration) stream(name string) (Stream, bool) {
	i := slices.IndexFunc(d.streams, func(s Stream) bool { return s.Name == name })
	if i < 0 {
		return Stream{}, false
	}
	return d.streams[i], true
}

func (d *Declaration) refuse(at, format string, args ...any) *Declaration {
	d.mistakes = append(d.mistakes, d.mistake(at, format, args...))
	return d
}

func (d *Declaration) mistake(at, format string, args ...any) error {
	return fmt.Errorf("%s: %s %q: %s", at, d.kind, d.id, fmt.Sprintf(format, args...))
}
