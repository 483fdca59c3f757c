package trident

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/operator/each"
	"github.com/galestream/gale/trident/internal/task"
)

// Stream is a flow of rows. A step returns a new stream and leaves this one as it
// is, so one stream can feed several steps.
type Stream struct {
	topology *Topology
	node     *node
}

// Schema returns the stream's columns.
func (s *Stream) Schema() batch.Schema { return s.node.columns.Schema() }

// Each runs a function on every row. The function may drop the row, repeat it,
// or append columns to it.
func (s *Stream) Each(f ops.Function) *Stream {
	t, n := s.topology, s.topology.node(callSite(), s)
	adds := s.function(n, f)
	for _, added := range adds {
		// Names are found ignoring case, so the two could not be told apart.
		if i, err := s.Schema().Index(added.Name); err == nil && s.node.columns[i].Name != added.Name {
			t.fail(n, fmt.Errorf("the new column %q differs from %q only in case; give it another name", added.Name, s.node.columns[i].Name))
		}
	}
	n.columns = slices.Concat(s.node.columns, adds)
	return t.add(n)
}

// Map is like [Stream.Each], but the function's columns replace the row's. With
// [ops.Row] it is also Trident's flatMap. Rows keep their event time.
func (s *Stream) Map(f ops.Function) *Stream {
	n := s.topology.node(callSite(), s)
	if n.columns, n.keyed = s.function(n, f), false; len(n.columns) == 0 {
		s.topology.fail(n, errors.New("the function given to Map makes no columns; give a filter to Each"))
	}
	s.topology.updates[n] = s.topology.updates[n].afterMap(s.node.columns, n.columns)
	return s.topology.add(n)
}

// function makes n run f, and returns the columns that it adds.
func (s *Stream) function(n *node, f ops.Function) task.Columns {
	var step ops.Step
	var reads task.Columns
	err := errors.New("the function is nil")
	if f != nil {
		step, err = f(s.Schema())
	}
	if err != nil {
		s.topology.mistake(n, err)
	} else {
		reads = s.node.columns.Select(step.Reads)
	}
	adds := s.topology.newColumns(step.Adds)
	s.topology.updates[n] = s.topology.updates[n].afterFunction(reads, adds)
	n.keyed, n.rejects = n.keyed && !step.Repeats, true
	n.drops = !step.KeepsAll
	n.needs = func(p *plan, _ int) task.Columns { return slices.Concat(reads, p.carried(n)) }
	n.operators = func(p *plan, _ int) []task.Chained {
		return []task.Chained{&each.Each{
			Step: step, Name: step.Name + " at " + n.site, Reads: reads, Keeps: p.carried(n), Adds: adds,
			Order: p.ifLive(n, n.order), Next: p.operators(n),
		}}
	}
	return adds
}

// Project keeps only the named columns, in that order. It is never needed for
// speed: columns that nothing reads are dropped anyway.
func (s *Stream) Project(columns ...string) *Stream {
	n := s.topology.node(callSite(), s)
	return s.relabel(n, s.find(n, "Project", columns))
}

// Rename gives a column another name.
func (s *Stream) Rename(from, to string) *Stream {
	n, columns := s.topology.node(callSite(), s), slices.Clone(s.node.columns)
	if i, err := s.Schema().Index(from); err != nil {
		s.topology.fail(n, fmt.Errorf("the column to rename: %w", err))
	} else {
		columns[i].Name = to
	}
	return s.relabel(n, columns)
}

// relabel finishes a step that only changes what the columns are called.
func (s *Stream) relabel(n *node, columns task.Columns) *Stream {
	n.columns = columns
	n.keyed = n.keyed && lo.EveryBy(n.key, func(key task.Column) bool { return indexOf(columns, key) >= 0 })
	n.needs = func(p *plan, _ int) task.Columns { return p.carried(n) }
	n.operators = func(p *plan, _ int) []task.Chained { return p.operators(n) }
	return s.topology.add(n)
}

func indexOf(columns task.Columns, c task.Column) int {
	return slices.IndexFunc(columns, func(other task.Column) bool { return other.ID == c.ID })
}

// Name names the bolt that the stream's last step runs in, for Explain and logs.
func (s *Stream) Name(name string) *Stream {
	s.topology.claim(callSite(), "bolt", name)
	s.node.head().bolt.alias = name
	return s
}

// Parallelism sets the number of tasks of the bolt that the stream's last step
// runs in, in place of Config.Parallelism. A bolt that needs all rows keeps its one task.
func (s *Stream) Parallelism(tasks int) *Stream {
	if tasks < 1 || tasks > maxTasks {
		s.topology.mistakeAt(callSite(), fmt.Errorf("the parallelism is %d; want 1 to %d", tasks, maxTasks))
	}
	s.node.head().bolt.hint = tasks
	return s
}

// find looks up columns for the node n. They take the spelling that is given.
func (s *Stream) find(n *node, method string, names []string) (found task.Columns) {
	for _, name := range names {
		i, err := s.Schema().Index(name)
		if err != nil {
			s.topology.fail(n, fmt.Errorf("%s: %w", method, err))
			continue
		}
		column := s.node.columns[i]
		column.Name = name
		found = append(found, column)
	}
	return found
}
