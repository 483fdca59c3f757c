package trident

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/stage"
)

// ErrMismatch is the class of errors that refuse a start because the stored
// state was made by a different pipeline. The state is left as it was.
var ErrMismatch = errors.New("the stored state does not match the pipeline")

// catalog describes all the state in a store. It is part of every commit
// record, so a run that commits nothing leaves no trace in it.
type catalog struct {
	Job string `json:"job"`
	// Streams has each source's input.
	Streams map[string]string     `json:"streams"`
	Tables  map[string]tableEntry `json:"tables"`
}

type tableEntry struct {
	Layout      stage.Layout `json:"layout"`
	Aggregators []string     `json:"aggregators"`
	// Input names where the rows come from, leaving out functions and filters,
	// which may change. Streams has the sources among that.
	Input   string   `json:"input"`
	Streams []string `json:"streams"`
	// LeftOutAfter is the last txid that the table took part in. It is nil while
	// the pipeline has the table.
	LeftOutAfter *uint64 `json:"left_out_after,omitempty"`
	Gaps         []Gap   `json:"gaps,omitempty"`
}

// gapsAt returns the batches that the table has missed, up to a commit.
func (e tableEntry) gapsAt(record coordinator.Record) []Gap {
	missed := func(stream string) bool { return record.Streams[stream].LastRead > *e.LeftOutAfter }
	if e.LeftOutAfter == nil || !slices.ContainsFunc(e.Streams, missed) {
		return e.Gaps
	}
	return append(slices.Clip(e.Gaps), Gap{From: *e.LeftOutAfter + 1, To: record.Batch.Txid})
}

func decodeCatalog(record coordinator.Record) (c catalog, _ error) {
	if record.Batch.Txid == 0 {
		return c, nil
	}
	if err := json.Unmarshal(record.Catalog, &c); err != nil {
		return c, fmt.Errorf("the stored description of the pipeline is unreadable: %w", err)
	}
	return c, nil
}

func describeTable(n *node) tableEntry {
	return tableEntry{
		Layout:      n.table.layout,
		Aggregators: signatures(n.grouping),
		Input:       describeInput(n.input.head()),
		Streams:     []string{n.root().name},
	}
}

func signatures(g *stage.Grouping) []string {
	return lo.Map(g.Aggregations, func(a stage.Aggregation, _ int) string { return a.Signature })
}

func describeInput(head *node) string {
	switch head.kind {
	case sourceNode:
		return "stream " + head.name
	case tableNode:
		return "new values of table " + head.name
	default:
		return fmt.Sprintf("%s by %v in each batch of %s",
			strings.Join(signatures(head.grouping), ", "), head.grouping.Keys.Schema(), describeInput(head.input.head()))
	}
}

// reconcile returns the catalog for running t after the commit last, or all
// the differences that forbid it.
func (t *Topology) reconcile(last coordinator.Record) (catalog, error) {
	stored, err := decodeCatalog(last)
	if err != nil {
		return catalog{}, err
	}
	var differences []string
	same := func(what, was, now string) {
		if was != now {
			differences = append(differences, fmt.Sprintf("%s: stored %s, now %s", what, was, now))
		}
	}
	next := catalog{Job: t.name, Streams: lo.Assign(stored.Streams), Tables: map[string]tableEntry{}}
	if last.Batch.Txid > 0 {
		same("the job's name", stored.Job, t.name)
	}
	for _, n := range t.nodesOf(sourceNode) {
		next.Streams[n.name] = n.source.Info().Input
		if was, ok := stored.Streams[n.name]; ok {
			same("the input of stream "+n.name, was, next.Streams[n.name])
		}
	}
	for name, entry := range stored.Tables {
		entry.LeftOutAfter = lo.CoalesceOrEmpty(entry.LeftOutAfter, &last.Batch.Txid)
		next.Tables[name] = entry
	}
	for _, n := range t.nodesOf(tableNode) {
		now := describeTable(n)
		was, ok := next.Tables[n.name]
		if !ok {
			was = now
			was.LeftOutAfter = new(uint64)
		}
		same("the key of table "+n.name, was.Layout.Keys.String(), now.Layout.Keys.String())
		same("the aggregators of table "+n.name, was.describeAggregators(now), now.describeAggregators(was))
		same("the input of table "+n.name, was.Input, now.Input)
		if now.Gaps = was.gapsAt(last); len(now.Gaps) > len(was.Gaps) && !n.table.allowGaps {
			differences = append(differences, fmt.Sprintf(
				"table %s (%s) has missed the input of %v, which is not read again; call AllowGaps on it to go on with a partial table",
				n.name, n.site, now.Gaps[len(now.Gaps)-1]))
		}
		next.Tables[n.name] = now
	}
	if len(differences) > 0 {
		return catalog{}, fmt.Errorf("%w:\n  %s\nrun the pipeline that made it, or use a new state folder",
			ErrMismatch, strings.Join(differences, "\n  "))
	}
	return next, nil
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
