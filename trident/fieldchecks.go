package trident

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	sources "github.com/galestream/gale/trident/internal/source"
	"github.com/galestream/gale/trident/internal/task"
)

// edge is one input of a node.
type edge struct {
	to   *node
	side int
}

// fieldOrigin is where a column that a step needs is read from a record.
type fieldOrigin struct {
	source *source
	column task.Column
	// exit is where the rows leave the decoding task on their way to the step.
	exit edge
	// filtered is set if rows can be dropped after that.
	filtered bool
}

// planFieldChecks finds the fields that steps take as keys or aggregate, and has a
// probe look for each in the rows that go to its step.
func (p *plan) planFieldChecks() {
	p.probes = map[edge][]task.Chained{}
	for _, n := range p.topology.nodes {
		for side, columns := range n.requires {
			for _, column := range lo.Uniq(columns) {
				if origins := requiredOrigins(edge{n, side}, column, false); origins != nil {
					p.addFieldCheck(n, origins)
				}
			}
		}
	}
}

func (p *plan) addFieldCheck(step *node, origins []fieldOrigin) {
	check := protocol.FieldCheck{Step: "the step at " + step.site, Merged: len(origins) > 1}
	name := ""
	if step.bolt != nil && step.bolt.table != nil {
		name = step.bolt.name
		check.Step = "table " + name
	}
	for _, origin := range origins {
		s := origin.source
		format := s.format.(batch.Sparse)
		field, _ := format.FieldOf(indexOf(s.node.columns, origin.column))
		check.ID += fmt.Sprintf("%s/%s/%s;", s.name, field, name)
		check.Field, check.Filtered = field, check.Filtered || origin.filtered
		check.Streams = lo.Uniq(append(check.Streams, s.name))
		probe := &sources.Probe{Check: len(p.fieldChecks), Fill: indexOf(p.fills(s), origin.column), Format: format}
		p.probes[origin.exit] = append(p.probes[origin.exit], probe)
	}
	// Steps without a name are told apart by their order.
	for slices.ContainsFunc(p.fieldChecks, func(other protocol.FieldCheck) bool { return other.ID == check.ID }) {
		check.ID += "+"
	}
	p.fieldChecks = append(p.fieldChecks, check)
}

// requiredOrigins follows a column of an input back to the records. It returns nil unless all
// its values are those of fields that a record may lack and that are not optional.
func requiredOrigins(e edge, column task.Column, filtered bool) []fieldOrigin {
	in := e.to.inputs[e.side]
	head := in.head()
	index := indexOf(head.columns, column)
	// A step that makes rows of its own gives them a new order.
	if index < 0 || in.order.ID != head.order.ID {
		return nil
	}
	if s := head.bolt.source; s != nil {
		format, ok := s.format.(batch.Sparse)
		if !ok {
			return nil
		}
		if _, optional := format.FieldOf(index); optional {
			return nil
		}
		return []fieldOrigin{{source: s, column: column, exit: e, filtered: filtered}}
	}
	for n := in; n != head; n = n.inputs[0] {
		filtered = filtered || n.drops
	}
	var origins []fieldOrigin
	for side, from := range head.inputs {
		theirs := column
		if head.merged != nil {
			theirs = head.merged[side][index]
		} else if from.order.ID != head.order.ID {
			return nil
		}
		found := requiredOrigins(edge{head, side}, theirs, filtered)
		if found == nil {
			return nil
		}
		origins = append(origins, found...)
	}
	return origins
}

// fieldsOf returns the field that each of a stream's columns is read from, if its records can lack one.
func fieldsOf(s *source, indexes []int) []string {
	format, ok := s.format.(batch.Sparse)
	if !ok {
		return nil
	}
	return lo.Map(indexes, func(column, _ int) string {
		field, _ := format.FieldOf(column)
		return field
	})
}
