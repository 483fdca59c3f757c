package core

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// A Description is a topology as plain data.
type Description struct {
	Name       string
	Components []Component // spouts first, and each bolt after its sources
}

// Kind says what a component is.
type Kind string

// The kinds of component, one for each method of [Builder] that declares one.
const (
	KindSpout     Kind = "spout"
	KindBolt      Kind = "bolt"
	KindBasicBolt Kind = "basic bolt"
	KindBatchBolt Kind = "batch bolt"
)

// A Component describes a spout or a bolt.
type Component struct {
	ID         string
	Kind       Kind
	Tasks      []TaskID
	Executors  []Executor
	Streams    []Stream
	Inputs     []Subscription
	QueueSize  int           // 0 if it is left to the Config
	MaxPending int           // 0 if it is left to the Config
	Tick       time.Duration `json:",omitempty"` // 0 if it gets no ticks
	Workers    []int         `json:",omitempty"` // nil unless [Declaration.OnWorkers] places it
}

// An Executor describes one goroutine and the tasks that it runs.
type Executor struct {
	Component string
	Tasks     []TaskID
}

// A Stream describes one output of a component.
type Stream struct {
	Name   string
	Fields []string
	Direct bool
}

// A Subscription describes one input of a bolt.
type Subscription struct {
	Source   string
	Stream   string
	Grouping Grouping
}

// Describe returns the topology's graph. The caller owns the result.
func (t *Topology) Describe() Description {
	d := Description{Name: t.name}
	for _, built := range t.components {
		c := built.Component
		c.Tasks = slices.Clone(c.Tasks)
		c.Inputs = slices.Clone(c.Inputs)
		c.Workers = slices.Clone(c.Workers)
		c.Executors = lo.Map(c.Executors, func(e Executor, _ int) Executor { return Executor{e.Component, slices.Clone(e.Tasks)} })
		c.Streams = lo.Map(c.Streams, func(s Stream, _ int) Stream { return Stream{s.Name, slices.Clone(s.Fields), s.Direct} })
		d.Components = append(d.Components, c)
	}
	return d
}

// String returns the text of the topology's [Description].
func (t *Topology) String() string { return t.Describe().String() }

// String lists each component with its inputs and outputs, for people to read.
func (d Description) String() string {
	lines := []string{"topology " + d.Name}
	for _, c := range d.Components {
		head := fmt.Sprintf("  %s %s: %s, %s", c.Kind, c.ID, plural(len(c.Executors), "executor"), plural(len(c.Tasks), "task"))
		if c.QueueSize > 0 {
			head += fmt.Sprintf(", queue %d", c.QueueSize)
		}
		if c.MaxPending > 0 {
			head += fmt.Sprintf(", max pending %d", c.MaxPending)
		}
		if c.Tick > 0 {
			head += fmt.Sprintf(", tick %v", c.Tick)
		}
		if c.Workers != nil {
			head += fmt.Sprintf(", on workers %v", c.Workers)
		}
		lines = append(lines, head)
		for _, in := range c.Inputs {
			lines = append(lines, fmt.Sprintf("    from %s/%s by %s", in.Source, in.Stream, in.Grouping))
		}
		for _, s := range c.Streams {
			line := fmt.Sprintf("    emits %s(%s)", s.Name, strings.Join(s.Fields, ", "))
			if s.Direct {
				line += " direct"
			}
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Assign deals the executors out to the given number of workers, round robin
// but for those that [Declaration.OnWorkers] places, and returns each worker's
// share. It returns nil if there are no workers.
func (d Description) Assign(workers int) [][]Executor {
	if workers < 1 {
		return nil
	}
	shares := make([][]Executor, workers)
	turn := 0
	for _, c := range d.Components {
		for i, e := range c.Executors {
			worker := turn
			if len(c.Workers) > 0 {
				worker = c.Workers[i%len(c.Workers)]
			}
			shares[worker%workers] = append(shares[worker%workers], e)
			turn++
		}
	}
	return shares
}
