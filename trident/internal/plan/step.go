package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

// Step is what a node does. Its exported fields are what the user gave, and the others what bind found.
// Every step is also a boltStep, a fusedStep or an outputStep.
type Step interface {
	// bind checks the step against the node's inputs, and fills in the node. A step that begins a bolt sets
	// Bolt, also after a mistake. No later pass but Check runs on a plan that has one.
	bind(n *Node)
}

// A boltStep begins a bolt.
type boltStep interface {
	Step
	// input says what the bolt takes from one input, and which of its tasks gets each row.
	input(n *Node, side int, live liveColumns) shipping
	// lower returns the description of the bolt's operator.
	lower(n *Node, l *lowering) task.Spec
}

// A fusedStep runs in the tasks of its one input.
type fusedStep interface {
	Step
	// reads returns the columns that it takes from its input.
	reads(n *Node, live liveColumns) Columns
	// explain returns its line in Explain, or nothing if it does no work.
	explain() string
	// operators returns what runs the step and those that follow it.
	operators(n *Node, l *lowering) []task.Chained
}

// An outputStep is a further output of a bolt, such as a table's closed windows. The bolt's own step lowers it.
type outputStep interface {
	Step
	isOutput()
}

type output struct{}

func (output) isOutput() {}

// A step withOutputs has more than a table's, and adds them once its own node is in the plan.
type withOutputs interface{ addOutputs(n *Node) }

// A checker has mistakes that show only when the plan is complete. Each names its own site.
type checker interface{ check(n *Node) []error }

// shipping is how rows get from one bolt to another, which Flink calls the ship strategy.
type shipping interface {
	reads() Columns
	explain(to string) []string
	operator(to string, side int) task.Chained
}

// unshipped is for a bolt that has no input, or whose input's bolt feeds it by itself.
type unshipped struct{}

func (unshipped) input(*Node, int, liveColumns) shipping { return nil }

// exchange ships rows as they are. Only ByKey has keys.
type exchange struct {
	route         shuffle.Route
	keys, columns Columns
	// time and order are set if the bolt needs those of its input.
	time, order Column
	// These are as in shuffle.Exchange.
	packs, copies bool
	packed        Columns
}

func byKey(keys, columns Columns) exchange {
	return exchange{route: shuffle.ByKey, keys: keys, columns: columns}
}

func toAnyTask(columns Columns) exchange { return exchange{route: shuffle.Whole, columns: columns} }

// inOrder has the bolt see its input's rows in their order.
func (e exchange) inOrder(in *Node) exchange {
	e.order = in.Order
	return e
}

// withTime has the bolt see its input's event time.
func (e exchange) withTime(in *Node) exchange {
	e.time = in.Time
	return e
}

// packing has the bolt get some more columns as one, in the row encoding.
func (e exchange) packing(columns Columns) exchange {
	e.packs = true
	e.packed = columns
	return e
}

func (e exchange) reads() Columns {
	return slices.Concat(e.keys, e.columns, e.packed).With(e.time).With(e.order)
}

func (e exchange) explain(to string) []string {
	return []string{fmt.Sprintf("send %v to %s", e.route, to)}
}

func (e exchange) operator(to string, side int) task.Chained {
	return &shuffle.Exchange{
		Route: e.route, Keys: e.keys, Columns: e.columns, Packs: e.packs, Packed: e.packed, Copies: e.copies,
		Time: e.time, Order: e.order, To: to, Side: side,
	}
}

// grouped ships rows by key to an aggregate, and first combines them unless their order matters.
type grouped struct{ grouping *shuffle.Grouping }

func (s grouped) reads() Columns { return s.grouping.Reads() }

func (s grouped) explain(to string) []string {
	if s.grouping.Order.ID == 0 {
		return []string{"combine", "shuffle to " + to}
	}
	return []string{"shuffle to " + to}
}

func (s grouped) operator(to string, _ int) task.Chained {
	return &shuffle.Shuffle{Grouping: s.grouping, To: to}
}

// What follows serves bind.

// mistake notes an error, if there is one, unless it may only follow from an earlier one.
func (n *Node) mistake(err error) {
	if err != nil && !slices.ContainsFunc(n.Inputs, func(in *Node) bool { return in.unknown }) {
		n.plan.Mistake(n.Site, err)
	}
}

