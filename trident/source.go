package trident

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/stage"
)

// source is what is known of a stream that reads records.
type source struct {
	node   *node
	name   string
	source coordinator.Source
	format batch.Format

	time    *eventTime
	late    *Stream
	preload bool
	// tombstones is the column that a tombstone's key stands for, and tombstonesAt where that was said.
	tombstones   stage.Column
	tombstonesAt string
}

// Stream reads a source, and decodes its records with a format.
func (t *Topology) Stream(name string, from coordinator.Source, format batch.Format) *Stream {
	n := t.node(callSite())
	s := &source{node: n, name: name, source: from, format: format}
	n.bolt = &bolt{kind: "decode", name: name, role: decodes, source: s}
	n.bolt.factory = func(p *plan) func() core.Bolt { return p.decode(s).NewBolt }
	t.claim(n.site, "stream", name)
	var schema batch.Schema
	err := errors.New("it needs a source and a format")
	if from != nil && format != nil {
		schema, err = format.Schema()
	}
	if err != nil {
		t.fail(n, fmt.Errorf("stream %q: %w", name, err))
	}
	t.anew(n, t.newColumns(schema), "stream "+name)
	return t.add(n)
}

// sourceFor returns the stream's source, for a method that is a setting of the source.
func (s *Stream) sourceFor(site, method string) *source {
	if b := s.node.bolt; b != nil && b.source != nil {
		return b.source
	}
	s.topology.mistakeAt(site, fmt.Errorf("%s belongs directly after Topology.Stream", method))
	return &source{node: new(node)}
}

// Preload has this stream read to the end that it had at the start before any
// other stream begins, so that a table which it fills is complete when they look rows up in it.
func (s *Stream) Preload() *Stream {
	s.sourceFor(callSite(), "Preload").preload = true
	return s
}

// Tombstones says that a record's key is the value of a column, so that a record
// without a value deletes that key. It is deleted from every table that this
// stream fills directly, grouped by that column alone. The column is a string,
// bytes, or an int that the record's key spells in digits.
func (s *Stream) Tombstones(column string) *Stream {
	at := s.topology.node(callSite(), s)
	from, found := s.sourceFor(at.site, "Tombstones"), s.find(at, "Tombstones", []string{column})
	if len(found) == 1 && !slices.Contains([]batch.Type{batch.String, batch.Bytes, batch.Int}, found[0].Type) {
		s.topology.mistake(at, fmt.Errorf("column %q is of type %v, which a tombstone's key cannot spell", column, found[0].Type))
	} else if len(found) == 1 {
		from.tombstones, from.tombstonesAt = found[0], at.site
	}
	return s
}

// buried returns the tables that the source's tombstones delete from.
func (t *Topology) buried(s *source) []*node {
	return lo.Filter(t.tables(), func(n *node, _ int) bool {
		g := n.bolt.table.grouping
		return g != nil && g.Window == nil && len(g.Keys) == 1 && g.Keys[0].ID == s.tombstones.ID && n.inputs[0].head() == s.node
	})
}

func (t *Topology) checkTombstones() (errs []error) {
	for _, n := range t.sources() {
		if s := n.bolt.source; s.tombstones.ID != 0 && len(t.buried(s)) == 0 {
			errs = append(errs, fmt.Errorf("%s: Tombstones: stream %s fills no table that is grouped by %q alone", s.tombstonesAt, s.name, s.tombstones.Name))
		}
	}
	return errs
}

// fills returns the columns that a source's decoder must fill.
func (p *plan) fills(s *source) stage.Columns {
	n := s.node
	return lo.Filter(n.columns, func(c stage.Column, _ int) bool { return p.live[n][c.ID] || c.ID == n.time.ID })
}

// format returns the stream's format, which spells keys as it did when the stream was first read.
func (p *plan) format(s *source) batch.Format {
	if revised, ok := s.format.(batch.Revised); ok {
		return revised.AsOf(max(p.began[s.name], 1))
	}
	return s.format
}

func (p *plan) decode(s *source) *stage.Decode {
	n := s.node
	d := &stage.Decode{Stream: s.name, Format: p.format(s), Fills: p.fills(s), Order: p.ifLive(n, n.order), Next: p.operators(n)}
	d.Indexes = lo.Map(d.Fills, func(c stage.Column, _ int) int { return slices.Index(n.columns, c) })
	if s.time != nil {
		fill := slices.IndexFunc(d.Fills, func(c stage.Column) bool { return c.ID == n.time.ID })
		d.Time = &stage.EventTime{Fill: fill, Lateness: s.time.Lateness, MaxAhead: s.time.maxAhead}
	}
	if s.late != nil {
		d.Late = p.operators(s.late.node)
	}
	if s.tombstones.ID != 0 {
		d.Tombstones = &stage.Tombstones{Key: s.tombstones.Field, Tables: lo.Map(p.topology.buried(s), func(n *node, _ int) string { return p.id(n) })}
	}
	return d
}
