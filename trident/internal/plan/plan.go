package plan

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/task"
)

// Plan is a job's steps, as the user wrote them. It is built on one goroutine, and only read after that.
type Plan struct {
	Name string
	// nodes is in the order of building, so every node follows its inputs.
	nodes []*Node
	// lastColumn is the last column ID that was handed out.
	lastColumn int
	// claimed has the site of each name that is taken.
	claimed map[claim]string
	// recalls counts those that are named after each table.
	recalls map[string]int
	// places has, by ID, the index of each column among those that were made with it.
	places   map[int]int
	mistakes []error
}

type claim struct{ what, name string }

// New returns an empty plan. Here and below, a site is the user's file and line.
func New(site, name string) *Plan {
	p := &Plan{Name: name, claimed: map[claim]string{}, recalls: map[string]int{}, places: map[int]int{}}
	p.claim(site, "job", name)
	return p
}

// Add binds a step to its inputs. It always returns a node: mistakes are kept for [Check].
func (p *Plan) Add(site string, step Step, inputs ...*Node) *Node {
	n := &Node{Step: step, Site: site, Inputs: inputs, plan: p}
	if len(inputs) > 0 {
		n.Flow = inputs[0].Flow
	}
	for _, in := range inputs {
		n.unknown = n.unknown || in.unknown
		if in.plan != p || in.Function != n.Function {
			n.fail(errors.New("the streams must be of one topology, and of one DRPC function or none"))
		}
	}
	if err := n.checkRemovals(); err != nil {
		n.fail(err)
	}
	step.bind(n)
	for _, name := range lo.FindDuplicates(n.Columns.Schema().Names()) {
		n.fail(fmt.Errorf("two columns are named %q; give one another name", name))
	}

	p.nodes = append(p.nodes, n)
	for side, in := range inputs {
		in.Next = append(in.Next, Edge{To: n, Side: side})
	}
	if n.Table != nil && !n.Table.hidden {
		n.Table.addOutputs()
	}
	if step, ok := step.(withOutputs); ok {
		step.addOutputs(n)
	}
	return n
}

// Mistake notes an error in the user's program.
func (p *Plan) Mistake(site string, err error) {
	p.mistakes = append(p.mistakes, fmt.Errorf("%s: %w", site, err))
}

// validName leaves the length out, as a bounded repeat of these classes compiles to megabytes.
var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

func (p *Plan) claim(site, what, name string) {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 200 {
		p.Mistake(site, fmt.Errorf(`%q cannot name a %s: use up to 200 letters, digits, "_", "-" and ".", starting with a letter or digit`, name, what))
	}
	if other, taken := p.claimed[claim{what, name}]; taken {
		p.Mistake(site, fmt.Errorf("there is already a %s %q, at %s", what, name, other))
	}
	p.claimed[claim{what, name}] = site
}

func (p *Plan) newColumns(schema batch.Schema) Columns {
	columns := make(Columns, len(schema))
	for i, field := range schema {
		columns[i] = Column{ID: p.lastColumn + 1, Field: field}
		p.places[columns[i].ID] = i
		p.lastColumn += task.IDs(field.Type)
	}
	return columns
}

func (p *Plan) newHiddenColumn(name string, typ batch.Type) Column {
	c := p.newColumns(batch.Schema{{Name: "#" + name, Type: typ}})[0]
	c.Hidden = true
	return c
}

// stepsOf returns a plan's steps of one type, in the order of building.
func stepsOf[S Step](p *Plan) []S {
	return lo.FilterMap(p.nodes, func(n *Node, _ int) (S, bool) {
		step, ok := n.Step.(S)
		return step, ok
	})
}

// Sources returns the streams that the job reads.
func (p *Plan) Sources() []*Source { return stepsOf[*Source](p) }

// Sinks returns the job's sinks.
func (p *Plan) Sinks() []*Sink { return stepsOf[*Sink](p) }

// Tables returns the state of all steps that have any.
func (p *Plan) Tables() []*Table {
	return lo.FilterMap(p.nodes, func(n *Node, _ int) (*Table, bool) { return n.Table, n.Table != nil })
}

// Bounded reports whether all the job's input has an end.
func (p *Plan) Bounded() bool {
	return lo.EveryBy(p.Sources(), func(s *Source) bool { return s.node.unknown || s.From.Info().Bounded })
}

// HasTimedSource reports whether the times of any source's records, event or processing, are judged as they are read.
func (p *Plan) HasTimedSource() bool {
	return lo.SomeBy(p.Sources(), func(s *Source) bool { return s.timed != nil })
}

// HasWatermark reports whether any stream has one: from its source, or from the times in its changes.
func (p *Plan) HasWatermark() bool {
	return p.HasTimedSource() || lo.SomeBy(p.nodes, func(n *Node) bool {
		_, timed := n.Step.(*changeTime)
		return timed
	})
}

// Check returns all the mistakes in a plan, one to a line: those noted in building, and then those that only the whole shows.
func Check(p *Plan) error {
	errs := slices.Clone(p.mistakes)
	if len(p.nodes) == 0 {
		errs = append(errs, fmt.Errorf("job %q has no streams and no DRPC functions", p.Name))
	}
	for _, n := range p.nodes {
		if step, ok := n.Step.(checker); ok {
			errs = append(errs, step.check(n)...)
		}
		if n.Table != nil && !n.unknown {
			errs = append(errs, checkClosing(n.Table), checkUpdates(n.Table))
		}
	}
	return errors.Join(errs...)
}

// checkClosing finds windows that are waited for and would never close.
func checkClosing(t *Table) error {
	if t.closedAt != "" && t.Layout().NeverLate {
		return fmt.Errorf("%s: Keep would drop the windows of %s before they close, which is when the job is finished; give EventTime a lateness", t.closedAt, t.Name)
	}
	if t.closedAt == "" || t.hasWatermark || t.node.plan.Bounded() {
		return nil
	}
	return fmt.Errorf("%s: the windows of %s would never close: its input has no end, so give EventTime a lateness", t.closedAt, t.Name)
}
