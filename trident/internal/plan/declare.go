package plan

import (
	"math"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/internal/catalog"
)

// Declare returns what the catalog is told of a plan.
func Declare(c *Compiled) catalog.Pipeline {
	pipeline := catalog.Pipeline{Job: c.Name}
	for _, s := range c.Sources() {
		continuer, _ := s.From.(coordinator.Continuer)
		pipeline.Streams = append(pipeline.Streams, catalog.DeclaredStream{
			Name: s.Name, Input: s.From.Info().Input, Continuer: continuer, HasTombstones: s.hasTombstones(), Timing: s.timing(),
		})
	}
	for _, t := range c.Tables() {
		pipeline.Tables = append(pipeline.Tables, catalog.DeclaredTable{Table: t.entry(), Name: t.Name, Site: t.node.Site, AllowGaps: t.allowGaps})
	}
	for _, s := range c.Sinks() {
		entry := catalog.Sink{Output: s.To.Info().Output, Schema: s.node.Columns.Schema()}
		if s.followsChanges {
			entry.Changes = s.node.Inputs[0].origin
			entry.FedBy = s.node.tablesUpstream()
		}
		pipeline.Sinks = append(pipeline.Sinks, catalog.DeclaredSink{Sink: entry, Name: s.Name, Streams: sourceNames(s.node.sources())})
	}
	return pipeline
}

func (t *Table) entry() catalog.Table {
	n := t.node
	entry := catalog.Table{
		Layout: t.Layout(), Hidden: t.hidden, Contents: t.contents,
		Input: t.input(), Streams: sourceNames(n.sources()), FedBy: n.tablesUpstream(),
		FollowsChanges: t.followsChanges(),
		EmitsClosed:    t.closed != nil && len(t.closed.Next) > 0,
	}
	if t.byEventTime {
		entry.EventTime = catalog.EventTime{Window: t.window, HasLateness: t.hasWatermark, Columns: t.timeColumns()}
	}
	if entry.Layout.Zone != nil {
		for _, s := range n.sources() {
			entry.MaxAhead = max(entry.MaxAhead, lo.FromPtr(s.eventTime()).MaxAhead)
		}
		if len(n.changeTimes()) > 0 {
			entry.MaxAhead = math.MaxInt64 / 4 // its rows may be of any time
		}
	}
	if r := t.ranking(); r != nil {
		entry.Ranking = catalog.Ranking{Of: r.of.Name, N: r.N, By: r.by, Descending: r.Descending}
	}
	if b, ok := n.Step.(*Best); ok {
		entry.Contents = b.contents(n)
		entry.Ranking = catalog.Ranking{Of: lo.FromPtr(b.of).Name, N: b.N, By: b.by, Descending: b.Descending}
	}
	if entry.FollowsChanges {
		entry.Reads = t.placesRead()
	}
	return entry
}

func (t *Table) timeColumns() []string {
	if timed := t.node.changeTimes(); len(timed) > 0 {
		return lo.Map(timed, func(n *Node, _ int) string { return strings.ToLower(n.Time.Name) })
	}
	return lo.Map(t.node.sources(), func(s *Source, _ int) string { return strings.ToLower(s.timed.Time.Name) })
}

// placesRead returns those of the columns that the table's step takes.
func (t *Table) placesRead() (places []int) {
	for side := range t.node.Inputs {
		for _, c := range (liveColumns{}).readOver(Edge{To: t.node, Side: side}) {
			if !c.Hidden {
				places = append(places, t.node.plan.places[c.ID])
			}
		}
	}
	return places
}

func (t *Table) input() catalog.Input {
	return lo.FlatMap(t.node.Inputs, func(in *Node, _ int) []catalog.Origin { return in.origin })
}

// tablesUpstream returns the tables that n's rows are made from. One that only filters, as Distinct does, is not among them.
func (n *Node) tablesUpstream() (names []string) {
	for _, in := range n.Inputs {
		names = append(names, in.tablesUpstream()...)
		if in.Table != nil && !in.passesOn(in.Inputs[0]) {
			names = append(names, in.Table.Name)
		}
	}
	return lo.Uniq(names)
}
