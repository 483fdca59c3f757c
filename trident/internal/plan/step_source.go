package plan

import (
	"errors"
	"fmt"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/rowchange"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/source"
	"github.com/galestream/gale/trident/internal/task"
)

// Source reads records and decodes them. Its node is the decoding bolt; the bolts before that are in topology.go.
type Source struct {
	Name   string
	From   coordinator.Source
	Format batch.Format

	unshipped
	node *Node
	// timed is the EventTime or the ProcessingTime of its rows, if they have one.
	timed *Node
	// table is set if the source is that of Topology.Table.
	table *Upsert
	// width is the number of the format's own columns.
	width int

	// The rest is set by the methods that belong directly after the step.
	preload bool
	// tombstones is the column that a tombstone's key stands for.
	tombstones   Column
	tombstonesAt string
	keyFormat    batch.Format
	keyFormatAt  string
}

func (s *Source) bind(n *Node) {
	s.node = n
	n.plan.claim(n.Site, "stream", s.Name)
	var schema batch.Schema
	err := errors.New("it needs a source and a format")
	if s.From != nil && s.Format != nil {
		schema, err = s.Format.Schema()
	}
	s.width = len(schema)
	hasChanges := lo.LastOrEmpty(schema).Name == rowchange.Column
	if s.table != nil {
		schema = tableInput(schema, hasChanges)
	} else if hasChanges {
		err = errors.New("its records are changes to a table, so that an update would count as a new row; read them with Topology.Table")
	}
	if err != nil {
		n.fail(fmt.Errorf("stream %q: %w", s.Name, err))
	}
	n.makeRows(n.plan.newColumns(schema), named(catalog.FromStream, s.Name))
	n.Bolt = &Bolt{prefix: "decode", name: s.Name, role: decodes}
}

func sourceNames(sources []*Source) []string {
	return lo.Map(sources, func(s *Source, _ int) string { return s.Name })
}

// IsSource reports whether the node's rows come straight from a format.
func (n *Node) IsSource() bool {
	_, ok := n.Step.(*Source)
	return ok
}

// sourceFor returns the node's step for a method that is a setting of a source.
// After a mistake it returns one that is in no plan, so that the method can check the rest.
func (n *Node) sourceFor(site, method string) *Source {
	if s, ok := n.Step.(*Source); ok {
		return s
	}
	if s, ok := n.head().Step.(*Source); ok && s.timed == n && n.Inputs[0] == s.node {
		return s
	}
	n.plan.Mistake(site, fmt.Errorf("%s belongs directly after Topology.Stream", method))
	return &Source{node: new(Node)}
}

// Preload has a source read to its end before any other begins.
func (n *Node) Preload(site string) { n.sourceFor(site, "Preload").preload = true }

// fills returns the columns that the decoder must fill.
func (s *Source) fills(live liveColumns) Columns {
	return live.among(s.node, s.node.Columns)
}

// formatIn returns the stream's format, which spells keys as it did when the stream was first read.
func (s *Source) formatIn(c catalog.Catalog) batch.Format {
	if revised, ok := s.Format.(batch.Revised); ok {
		return revised.AsOf(max(c.Streams[s.Name].Began, 1))
	}
	return s.Format
}

// reading returns the format without the members that nothing reads, and the indexes in its schema of the columns to fill.
func (s *Source) reading(l *lowering) (batch.Format, []int) {
	format := s.formatIn(l.Catalog.Catalog)
	if events, ok := format.(changeFormat); ok {
		format, _ = events.ForKey(s.keyPlaces())
	}
	if prunable, ok := format.(batch.Prunable); ok {
		format = prunable.Without(l.live.unreadMembers(s.node))
	}
	return format, lo.FilterMap(s.fills(l.live), func(c Column, _ int) (int, bool) {
		i := indexOf(s.node.Columns, c)
		return i, i < s.width
	})
}

func (s *Source) lower(_ *Node, l *lowering) task.Spec { return s.decode(l) }

func (s *Source) decode(l *lowering) *source.Decode {
	n := s.node
	d := &source.Decode{Stream: s.Name, Fills: s.fills(l.live), Order: l.live.orUnset(n, n.Order), Next: l.next(n)}
	d.Format, d.Indexes = s.reading(l)
	if sparse, ok := s.Format.(batch.Sparse); ok {
		d.Fields = lo.Map(d.Indexes, func(column, _ int) string {
			field, _ := sparse.FieldOf(column)
			return field
		})
	}
	path := n.parsePath()
	for _, from := range path {
		_, after := cutAtClock(path, from)
		d.Held = append(d.Held, l.over(after))
	}
	if s.table != nil {
		d.Changes = s.table.changes(l)
	} else if s.hasTombstones() {
		d.Tombstones = s.lowerTombstones(l)
	}
	return d
}
