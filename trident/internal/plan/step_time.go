package plan

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/late"
	"github.com/galestream/gale/trident/internal/source"
	"github.com/galestream/gale/trident/internal/task"
)

// NeverLate is the lateness that lets a row be of any age.
const NeverLate time.Duration = -1

// EventTime takes each row's time from a column.
type EventTime struct {
	Column                   string
	Lateness, Idle, MaxAhead time.Duration
	FollowClock              bool

	timeStep
	late *Node
}

// ProcessingTime gives each row its batch's time on the clock.
type ProcessingTime struct{ timeStep }

// timeStep is what the two have in common. A source has at most one of them.
type timeStep struct {
	source *Source
	// path has the nodes from the source to the step's input.
	path []*Node
}

// bindSource finds the source of the node's rows, and makes the node its time step.
func (t *timeStep) bindSource(n *Node, method string) {
	in := n.Inputs[0]
	for t.path = []*Node{in}; in.isStateless(); t.path = append(t.path, in) {
		in = in.Inputs[0]
	}
	slices.Reverse(t.path)
	t.source, _ = in.head().Step.(*Source)
	switch {
	case t.source != nil && t.source.timed != nil:
		n.fail(fmt.Errorf("stream %s has its time already, from %s; for a second time, read the input as another stream", t.source.Name, t.source.timed.Site))
	case !in.IsSource():
		n.fail(fmt.Errorf("%s belongs after Topology.Stream, with no steps between but Each, Map, Explode, Project and Rename", method))
	default:
		t.source.timed = n
	}
}

// isStateless reports whether each of the node's rows is made from one row of its input, in the same task.
func (n *Node) isStateless() bool {
	switch n.Step.(type) {
	case *Each, *Map, *Explode, *Project, *Rename:
		return true
	}
	return false
}

func (e *EventTime) bind(n *Node) {
	e.bindSource(n, "EventTime")
	n.Time = n.findTime(e.Column)
	if !e.inRange() {
		n.mistake(errors.New("the lateness, IdleAfter and MaxAhead must be from zero to ten years, and IdleAfter above zero"))
	}
}

func (n *Node) findTime(column string) Column {
	found := lo.FirstOrEmpty(n.find("EventTime", column))
	if found.ID != 0 && found.Type != batch.Time {
		n.mistake(fmt.Errorf("column %q is of type %v; event time needs a time.Time", column, found.Type))
	}
	return found
}

// For returns the step that does this for a node's rows.
func (e *EventTime) For(n *Node) Step {
	if n.IsChanges() {
		return &changeTime{EventTime: *e}
	}
	return e
}

func (e *EventTime) inRange() bool {
	return (e.Lateness >= 0 || e.Lateness == NeverLate) && e.Idle > 0 && e.MaxAhead >= 0 && max(e.Lateness, e.Idle, e.MaxAhead) <= longest
}

func (*EventTime) reads(n *Node, live liveColumns) Columns { return live.carried(n).With(n.Time) }

func (e *EventTime) explain() string {
	if len(e.path) == 1 {
		return ""
	}
	return "event time from " + e.Column
}

// rule returns what both the clock task and the operator judge a row's time by.
func (e *EventTime) rule() source.TimeRule {
	return source.TimeRule{Column: e.source.timed.Time, Lateness: max(e.Lateness, 0), MaxAhead: e.MaxAhead, NeverLate: e.Lateness == NeverLate}
}

func (e *EventTime) operators(n *Node, l *lowering) []task.Chained {
	spec := &source.EventTime{
		TimeRule: e.rule(), Keeps: l.live.carried(n), Deadlines: l.deadlines(n), Next: l.next(n),
		OneOfSeveral: slices.ContainsFunc(e.path, (*Node).repeats),
	}
	field, decoded := locate(e.source.node.Columns, n.Time)
	if sparse, ok := e.source.Format.(batch.Sparse); ok && decoded {
		spec.Format = sparse
		spec.Field, _ = sparse.FieldOf(field.Column, field.Path...)
	}
	if e.late != nil {
		spec.Late = l.next(e.late)
	}
	return []task.Chained{spec}
}

// repeats reports whether the node is a function that can make several rows of one.
func (n *Node) repeats() bool {
	f, ok := n.Step.(interface{ repeats() bool })
	return ok && f.repeats()
}

func (b *boundFunction) repeats() bool { return b.step.Repeats }

