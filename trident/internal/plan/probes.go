package plan

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/task"
)

// probes is how a job finds that a field which it needs is in none of a new stream's first records.
type probes struct {
	// checks has one for each field and step.
	checks []protocol.FieldCheck
	// on has the fields that are looked for on each edge.
	on map[Edge][]probe
}

// probe looks for a field among the rows that leave a decoding task on their way to a step.
type probe struct {
	// check is an index in probes.checks.
	check  int
	source *Source
	// field has the source's column, and the path to the field if it is inside that.
	field batch.Member
	exit  Edge
	// inOptional is set if the field is inside an optional one.
	inOptional bool
	// filtered is set if rows can be dropped between the exit and the step.
	filtered bool
}

// placeProbes finds the fields that steps take as keys, aggregate or explode.
func placeProbes(p *Plan) probes {
	placed := probes{on: map[Edge][]probe{}}
	for _, n := range p.nodes {
		for side, columns := range n.requires {
			for _, column := range lo.Uniq(columns) {
				if found := traceField(Edge{To: n, Side: side}, column, false); found != nil {
					placed.add(n, found)
				}
			}
		}
	}
	return placed
}

func (p *probes) add(step *Node, found []probe) {
	check := protocol.FieldCheck{Step: "the step at " + step.Site, Merged: len(found) > 1}
	table := ""
	if step.Table != nil {
		table = step.Table.Name
		check.Step = "table " + table
	}
	switch named := step.Step.(type) {
	case *Each:
		check.Step = named.step.Name
	case *Explode:
		check.Step = "Explode"
	}
	for _, probe := range found {
		s := probe.source
		check.Field, _ = s.Format.(batch.Sparse).FieldOf(probe.field.Column, probe.field.Path...)
		check.ID += fmt.Sprintf("%s/%s/%s;", s.Name, check.Field, table)
		check.Filtered = check.Filtered || probe.filtered
		check.Streams = lo.Uniq(append(check.Streams, s.Name))
		probe.check = len(p.checks)
		p.on[probe.exit] = append(p.on[probe.exit], probe)
	}
	// Steps without a name are told apart by their order.
	for slices.ContainsFunc(p.checks, func(other protocol.FieldCheck) bool { return other.ID == check.ID }) {
		check.ID += "+"
	}
	p.checks = append(p.checks, check)
}

// traceField follows a column on an edge back to the records. It returns nil unless all
// its values are those of fields that a record may lack and that are not optional.
func traceField(e Edge, column Column, filtered bool) []probe {
	in := e.From()
	head := in.head()
	if u, ok := head.Step.(*Upsert); ok {
		if inSource, found := u.inSource(column); found {
			return traceField(Edge{To: head}, inSource, false)
		}
	}
	field, found := locate(head.Columns, column)
	if !found || !in.passesOn(head) {
		return nil
	}
	if s, ok := head.Step.(*Source); ok {
		format, sparse := s.Format.(batch.Sparse)
		if !sparse {
			return nil
		}
		if _, optional := format.FieldOf(field.Column, field.Path...); optional {
			return nil
		}
		found := probe{source: s, field: field, exit: e, filtered: filtered}
		for depth := range field.Path {
			_, optional := format.FieldOf(field.Column, field.Path[:depth]...)
			found.inOptional = found.inOptional || optional
		}
		return []probe{found}
	}
	for n := in; n != head; n = n.Inputs[0] {
		filtered = filtered || n.drops
	}
	var all []probe
	for side, from := range head.Inputs {
		theirs := column
		if merge, ok := head.Step.(*Merge); ok {
			// Columns of one type have their parts at the same distances.
			theirs.ID += merge.aligned[side][field.Column].ID - head.Columns[field.Column].ID
		} else if !head.passesOn(from) {
			return nil
		}
		traced := traceField(Edge{To: head, Side: side}, theirs, filtered)
		if traced == nil {
			return nil
		}
		all = append(all, traced...)
	}
	return all
}

// locate finds a column among some, or inside one of them.
func locate(columns Columns, c Column) (field batch.Member, found bool) {
	holds := func(outer Column) bool { return outer.ID <= c.ID && c.ID < outer.ID+task.IDs(outer.Type) }
	field.Column = slices.IndexFunc(columns, holds)
	if field.Column < 0 {
		return field, false
	}
	for outer := columns[field.Column]; outer.ID != c.ID; {
		parts := outer.Parts()
		i := slices.IndexFunc(parts, holds)
		if outer.Type.Kind == batch.KindStruct {
			field.Path = append(field.Path, i)
		}
		outer = parts[i]
	}
	return field, true
}
