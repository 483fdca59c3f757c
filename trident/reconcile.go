package trident

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/storedformat"
	"github.com/galestream/gale/state"
	sinks "github.com/galestream/gale/trident/internal/sink"
)

// instanceLength gives 40 bits, and a name that can still be read out.
const instanceLength = 8

// reconciler compares a pipeline with the catalog of the last commit.
type reconciler struct {
	last        protocol.Record
	next        catalog
	stale       map[*Table]bool
	differences []string
	// returned is set when a table is back that was left out, and may have timers that are due.
	returned bool
}

// reconcile returns the catalog for running after a commit and notes the stale
// tables, or returns all the differences that forbid the run.
func (p *plan) reconcile(last protocol.Record, backlog func(journal string) state.Backlog) (catalog, error) {
	stored, err := decodeCatalog(last)
	if err != nil {
		return catalog{}, err
	}
	t := p.topology
	r := &reconciler{last: last, stale: map[*Table]bool{}}
	r.next = catalog{Job: t.name, Streams: lo.Assign(stored.Streams), Sinks: lo.Assign(stored.Sinks), Runs: lo.Assign(stored.Runs), Tables: map[string]tableEntry{}}
	r.next.Scope, r.next.Instance, r.next.DroppedSinks = stored.Scope, stored.Instance, stored.DroppedSinks
	switch {
	case last.Batch.Txid > 0:
		r.same("the job's name", stored.Job, t.name)
	case p.name != t.name:
		r.next.Scope = p.name
	case p.config.Cluster == nil:
		r.next.Instance = strings.ToLower(rand.Text()[:instanceLength])
	}
	r.next.Began = lo.Assign(stored.Began)
	r.next.Unwatched = map[string]int64{}
	for _, n := range t.sources() {
		s := n.bolt.source
		if was, ok := stored.Streams[s.name]; ok {
			r.same("the input of stream "+s.name, was, s.source.Info().Input)
		} else {
			r.next.Began[s.name] = storedformat.Version
		}
		if s.tombstones.ID != 0 {
			r.next.Unwatched[s.name] = lo.ValueOr(stored.Unwatched, s.name, last.Time.Clock)
		}
		if r.next.Streams[s.name] = s.source.Info().Input; s.hasLateness() {
			r.next.Timing += fmt.Sprint(s.name, s.time.Timing, t.watermarkGroup(s))
		}
	}
	for name, entry := range stored.Tables {
		entry.LeftOutAfter = cmp.Or(entry.LeftOutAfter, &last.Batch.Txid)
		r.next.Tables[name] = entry
	}
	for _, n := range t.tables() {
		r.table(n.bolt.table)
	}
	for _, n := range t.sinks() {
		r.sink(n.bolt.sink, backlog(sinks.OutboxJournal(n.bolt.name)))
	}
	if len(r.differences) > 0 {
		return catalog{}, fmt.Errorf("%w:\n  %s\nrun the pipeline that made it, or %s", ErrMismatch, strings.Join(r.differences, "\n  "),
			lo.Ternary(p.config.Cluster == nil, "use a new state folder", "give the topology a new name"))
	}
	p.began = r.next.Began
	p.stale, p.retimed = r.stale, r.returned || last.Batch.Txid > 0 && stored.Timing != r.next.Timing
	return r.next, nil
}

func (r *reconciler) same(what, was, now string) {
	if was != now {
		r.differences = append(r.differences, fmt.Sprintf("%s: stored %s, now %s", what, was, now))
	}
}

func (r *reconciler) table(t *Table) {
	was, ok := r.next.Tables[t.name]
	if t.ranking == nil { // which shares its table's
		t.layout.Dropped.Set(lo.Ternary(ok, was.Layout.Horizon(r.last.Time), protocol.NoTime))
	}
	now := t.entry()
	r.returned = r.returned || ok && *was.LeftOutAfter < r.last.Batch.Txid
	if !ok {
		was = now
		was.LeftOutAfter = new(uint64)
	}
	r.same("the key of table "+t.name, was.Layout.Keys.String(), now.Layout.Keys.String())
	was = t.continued(was)
	r.same("the contents of table "+t.name, was.describeAggregators(now), now.describeAggregators(was))
	r.same("the window of table "+t.name, was.Window, now.Window)
	r.same("the input of table "+t.name, was.Input, now.Input)

	if was.Derived != now.Derived || t.ranking != nil && *was.LeftOutAfter < r.last.Batch.Txid {
		r.stale[t] = true
	}
	switch {
	case t.ranking != nil:
		now.Gaps = r.next.Tables[t.ranking.of.name].Gaps
	case t.hidden:
		// A new one begins to remember when it is added, as a filter begins to filter.
		if missed := was.gapsAt(r.last); ok && len(missed) > 0 {
			r.differences = append(r.differences, fmt.Sprintf(
				"%s (%s) was left out for %v, so what it remembers is incomplete; give it a new name to begin afresh", t.name, t.node.site, missed[0]))
		}
	default:
		if now.Gaps = was.gapsAt(r.last); len(now.Gaps) > len(was.Gaps) && !t.allowGaps {
			r.differences = append(r.differences, fmt.Sprintf(
				"table %s (%s) has missed the input of %v, which is not read again; call AllowGaps on it to go on with a partial table",
				t.name, t.node.site, now.Gaps[len(now.Gaps)-1]))
		}
	}
	r.next.Tables[t.name] = now
}

// continued returns a stored entry with this table's aggregators in place of those that they go on from.
func (t *Table) continued(was tableEntry) tableEntry {
	aggregated := t
	if t.ranking != nil {
		aggregated = t.ranking.of
	}
	if aggregated.grouping == nil || len(was.Layout.State) != len(t.layout.State) {
		return was
	}
	was.Aggregators, was.Layout.State = slices.Clone(was.Aggregators), slices.Clone(was.Layout.State)
	for i, a := range aggregated.grouping.Aggregations {
		if a.Continues == "" {
			continue
		}
		// A ranking has no aggregators of its own to compare: its table's entry refuses what does not go on.
		if t.ranking == nil {
			if i >= len(was.Aggregators) || was.Aggregators[i] != a.Continues {
				continue
			}
			was.Aggregators[i] = a.Signature
		}
		first := t.layout.Results[i]
		copy(was.Layout.State[first:], t.layout.State[first:][:len(a.State)])
	}
	return was
}

// describeAggregators adds the stored types where the signatures alone would hide a change.
func (e tableEntry) describeAggregators(other tableEntry) string {
	text := strings.Join(e.Aggregators, ", ")
	if !slices.Equal(e.Aggregators, other.Aggregators) {
		return text
	}
	for _, field := range e.Layout.State {
		text += " " + field.Type.String()
	}
	return text
}

func (r *reconciler) sink(s *sink, backlog state.Backlog) {
	name, now := s.spec.Name, sinkEntry{Output: s.sink.Info().Output, Schema: s.spec.Schema}
	if was, ok := r.next.Sinks[name]; ok {
		r.same("the output of sink "+name+" (for another output, use another name)", was.Output, now.Output)
		if backlog.Batches > 0 {
			r.same("the columns of the rows that wait for sink "+name, sinks.Widened(was.Schema, now.Schema).String(), now.Schema.String())
		}
		now.SetAside = lo.Filter(was.SetAside, func(id sinks.RowID, _ int) bool { return id.Txid > backlog.Trimmed })
	}
	r.next.Sinks[name] = now
}
