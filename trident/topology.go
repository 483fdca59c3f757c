package trident

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/stage"
)

// Topology is the description of a job. Build it on one goroutine, before it starts.
type Topology struct {
	name string
	// nodes is in the order of building, so every node follows its input.
	nodes    []*node
	columns  int // IDs handed out
	mistakes []error
	// running is set from Start until the job is closed.
	running atomic.Bool
}

// New returns an empty topology. The names of a job, its streams and its tables
// are how stored state is found again. They are made of letters, digits and
// the marks "_", "-" and ".".
func New(name string) *Topology {
	t := &Topology{name: name}
	t.checkName(callSite(), "job", name, nil)
	return t
}

// Stream reads a source, and decodes its records with a format.
func (t *Topology) Stream(name string, source coordinator.Source, format batch.Format) *Stream {
	n := &node{kind: sourceNode, site: callSite(), name: name, source: source, format: format}
	t.checkName(n.site, "stream", name, t.nodesOf(sourceNode))
	if source == nil || format == nil {
		t.fail(n, fmt.Errorf("stream %q needs a source and a format", name))
		return t.add(n)
	}
	schema, err := format.Schema()
	if err != nil {
		t.fail(n, fmt.Errorf("stream %q: %w", name, err))
	}
	n.columns = t.newColumns(schema)
	return t.add(n)
}

// add finishes a node.
func (t *Topology) add(n *node) *Stream {
	names := n.columns.Schema().Names()
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			t.fail(n, fmt.Errorf("two columns are named %q; give the new one another name", name))
		}
	}
	if n.input != nil {
		n.input.next = append(n.input.next, n)
	}
	t.nodes = append(t.nodes, n)
	return &Stream{topology: t, node: n}
}

func (t *Topology) newColumns(schema batch.Schema) stage.Columns {
	columns := make(stage.Columns, len(schema))
	for i, field := range schema {
		t.columns++
		columns[i] = stage.Column{ID: t.columns, Field: field}
	}
	return columns
}

func (t *Topology) nodesOf(kind nodeKind) []*node {
	return slices.DeleteFunc(slices.Clone(t.nodes), func(n *node) bool { return n.kind != kind })
}

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,199}$`)

func (t *Topology) checkName(site, what, name string, others []*node) {
	if !validName.MatchString(name) {
		t.mistakes = append(t.mistakes, fmt.Errorf(
			`%s: %q cannot name a %s: use up to 200 letters, digits, "_", "-" and ".", starting with a letter or digit`, site, name, what))
	}
	if i := slices.IndexFunc(others, func(n *node) bool { return n.name == name }); i >= 0 {
		t.mistakes = append(t.mistakes, fmt.Errorf("%s: there is already a %s %q, at %s", site, what, name, others[i].site))
	}
}

// mistake notes an error at a node, unless it may only follow from an earlier one.
func (t *Topology) mistake(n *node, err error) {
	if n.input == nil || !n.input.unknown {
		t.mistakes = append(t.mistakes, fmt.Errorf("%s: %w", n.site, err))
	}
}

// fail notes a mistake that leaves the node's columns unknown.
func (t *Topology) fail(n *node, err error) {
	t.mistake(n, err)
	n.unknown = true
}

// Err returns all the mistakes made in building so far, one to a line.
func (t *Topology) Err() error {
	if len(t.nodes) == 0 {
		return fmt.Errorf("job %q has no streams", t.name)
	}
	return errors.Join(t.mistakes...)
}

// callSite names the line that called its caller.
func callSite() string {
	_, file, line, _ := runtime.Caller(2)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}
