package plan

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/task"
)

// A column keeps its ID through every step. One that is unset has the ID zero.
type (
	// Column is one of a pipeline's columns.
	Column = task.Column
	// Columns is a list of them.
	Columns = task.Columns
)

// MaxTasks is the most tasks that a bolt can have: one for each shard.
const MaxTasks = state.Shards

// Node is a step in its place in the plan.
type Node struct {
	Step   Step
	Site   string
	Inputs []*Node
	// Next has the edges that leave the node, in the order of building.
	Next []Edge
	plan *Plan

	// The rest is set when the step is bound.

	// Flow describes the node's output. It begins as that of the first input.
	Flow
	// Bolt is set if the step begins a bolt, and Table if it also keeps state.
	Bolt  *Bolt
	Table *Table
	// requires has, for each input, the columns that the step takes as keys, aggregates or explodes.
	requires []Columns
	// rejects is set if the step can make dead letters in the tasks of its input, and drops if it can leave rows out without.
	rejects, drops bool
}

// Flow describes the rows that leave a node.
type Flow struct {
	Columns Columns
	// Time is unset for rows without an event time. It may be one of Columns.
	Time Column
	// Order is a hidden column of bytes that rise along each source partition.
	Order Column
	// Weight and Identity are the hidden columns of a change stream: see package task.
	Weight, Identity Column
	// Keyed is set when a row replaces any earlier one with the same Key.
	Keyed bool
	Key   Columns
	// keyIsNeverNull holds for the changes of a table from a source.
	keyIsNeverNull bool
	// Function is set on a DRPC stream.
	Function string

	// origin is what the catalog knows a table's input by.
	origin catalog.Input
	// updates is set for rows that come from a table's new values.
	updates *updates
	// unknown is set when a mistake here or upstream has left the columns in doubt.
	unknown bool
}

// all returns the visible and the hidden columns.
func (f Flow) all() Columns {
	all := slices.Clip(f.Columns)
	for _, c := range []Column{f.Time, f.Order, f.Weight, f.Identity} {
		if c.ID != 0 && indexOf(all, c) < 0 {
			all = append(all, c)
		}
	}
	return all
}

// Edge is one input of a node.
type Edge struct {
	To *Node
	// Side is an index in To.Inputs.
	Side int
}

// From returns the node that the edge leaves.
func (e Edge) From() *Node { return e.To.Inputs[e.Side] }

// Mode says what the rows on an edge mean.
type Mode int

// The modes.
const (
	// Append rows are facts: each counts once, and no later row takes it back.
	Append Mode = iota
	// Update rows revise earlier ones: each is a key's new value, or was made from one.
	Update
	// Change rows have a weight: each is added, or takes back one that was.
	Change
)

// Mode returns what the edge's rows mean.
func (e Edge) Mode() Mode {
	switch from := e.From(); {
	case from.IsChanges():
		return Change
	case from.updates != nil:
		return Update
	default:
		return Append
	}
}

// Bolt describes the bolt that a node begins.
type Bolt struct {
	// prefix and name make its id, and mean nothing else. Bolts without a name are numbered.
	prefix, name string
	// does is the first line of its explanation.
	does string
	role role
	// single is set if it must have one task.
	single bool
	// sharded is set if each task must be on the worker that has its shards.
	sharded bool
	// spools is set if it writes its input out as that comes.
	spools bool
	// rejects is set if it can make dead letters apart from the steps that are fused into it.
	rejects bool
	// calls has the ops.Step.Calls of each of its functions that wait.
	calls []int

	// alias and tasks are the user's name for it and number of tasks.
	alias string
	tasks int
}

// role is a bolt's part in the commit protocol.
type role int

const (
	passes  role = iota
	decodes      // and answers with Decoded
	awaits       // Prepare, and answers nothing
	writes       // and answers with Prepared
)

// Then adds a step that takes the node's rows, and perhaps others'.
func (n *Node) Then(site string, step Step, others ...*Node) *Node {
	return n.plan.Add(site, step, append([]*Node{n}, others...)...)
}

// SetName names the bolt that the node runs in.
func (n *Node) SetName(site, name string) {
	n.plan.claim(site, "bolt", name)
	n.head().Bolt.alias = name
}

// SetParallelism sets the number of tasks of the bolt that the node runs in.
func (n *Node) SetParallelism(site string, tasks int) {
	if tasks < 1 || tasks > MaxTasks {
		n.plan.Mistake(site, fmt.Errorf("the parallelism is %d; want 1 to %d", tasks, MaxTasks))
	}
	n.head().Bolt.tasks = tasks
}

// head returns the node that begins the bolt in which n runs.
func (n *Node) head() *Node {
	for n.Bolt == nil {
		n = n.Inputs[0]
	}
	return n
}

// sources returns those that n's rows come from.
func (n *Node) sources() []*Source {
	if s, ok := n.Step.(*Source); ok {
		return []*Source{s}
	}
	return lo.Uniq(lo.FlatMap(n.Inputs, func(in *Node, _ int) []*Source { return in.sources() }))
}

// hasWatermark reports whether a watermark bounds the times of n's rows.
func (n *Node) hasWatermark() bool {
	return n.Time.ID != 0 && !n.IsChanges() && len(n.changeTimes()) == 0 && lo.EveryBy(n.sources(), (*Source).closesWindows)
}

// hasProcessingTime reports whether any of n's rows come from a stream that has it.
func (n *Node) hasProcessingTime() bool { return lo.SomeBy(n.sources(), (*Source).hasProcessingTime) }

// passesOn reports whether n's rows are those of an input. A step that makes rows of its own gives them a new order.
func (n *Node) passesOn(in *Node) bool { return n.Order.ID == in.Order.ID }

func indexOf(columns Columns, c Column) int {
	return slices.IndexFunc(columns, func(other Column) bool { return other.ID == c.ID })
}

func sameTypes(a, b batch.Schema) bool {
	return slices.EqualFunc(a, b, func(x, y batch.Field) bool { return x.Type == y.Type })
}