// fail notes a mistake that leaves the node's columns unknown.
func (n *Node) fail(err error) {
	n.mistake(err)
	n.unknown = true
}

// mistakeAfter is mistake for a call on the node's stream that adds no node.
func (n *Node) mistakeAfter(site string, err error) {
	if !n.unknown {
		n.plan.Mistake(site, err)
	}
}

// makeRows gives the node rows of its own making, which have no event time and no key.
func (n *Node) makeRows(columns Columns, origin catalog.Input) {
	n.Flow = Flow{Columns: columns, Order: n.plan.newHiddenColumn("order", batch.Bytes), Function: n.Function, origin: origin, unknown: n.unknown}
}

// makeTime gives the node's rows an event time that is none of their columns.
func (n *Node) makeTime() { n.Time = n.plan.newHiddenColumn("time", batch.Time) }

// named returns the origin of rows that a stream or a table makes.
func named(kind catalog.OriginKind, name string) catalog.Input {
	return catalog.Input{{Kind: kind, Name: name}}
}

// madeFromInputs returns the origin of rows that the node makes from those of its inputs, without any state.
func (n *Node) madeFromInputs(step catalog.Origin) catalog.Input {
	origin := catalog.Input{step}
	for _, in := range n.Inputs {
		origin = append(origin, in.origin...)
	}
	return origin
}

// Selection is some of a stream's columns, such as the key of a GroupBy.
type Selection struct {
	Columns Columns
	// unknown is set if one was not found.
	unknown bool
}

// Select looks up columns of the node's rows for a method. They take the spelling that is given.
func (n *Node) Select(site, method string, names ...string) Selection {
	var s Selection
	columns := n.Columns.WithMembers()
	for _, name := range names {
		i, err := columns.Schema().Index(name)
		if err != nil {
			n.mistakeAfter(site, fmt.Errorf("%s: %w", method, err))
			s.unknown = true
			continue
		}
		column := columns[i]
		column.Name = name
		s.Columns = append(s.Columns, column)
	}
	return s
}

// find is Select on the first input, for the node's own step.
func (n *Node) find(method string, names ...string) Columns {
	s := n.Inputs[0].Select(n.Site, method, names...)
	n.unknown = n.unknown || s.unknown
	return s.Columns
}

// SelectKeys is Select for columns that rows are grouped, sent or sorted by.
func (n *Node) SelectKeys(site, method string, names ...string) Selection {
	s := n.Select(site, method, names...)
	for _, c := range s.Columns {
		if err := checkKey(c.Field); err != nil {
			n.mistakeAfter(site, fmt.Errorf("%s: %w", method, err))
			s.unknown = true
		}
	}
	return s
}

func checkKey(f batch.Field) error {
	advice := "make a column of what identifies it, with a function"
	switch {
	case f.Type.CanBeKey():
		return nil
	case len(f.Type.Fields()) > 0:
		advice = fmt.Sprintf("name its fields, such as %q", f.Name+"."+f.Type.Fields()[0].Name)
	case f.Type.Kind == batch.KindList || f.Type.Kind == batch.KindMap:
		advice = fmt.Sprintf("call Explode(%q) first, for a row of each element", f.Name)
	}
	return fmt.Errorf("column %q is of type %v, and cannot be a key; %s", f.Name, f.Type, advice)
}

// findKeys is SelectKeys on the first input, for the node's own step.
func (n *Node) findKeys(method string, names ...string) Columns {
	s := n.Inputs[0].SelectKeys(n.Site, method, names...)
	n.unknown = n.unknown || s.unknown
	return s.Columns
}

// groupBy notes the key of each input.
func (n *Node) groupBy(keys ...Selection) {
	for _, key := range keys {
		n.unknown = n.unknown || key.unknown
		n.requires = append(n.requires, key.Columns)
	}
}

// longest bounds every span of time, so that sums of them stay within 64 bits.
const longest = 10 * 366 * 24 * time.Hour

func checkSpan(method string, d time.Duration) error {
	if d <= 0 || d > longest {
		return fmt.Errorf("%s(%v): the time must be above zero and at most ten years", method, d)
	}
	return nil
}
