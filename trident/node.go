package trident

import (
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/trident/internal/task"
)

// node is one step of the pipeline as the user wrote it. The method that makes a
// node also says, in its three functions, what the step compiles to.
type node struct {
	// site is the user's file and line.
	site   string
	inputs []*node
	next   []*node
	flow

	// needs returns the columns that the step takes from one of its inputs.
	needs func(p *plan, side int) task.Columns
	// operators returns what it runs in the tasks of that input. It is nil for a
	// port: a further output of a bolt, such as a table's closed windows.
	operators func(p *plan, side int) []task.Chained
	// bolt is nil for a step that is fused into its input's bolt.
	bolt *bolt
	// requires has, for each input, the columns that the step takes as keys or aggregates.
	requires []task.Columns
	// merged is set for a Merge. It has, for each input, the columns that become its own.
	merged []task.Columns
	// rejects is set if its operators can make dead letters.
	rejects bool
	// drops is set if it can leave rows out without that.
	drops bool
	// takesTime and takesOrder are set if its bolt needs those of its input.
	takesTime, takesOrder bool
}

// flow describes a node's output.
type flow struct {
	columns task.Columns
	// time is unset for rows without an event time. It may be one of columns.
	time task.Column
	// order is a hidden column of bytes that rise along each source partition.
	order task.Column
	// keyed is set when a row replaces any earlier one with the same key.
	keyed bool
	key   task.Columns
	// origin says where the rows come from, leaving out the steps that may change between runs.
	origin string
	// function is set on a DRPC stream.
	function string
	// unknown is set when a mistake here or upstream has left the columns in doubt.
	unknown bool
}

// all returns the visible and the hidden columns.
func (f flow) all() task.Columns {
	all := append(slices.Clip(f.columns), f.time, f.order)
	return lo.UniqBy(slices.DeleteFunc(all, func(c task.Column) bool { return c.ID == 0 }), func(c task.Column) int { return c.ID })
}

// role is a bolt's part in the commit protocol.
type role int

const (
	passes  role = iota
	decodes      // and answers with Decoded
	awaits       // Prepare, and answers nothing
	writes       // and answers with Prepared
)

// bolt is what a node that begins a bolt adds.
type bolt struct {
	// kind and name make its id. Without a name, bolts of a kind are numbered.
	kind, name string
	// alias and hint are the user's name for it and number of tasks.
	alias string
	hint  int
	// single is set if it must have one task.
	single bool
	role   role
	// does is the first line of its explanation.
	does    string
	factory func(p *plan) task.Spec

	// At most one of these is set.
	source *source
	table  *Table
	query  *query
	sink   *sink
}

// head returns the first node of the bolt that n is fused into.
func (n *node) head() *node {
	for n.bolt == nil {
		n = n.inputs[0]
	}
	return n
}

// sources returns the sources that n's rows come from.
func (n *node) sources() []*source {
	if n.bolt != nil && n.bolt.source != nil {
		return []*source{n.bolt.source}
	}
	return lo.Uniq(lo.FlatMap(n.inputs, func(in *node, _ int) []*source { return in.sources() }))
}

// timed reports whether a watermark bounds the times of n's rows.
func (n *node) timed() bool {
	return n.time.ID != 0 && lo.EveryBy(n.sources(), (*source).hasLateness)
}

// feeders returns the tables that n's rows are made from. Distinct only filters, so it is not among them.
func (n *node) feeders() []string {
	return lo.Uniq(lo.FlatMap(n.inputs, func(in *node, _ int) []string {
		if in.bolt == nil || in.bolt.table == nil || in.bolt.kind == "distinct" {
			return in.feeders()
		}
		return append(in.feeders(), in.bolt.name)
	}))
}
