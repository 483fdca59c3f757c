package trident

import (
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/job"
	"github.com/galestream/gale/trident/internal/plan"
	"github.com/galestream/gale/trident/internal/table"
)

// Forward stands for a table that is built later, so that a stream can query a
// table which its own rows go on to fill. Row is a struct of the result columns
// that are wanted, with their exact types. The handle serves only [Stream.StateQuery].
func Forward[Row any](t *Topology, name string) *Table {
	results, err := batch.SchemaOf[Row]()
	if err != nil {
		t.plan.Mistake(callSite(), err)
	}
	layout := table.Layout{State: results, Results: lo.Range(len(results))}
	forward := &Table{topology: t}
	forward.reader.Store(job.NewTable(name, layout))
	return forward
}

// StateQuery looks each row up in a table, by the named columns, one for each of
// the table's keys. It appends the table's results, which are null for a key that
// the table does not have.
//
// It sees the table with the changes of the row's own batch. Where those changes
// depend on the query itself, it sees the previous batch's table, and in a DRPC
// stream the last committed one.
func (s *Stream) StateQuery(table *Table, keys ...string) *Stream {
	return s.apply(callSite(), &plan.Query{Table: s.refTo(table), By: keys})
}

// StateQueryAll makes, for each row, one row for each of a table's rows, whose
// columns it appends. It sees the table as [Stream.StateQuery] does.
func (s *Stream) StateQueryAll(table *Table) *Stream {
	return s.apply(callSite(), &plan.Query{Table: s.refTo(table), All: true})
}

// refTo leaves it to Err to report a table that is nil, or that was found in a folder.
func (s *Stream) refTo(t *Table) plan.TableRef {
	switch {
	case t == nil:
		return plan.TableRef{Plan: s.topology.plan, Name: "nil"}
	case t.step != nil:
		return t.step.Ref()
	}
	ref := plan.TableRef{Name: t.Name(), Results: t.reader.Load().Results()}
	if t.topology != nil {
		ref.Plan = t.topology.plan
	}
	return ref
}