func (p *ProcessingTime) bind(n *Node) {
	p.bindSource(n, "ProcessingTime")
	n.Time = n.plan.newHiddenColumn("processing time", batch.Time)
}

func (*ProcessingTime) reads(n *Node, live liveColumns) Columns { return live.carried(n) }

func (*ProcessingTime) explain() string { return "processing time" }

func (*ProcessingTime) operators(n *Node, l *lowering) []task.Chained {
	if !l.live.has(n, n.Time) {
		return l.next(n)
	}
	return []task.Chained{&source.ProcessingTime{Column: n.Time, Next: l.next(n)}}
}

// eventTime returns nil unless the source has that step.
func (s *Source) eventTime() *EventTime {
	e, _ := lo.FromPtr(s.timed).Step.(*EventTime)
	return e
}

func (s *Source) hasProcessingTime() bool { return s.timed != nil && s.eventTime() == nil }

// closesWindows reports whether the stream has a watermark behind which no step takes a row.
func (s *Source) closesWindows() bool {
	return s.hasProcessingTime() || s.timed != nil && s.eventTime().Lateness != NeverLate
}

// hasClock reports whether the stream's watermark follows its rows' times, so that they pass a source.Clock.
// One that is never late needs a watermark only for Keep.
func (s *Source) hasClock() bool {
	keeps := func(t *Table) bool { return t.layout.NeverLate && slices.Contains(t.layout.Streams, s.Name) }
	return s.eventTime() != nil && (s.closesWindows() || slices.ContainsFunc(s.node.plan.Tables(), keeps))
}

// timing returns nil for a stream that has no clock task.
func (s *Source) timing() *protocol.Timing {
	if !s.hasClock() {
		return nil
	}
	e := s.eventTime()
	return &protocol.Timing{Group: s.watermarkGroup(), Lateness: e.rule().Lateness, Idle: e.Idle, FollowClock: e.FollowClock}
}

// watermarkGroup numbers the streams so that those whose rows meet in a table
// that goes by event time, directly or by way of others, have one number.
func (s *Source) watermarkGroup() int {
	p := s.node.plan
	group := []string{s.Name}
	for size := 0; size < len(group); {
		size = len(group)
		for _, t := range p.Tables() {
			if t.byEventTime && lo.Some(t.layout.Streams, group) {
				group = lo.Union(group, t.layout.Streams)
			}
		}
	}
	return slices.IndexFunc(p.Sources(), func(other *Source) bool { return slices.Contains(group, other.Name) })
}

// parsePath returns the nodes whose rows are made before a clock task, if n is in the stage of a stream that has one.
func (n *Node) parsePath() []*Node {
	if s, ok := n.head().Step.(*Source); ok && s.hasClock() {
		return s.eventTime().path
	}
	return nil
}

// cutAtClock splits the edges that leave a node of a parse path. The one to the path's next node is
// followed in the parsing task, and the others in the decoding task.
func cutAtClock(path []*Node, n *Node) (before, after []Edge) {
	return lo.FilterReject(n.Next, func(e Edge, _ int) bool { return slices.Contains(path, e.To) })
}

// Late returns the output that has the rows which are behind the watermark at an EventTime.
func (n *Node) Late(site string) *Node {
	e, ok := n.Step.(*EventTime)
	if !ok || e.Lateness == NeverLate {
		n.mistakeAfter(site, errors.New("only a stream that EventTime gave a lateness has late rows, and Late belongs directly after that"))
		return n
	}
	if e.late == nil {
		e.late = n.Then(n.Site, &Late{})
	}
	return e.late
}

// Late is the output of an EventTime that has the rows behind the watermark.
type Late struct{ output }

func (*Late) bind(n *Node) {
	n.Time = Column{}
	n.origin = n.madeFromInputs(catalog.Origin{Kind: catalog.LateRows})
}

// hasDeadline reports whether a row can come too late for the step.
func (n *Node) hasDeadline() bool { return n.Table != nil && n.Table.byEventTime }

// deadlines returns the rules of the steps with deadlines that n's rows can reach with their event time.
func (l *lowering) deadlines(n *Node) (rules []late.Rule) {
	for _, e := range n.Next {
		if e.To.hasDeadline() {
			rules = append(rules, l.lateRule(e.To.Table))
		} else if e.To.Time.ID != 0 {
			rules = append(rules, l.deadlines(e.To)...)
		}
	}
	return lo.Uniq(rules)
}
