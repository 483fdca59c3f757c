package trident

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/ops"
	sinks "github.com/galestream/gale/trident/internal/sink"
	tables "github.com/galestream/gale/trident/internal/table"
)

// ErrMismatch is the class of errors that refuse a start because the stored
// state was made by a different pipeline. The state is left as it was.
var ErrMismatch = errors.New("the stored state does not match the pipeline")

// catalog describes all the state in a store. It is part of every commit
// record, so a run that commits nothing leaves no trace in it.
type catalog struct {
	Job string `json:"job"`
	// Scope, if it differs, is the name that the job had on the cluster where it first ran.
	// Sinks' markers and consumer groups go by it, so one program can be several jobs.
	Scope string `json:"scope,omitempty"`
	// Instance is drawn when a job first runs in a single process. Unlike the
	// incarnation it outlasts a restore, so that the job keeps its consumer groups.
	Instance string `json:"instance,omitempty"`
	// Streams has each source's input.
	Streams map[string]string `json:"streams"`
	// Began has the stored format in which each stream was first read. One that it lacks began in format 1.
	Began  map[string]int        `json:"began,omitempty"`
	Tables map[string]tableEntry `json:"tables"`
	// Unwatched has, for each stream with Tombstones, the clock of the last commit before its source was told of
	// them. The last commit's own would not do: other streams may move it on before the source has looked.
	Unwatched map[string]int64 `json:"unwatched,omitempty"`
	// Timing describes the streams' time options, which may change.
	Timing string               `json:"timing,omitempty"`
	Sinks  map[string]sinkEntry `json:"sinks,omitempty"`
	// DroppedSinks has, for each sink that was dropped, the last txid before that.
	DroppedSinks map[string]uint64 `json:"dropped_sinks,omitempty"`
	// Runs has, for each sink, those that its marker can name. They outlast a drop, as the marker does.
	Runs map[string][]sinks.JobRun `json:"runs,omitempty"`
}

type sinkEntry struct {
	Output string       `json:"output"`
	Schema batch.Schema `json:"schema"`
	// SetAside has the rows in its outbox that have been made dead letters.
	SetAside []sinks.RowID `json:"set_aside,omitempty"`
}

type tableEntry struct {
	Layout      tables.Layout `json:"layout"`
	Aggregators []string      `json:"aggregators"`
	// Window also says whether windows close as the job runs.
	Window string `json:"window"`
	// Derived describes the timers and, for a ranking, the rows. Both are made again when it changes.
	Derived string `json:"derived,omitempty"`
	// Hidden is set for state that has no rows to show.
	Hidden bool `json:"hidden,omitempty"`
	// Input names where the rows come from, leaving out functions and filters,
	// which may change. Streams has the sources among that.
	Input   string   `json:"input"`
	Streams []string `json:"streams"`
	// FedBy has the tables on the way from those.
	FedBy []string `json:"fed_by,omitempty"`
	// LeftOutAfter is the last txid that the table took part in. It is nil while
	// the pipeline has the table.
	LeftOutAfter *uint64 `json:"left_out_after,omitempty"`
	Gaps         []Gap   `json:"gaps,omitempty"`
}

// gapsAt returns the batches that the table has missed, up to a commit.
func (e tableEntry) gapsAt(record protocol.Record) []Gap {
	missed := func(stream string) bool { return record.Streams[stream].LastRead > *e.LeftOutAfter }
	if e.LeftOutAfter == nil || *e.LeftOutAfter == record.Batch.Txid {
		return e.Gaps
	}
	// Windows may have been due to close in any batch, whatever it read.
	if open := e.Layout.Window != nil && *e.LeftOutAfter > 0; !open && !slices.ContainsFunc(e.Streams, missed) {
		return e.Gaps
	}
	return append(slices.Clip(e.Gaps), Gap{From: *e.LeftOutAfter + 1, To: record.Batch.Txid})
}

func decodeCatalog(record protocol.Record) (c catalog, _ error) {
	if record.Batch.Txid == 0 {
		return c, nil
	}
	if err := json.Unmarshal(record.Catalog, &c); err != nil {
		return c, fmt.Errorf("the stored description of the pipeline is unreadable: %w", err)
	}
	return c, nil
}

func (t *Table) entry() tableEntry {
	e := tableEntry{
		Layout: t.layout, Aggregators: t.signature, Window: "none", Hidden: t.hidden, Input: t.input, FedBy: t.node.feeders(),
		Streams: lo.Map(t.node.sources(), func(s *source, _ int) string { return s.name }),
	}
	if t.goesByTime() {
		columns := lo.Map(t.node.sources(), func(s *source, _ int) string { return strings.ToLower(s.node.time.Name) })
		e.Window = lo.Ternary(t.window == ops.Window{}, "timers", t.window.String()) +
			lo.Ternary(t.timed, " with a lateness", " with no lateness") + " on " + strings.Join(columns, ", ")
	}
	if t.layout.Window != nil {
		e.Derived = fmt.Sprintf("closed %v, keep %v", len(t.closed.node.next) > 0, t.layout.Keep)
	}
	if r := t.ranking; r != nil {
		e.Derived += fmt.Sprintf(" %d by %d, descending %v", r.n, r.by, r.order)
	}
	return e
}
