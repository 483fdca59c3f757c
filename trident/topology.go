package trident

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync/atomic"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/task"
)

// Topology is the description of a job. Build it on one goroutine, before it starts.
type Topology struct {
	name string
	// nodes is in the order of building, so every node follows its inputs.
	nodes   []*node
	columns int // IDs handed out
	// named has the site of each "what name" that is taken.
	named    map[string]string
	mistakes []error
	// updates has the nodes whose rows come from a table's NewValues.
	updates map[*node]*updates
	// deadLetters is the sink that dead letters go to, if any.
	deadLetters *node
	// running is set from Start until the job is closed.
	running atomic.Bool
}

// New returns an empty topology. The names of a job, its streams, its tables and
// its sinks are how stored state is found again. They are made of letters, digits
// and the marks "_", "-" and ".".
func New(name string) *Topology {
	t := &Topology{name: name, named: map[string]string{}, updates: map[*node]*updates{}}
	t.claim(callSite(), "job", name)
	return t
}

// node starts a node. By default its rows are like those of its first input.
func (t *Topology) node(site string, inputs ...*Stream) *node {
	n := &node{site: site}
	for i, in := range inputs {
		if i == 0 {
			n.flow = in.node.flow
			t.updates[n] = t.updates[in.node]
		}
		n.inputs, n.unknown = append(n.inputs, in.node), n.unknown || in.node.unknown
		if in.topology != t || in.node.function != n.function {
			t.fail(n, errors.New("the streams must be of one topology, and of one DRPC function or none"))
		}
	}
	return n
}

// anew gives a node rows of its own making.
func (t *Topology) anew(n *node, columns task.Columns, origin string) {
	n.flow = flow{columns: columns, order: t.hidden("order", batch.Bytes), origin: origin, function: n.function, unknown: n.unknown}
}

// add finishes a node.
func (t *Topology) add(n *node) *Stream {
	t.checkNames(n)
	for _, in := range lo.Uniq(n.inputs) {
		in.next = append(in.next, n)
	}
	t.nodes = append(t.nodes, n)
	return &Stream{topology: t, node: n}
}

func (t *Topology) checkNames(n *node) {
	for _, name := range lo.FindDuplicates(n.columns.Schema().Names()) {
		t.fail(n, fmt.Errorf("two columns are named %q; give one another name", name))
	}
}

// port adds a further output to a node's bolt.
func (t *Topology) port(of *node, f flow) *Stream {
	n := &node{site: of.site, inputs: []*node{of}, flow: f}
	n.needs = func(p *plan, _ int) task.Columns { return p.liveAfter(n, of.all()) }
	of.next, t.nodes = append(of.next, n), append(t.nodes, n)
	return &Stream{topology: t, node: n}
}

func (t *Topology) newColumns(schema batch.Schema) task.Columns {
	columns := make(task.Columns, len(schema))
	for i, field := range schema {
		t.columns++
		columns[i] = task.Column{ID: t.columns, Field: field}
	}
	return columns
}

func (t *Topology) hidden(name string, typ batch.Type) task.Column {
	c := t.newColumns(batch.Schema{{Name: "#" + name, Type: typ}})[0]
	c.Hidden = true
	return c
}

// heads returns the nodes that begin bolts and that keep accepts.
func (t *Topology) heads(keep func(*bolt) bool) []*node {
	return lo.Filter(t.nodes, func(n *node, _ int) bool { return n.bolt != nil && keep(n.bolt) })
}

func (t *Topology) sources() []*node { return t.heads(func(b *bolt) bool { return b.source != nil }) }
func (t *Topology) tables() []*node  { return t.heads(func(b *bolt) bool { return b.table != nil }) }
func (t *Topology) sinks() []*node   { return t.heads(func(b *bolt) bool { return b.sink != nil }) }

// shownTables returns the tables that have rows to show.
func (t *Topology) shownTables() []*Table {
	return lo.FilterMap(t.tables(), func(n *node, _ int) (*Table, bool) { return n.bolt.table, !n.bolt.table.hidden })
}

// validName leaves the length out, as a bounded repeat of these classes compiles to megabytes.
var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

func (t *Topology) claim(site, what, name string) {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 200 {
		t.mistakes = append(t.mistakes, fmt.Errorf(
			`%s: %q cannot name a %s: use up to 200 letters, digits, "_", "-" and ".", starting with a letter or digit`, site, name, what))
	}
	if other, taken := t.named[what+" "+name]; taken {
		t.mistakes = append(t.mistakes, fmt.Errorf("%s: there is already a %s %q, at %s", site, what, name, other))
	}
	t.named[what+" "+name] = site
}

// mistake notes an error at a node, unless it may only follow from an earlier one.
func (t *Topology) mistake(n *node, err error) {
	if !slices.ContainsFunc(n.inputs, func(in *node) bool { return in.unknown }) {
		t.mistakeAt(n.site, err)
	}
}

func (t *Topology) mistakeAt(site string, err error) {
	t.mistakes = append(t.mistakes, fmt.Errorf("%s: %w", site, err))
}

// fail notes a mistake that leaves the node's columns unknown.
func (t *Topology) fail(n *node, err error) {
	t.mistake(n, err)
	n.unknown = true
}

// Err returns all the mistakes made in building so far, one to a line.
func (t *Topology) Err() error {
	errs := slices.Clone(t.mistakes)
	if len(t.nodes) == 0 {
		errs = append(errs, fmt.Errorf("job %q has no streams and no DRPC functions", t.name))
	}
	return errors.Join(slices.Concat(errs, t.checkQueries(), t.checkFunctions(), t.checkTombstones(), t.checkClosing(), t.checkUpdates(), t.checkFeedback())...)
}

// callSite names the line that called its caller.
func callSite() string {
	_, file, line, _ := runtime.Caller(2)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}
