package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/task"
)

// Sink writes rows to an output. One without an input gets the job's dead letters.
type Sink struct {
	Name string
	To   coordinator.Sink

	node           *Node
	followsChanges bool
}

// To adds a sink of the node's rows.
func (n *Node) To(site string, s *Sink) {
	rows := n
	s.followsChanges = n.IsChanges()
	if s.followsChanges {
		rows = n.additions(site).Then(site, &marked{}, n.removals(site))
	} else if ranking := n.rankingMirroredBy(s.To); ranking != nil {
		rows = n.Then(site, &marked{}, ranking.changes.removals(site))
	}
	rows.Then(site, s)
}

// mirror is a sink that keeps one row for each key, as a database's table does.
type mirror interface{ KeepsOneRowPerKey() }

// rankingMirroredBy returns the ranking whose new values the node has, if a sink would
// go on showing ranks that it no longer has. The sink then gets those as deletes.
func (n *Node) rankingMirroredBy(to coordinator.Sink) *Table {
	if _, ok := to.(mirror); !ok || !n.Keyed || n.updates == nil || !n.updates.table.layout.Ranked {
		return nil
	}
	t := n.updates.table
	if n.head() != t.node || !lo.EveryBy(n.Columns, func(c Column) bool { return t.node.Columns.Has(c.ID) }) {
		return nil
	}
	return t
}

func (s *Sink) bind(n *Node) {
	s.node = n
	if s.takesDeadLetters() {
		n.plan.claim(n.Site, "sink for", "dead-letters")
		n.Columns = n.plan.newColumns(lo.Must(batch.SchemaOf[task.DeadLetter]()))
	}
	if n.Function != "" {
		n.mistake(errors.New("a DRPC stream ends in Return, not in a sink"))
	}
	n.plan.claim(n.Site, "sink", s.Name)
	n.Bolt = &Bolt{prefix: "sink", name: s.Name, role: writes, single: true, spools: true}
	if s.To == nil {
		n.mistake(fmt.Errorf("sink %q is nil", s.Name))
		return
	}
	n.Bolt.does = s.To.Info().Output
	if s.getsDeletes() && !s.To.Info().Deletes {
		n.mistake(fmt.Errorf("sink %s cannot delete rows, which a change stream needs; give it the table's NewValues, or use a sink whose SinkInfo has Deletes", s.Name))
	}
}

func (s *Sink) getsDeletes() bool {
	if s.takesDeadLetters() {
		return false
	}
	_, ok := s.node.Inputs[0].Step.(*marked)
	return ok
}

func (s *Sink) takesDeadLetters() bool { return len(s.node.Inputs) == 0 }

// Spec returns what the sink is told of its rows. It lacks what only a run knows.
func (s *Sink) Spec() coordinator.SinkSpec {
	n := s.node
	spec := coordinator.SinkSpec{Name: s.Name, Schema: n.Columns.Schema(), Keyed: n.Keyed, Deletes: s.getsDeletes()}
	if n.Keyed {
		spec.Keys = lo.Map(n.Key, func(key Column, _ int) int { return indexOf(n.Columns, key) })
	}
	return spec
}

// fileWriter is a sink that writes files, and fileReader a source that reads them.
type (
	fileWriter interface{ SamplePath() string }
	fileReader interface{ Reads(path string) bool }
)

func (s *Sink) check(n *Node) []error {
	return append(s.checkFiles(n), s.checkColumns(n))
}

// checkColumns asks the sink, unless an earlier mistake has left the columns unknown.
func (s *Sink) checkColumns(n *Node) error {
	checker, ok := s.To.(coordinator.ColumnChecker)
	if !ok || n.unknown {
		return nil
	}
	if err := checker.CheckColumns(s.Spec()); err != nil {
		return fmt.Errorf("%s: sink %s: %w", n.Site, s.Name, err)
	}
	return nil
}

// checkFiles finds a stream that feeds the sink and would read its files, and so count them again.
func (s *Sink) checkFiles(n *Node) (errs []error) {
	writer, ok := s.To.(fileWriter)
	if !ok {
		return nil
	}
	for _, source := range n.sources() {
		reader, ok := source.From.(fileReader)
		if ok && reader.Reads(writer.SamplePath()) {
			errs = append(errs, fmt.Errorf("%s: stream %s would read the files that sink %s writes, such as %s: write to a folder outside its pattern",
				n.Site, source.Name, s.Name, writer.SamplePath()))
		}
	}
	return errs
}

func (s *Sink) input(n *Node, _ int, _ liveColumns) shipping {
	rows := toAnyTask(n.Columns)
	rows.copies = true
	if arrivesInOrder(n.Inputs[0]) {
		return rows
	}
	return rows.inOrder(n.Inputs[0])
}

// arrivesInOrder reports whether n's rows need no sorting. A table's new values and changes have no order
// but that in which each task makes them, and they keep it until they leave that task.
func arrivesInOrder(n *Node) bool {
	switch n.Step.(type) {
	case *NewValues, *marked:
		return true
	}
	return n.Bolt == nil && len(n.Inputs) == 1 && n.passesOn(n.Inputs[0]) && arrivesInOrder(n.Inputs[0])
}

func (s *Sink) lower(n *Node, l *lowering) task.Spec {
	return &sink.Sink{Outbox: l.Outboxes[s.Name], Number: slices.Index(n.plan.Sinks(), s), Temporary: l.Temporary}
}
