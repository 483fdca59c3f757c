package core

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/internal/codec"
)

// A TaskID names one task in the whole topology. Ids start at 1, are
// consecutive within a component, and depend only on the declarations and on
// [Config.MaxTaskParallelism], so every process agrees on them.
type TaskID int

// A Topology is a checked graph of spouts and bolts. It never changes, and may
// be started any number of times.
type Topology struct {
	name       string
	components []*component // in topological order
	byID       map[string]*component
	tasks      int
	decls      []*Declaration // copies, which the builder cannot change
	codecs     codec.Set
	origins    [][]origin // by task id, and then as the task's outputs

	batchExecutors []TaskID // the first task of each
}

type component struct {
	Component
	newSpout func() Spout
	newBolt  func() Bolt
	outputs  []*stream

	// For a batch bolt.
	newBatchBolt func() BatchBolt
	batchTasks   []TaskID        // of the batch bolts that subscribe to any output
	marks        map[*stream]int // how many end a batch, by the stream that began it
}

type stream struct {
	Stream
	source      string
	index       int // among the source's outputs
	subscribers []subscriber
	batchTasks  []TaskID // of the subscribers that are batch bolts
}

type subscriber struct {
	Grouping
	bolt  string
	key   []int // positions of a fields grouping's values
	first TaskID
	tasks int
}

// newTopology numbers the tasks of valid, sorted declarations.
func newTopology(name string, decls []*Declaration, codecs codec.Set, maxTasks int) *Topology {
	t := &Topology{name: name, byID: make(map[string]*component), decls: decls, codecs: codecs, origins: [][]origin{nil}}
	for _, d := range decls {
		c := &component{
			Component: Component{ID: d.id, Kind: d.kind, Streams: slices.Clone(d.streams), QueueSize: d.queueSize, MaxPending: d.maxPending, Tick: d.tick, Workers: d.workers},
			newSpout:  d.newSpout,
			newBolt:   d.newBolt,

			newBatchBolt: d.newBatchBolt,
		}
		c.Tasks = lo.RangeFrom(TaskID(t.tasks+1), min(cmp.Or(d.tasks, d.executors), maxTasks))
		c.Executors = splitTasks(c.ID, c.Tasks, min(d.executors, len(c.Tasks)))
		t.tasks += len(c.Tasks)
		for i, declared := range d.streams {
			c.outputs = append(c.outputs, &stream{Stream: declared, source: d.id, index: i})
		}
		for _, id := range c.Tasks {
			t.origins = append(t.origins, lo.Map(c.outputs, func(s *stream, _ int) origin { return origin{stream: s, task: id} }))
		}
		for _, in := range d.inputs {
			c.Inputs = append(c.Inputs, in.Subscription)
			source := t.byID[in.Source]
			s := source.outputs[source.streamIndex(in.Stream)]
			key := lo.Map(in.Grouping.fields, func(field string, _ int) int { return slices.Index(s.Fields, field) })
			s.subscribers = append(s.subscribers, subscriber{in.Grouping, c.ID, key, c.Tasks[0], len(c.Tasks)})
		}
		t.components = append(t.components, c)
		t.byID[c.ID] = c
	}
	t.planBatches()
	return t
}

// capped returns the topology with at most n tasks in a component, or t for 0.
func (t *Topology) capped(n int) *Topology {
	if n == 0 {
		return t
	}
	return newTopology(t.name, t.decls, t.codecs, n)
}

// tuned returns the topology as a cluster has it: under its name there, and with
// other numbers of executors for the same tasks.
func (t *Topology) tuned(name string, executors map[string]int) *Topology {
	decls := lo.Map(t.decls, func(d *Declaration, _ int) *Declaration {
		if n := executors[d.id]; n > 0 {
			d = new(*d)
			d.tasks = cmp.Or(d.tasks, d.executors)
			d.executors = n
		}
		return d
	})
	return newTopology(name, decls, t.codecs, math.MaxInt)
}

// splitTasks cuts tasks into n runs whose lengths differ by one at most.
func splitTasks(component string, tasks []TaskID, n int) []Executor {
	return lo.Times(n, func(i int) Executor {
		return Executor{component, tasks[i*len(tasks)/n : (i+1)*len(tasks)/n]}
	})
}

// streamIndex returns the position of the named stream in c.outputs, or -1.
func (c *component) streamIndex(name string) int {
	for i, s := range c.outputs {
		if s.Name == name {
			return i
		}
	}
	return -1
}

// Name returns the name that the builder was given.
func (t *Topology) Name() string { return t.name }

// Tasks returns the ids of a component's tasks in ascending order, or nil if
// there is no such component.
func (t *Topology) Tasks(component string) []TaskID {
	if c := t.byID[component]; c != nil {
		return slices.Clone(c.Tasks)
	}
	return nil
}
