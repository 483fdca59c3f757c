package catalog

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/storedformat"
	"github.com/galestream/gale/internal/zone"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/table"
)

// ErrMismatch is the class of errors that refuse a pipeline because another one made the stored state.
var ErrMismatch = errors.New("the stored state does not match the pipeline")

// An ErrMismatch is also of these classes, if it has such a difference.
var (
	ErrMissedInput     = errors.New("a table has missed input")
	ErrContentsChanged = errors.New("the contents of a table have changed")
)

type mismatch struct {
	message string
	classes []error
}

func (m *mismatch) Error() string { return m.message }

func (m *mismatch) Unwrap() []error { return m.classes }

// instanceLength gives 40 bits, and a name that can still be read out.
const instanceLength = 8

// Pipeline is what a program declares, in the order of its building. So a ranking follows its table.
type Pipeline struct {
	Job     string
	Streams []DeclaredStream
	Tables  []DeclaredTable
	Sinks   []DeclaredSink
}

// DeclaredStream is a pipeline's source.
type DeclaredStream struct {
	Name, Input   string
	HasTombstones bool
	Timing        *protocol.Timing
	// Continuer is set if the source may go on from an input other than its own.
	Continuer coordinator.Continuer
}

func (s DeclaredStream) continues(input string) bool {
	return s.Input == input || s.Continuer != nil && s.Continuer.Continues(input)
}

// DeclaredTable is a pipeline's table, without the history that [Reconcile] adds to it.
type DeclaredTable struct {
	Table
	// Site is the user's file and line.
	Name, Site string
	AllowGaps  bool
}

// DeclaredSink is a pipeline's sink.
type DeclaredSink struct {
	Sink
	Name string
	// Streams has the sources of its rows.
	Streams []string
}

// Start is what a run begins from.
type Start struct {
	Last protocol.Record
	// ClusterName is the job's name on its cluster, and empty in a single process.
	ClusterName string
	// Outboxes has, by sink, what waits to be delivered.
	Outboxes map[string]state.Backlog
	// Zones has, by table, the rules that take the place of the pipeline's: on a cluster, the leader's.
	Zones map[string]*zone.Rules
}

// Reconciled is the catalog for a run, and the work that the change of pipeline leaves to its first batch.
type Reconciled struct {
	Catalog
	// Stale has the tables whose timers, and the rankings whose rows, must be made again.
	Stale map[string]bool
	// Due is set if there is work even without input: a table is stale or is back, or a stream's timing has changed.
	Due bool
}

// Reconcile returns the catalog for running a pipeline after a commit, or all the differences that forbid it.
func Reconcile(p Pipeline, start Start) (Reconciled, error) {
	stored, err := Decode(start.Last)
	if err != nil {
		return Reconciled{}, err
	}
	r := &reconciler{Start: start, txid: start.Last.Batch.Txid, stored: stored}
	r.next = Reconciled{Catalog: stored.Clone(), Stale: map[string]bool{}}
	r.job(p.Job)
	r.streams(p.Streams)
	r.tables(p.Tables)
	r.sinks(p.Sinks)
	if len(r.differences) == 0 {
		return r.next, nil
	}
	advice := "use a new state folder"
	if start.ClusterName != "" {
		advice = "give the topology a new name"
	}
	message := fmt.Sprintf("%v:\n  %s\nrun the pipeline that made it, or %s", ErrMismatch, strings.Join(r.differences, "\n  "), advice)
	return Reconciled{}, &mismatch{message: message, classes: append(r.classes, ErrMismatch)}
}

type reconciler struct {
	Start
	// txid is that of the last commit.
	txid        uint64
	stored      Catalog
	next        Reconciled
	differences []string
	classes     []error
}

func (r *reconciler) refuse(format string, args ...any) {
	r.differences = append(r.differences, fmt.Sprintf(format, args...))
}

func (r *reconciler) differs(what string, was, now any) {
	r.refuse("%s: stored %v, now %v", what, was, now)
}

func (r *reconciler) job(name string) {
	r.next.Job = name
	switch {
	case r.txid > 0:
		if r.stored.Job != name {
			r.differs("the job's name", r.stored.Job, name)
		}
	case r.ClusterName == "":
		r.next.Instance = strings.ToLower(rand.Text()[:instanceLength])
	case r.ClusterName != name:
		r.next.Scope = r.ClusterName
	}
}

func (r *reconciler) streams(declared []DeclaredStream) {
	for name, was := range r.stored.Streams {
		r.next.Streams[name] = Stream{Input: was.Input, Began: was.Began}
	}
	for _, s := range declared {
		now := Stream{Input: s.Input, Began: storedformat.Version, Timing: s.Timing}
		was, known := r.stored.Streams[s.Name]
		if known {
			now.Began = was.Began
		}
		if known && !s.continues(was.Input) {
			r.differs("the input of stream "+s.Name, was.Input, now.Input)
		}
		if s.HasTombstones {
			now.Unwatched = new(lo.FromPtrOr(was.Unwatched, r.Last.Time.Clock))
		}
		r.next.Streams[s.Name] = now
	}
	for name, now := range r.next.Streams {
		if r.txid > 0 && lo.FromPtr(now.Timing) != lo.FromPtr(r.stored.Streams[name].Timing) {
			r.next.Due = true
		}
	}
}

func (r *reconciler) tables(declared []DeclaredTable) {
	// Every table counts as left out until the pipeline declares it.
	for name, table := range r.stored.Tables {
		if table.LeftOutAfter == nil {
			table.LeftOutAfter = new(r.txid)
			r.next.Tables[name] = table
		}
	}
	for _, table := range declared {
		r.table(table)
	}
}

func (r *reconciler) table(declared DeclaredTable) {
	name, now := declared.Name, declared.Table
	was, known := r.next.Tables[name]
	if known {
		r.compare(name, was, now)
	} else {
		// A new table is one that has been left out from the beginning.
		was = now
		was.LeftOutAfter = new(uint64)
	}
	missedCommits := *was.LeftOutAfter < r.txid

	now.Contents.Slots = slices.Clone(now.Contents.Slots)
	for i := range now.Contents.Slots {
		now.Contents.Slots[i].Since = r.txid + 1
		if known && i < len(was.Contents.Slots) {
			now.Contents.Slots[i].Since = was.Contents.Slots[i].Since
		}
	}

	if now.Ranking.Of != "" {
		of := r.next.Tables[now.Ranking.Of]
		if now.FollowsChanges {
			r.gaps(declared, was, known)
		}
		now.Gaps = of.Gaps
		now.Layout.Dropped = of.Layout.Dropped
		now.Layout.Zone = of.Layout.Zone
	} else {
		now.Gaps = r.gaps(declared, was, known)
		now.Layout.Dropped = new(table.Floor)
		if known {
			now.Layout.Dropped.Set(was.Layout.Horizon(r.Last.Time))
		}
		if now.Layout.Zone != nil {
			now.Layout.Zone = r.zone(name, was, now)
			now.MaxAhead = max(now.MaxAhead, was.MaxAhead)
		}
	}

	changed := was.EmitsClosed != now.EmitsClosed || was.Layout.Keep != now.Layout.Keep || was.Ranking != now.Ranking
	if changed || now.Ranking.Of != "" && !now.FollowsChanges && missedCommits {
		r.next.Stale[name] = true
	}
	// A table that is back may have timers that came due meanwhile.
	if r.next.Stale[name] || known && missedCommits {
		r.next.Due = true
	}
	r.next.Tables[name] = now
}

// compare refuses what would misread a table's stored entries, or mix them with rows of another meaning.
func (r *reconciler) compare(name string, was, now Table) {
	compared := now
	if was.Migrated {
		compared = reparsed(now)
	}
	if !slices.Equal(was.Layout.Keys, now.Layout.Keys) {
		r.differs("the key of table "+name, was.Layout.Keys, now.Layout.Keys)
	}
	if !compared.Contents.reads(was.Contents) {
		wasText, nowText := was.Contents.String(), now.Contents.String()
		if wasText == nowText {
			wasText += was.Contents.stateTypes()
			nowText += now.Contents.stateTypes()
		}
		r.differs("the contents of table "+name, wasText, nowText)
		r.classes = append(r.classes, ErrContentsChanged)
	}
	if !compared.EventTime.equal(was.EventTime) {
		r.differs("the window of table "+name, was.EventTime, now.EventTime)
	}
	if was.Layout.NeverLate && now.Layout.Keep == 0 && !was.Layout.Ranked && was.Layout.Horizon(r.Last.Time) != protocol.NoTime {
		r.refuse("table %s has had a Keep, and without one an old row would begin a dropped window again; give it a longer Keep instead", name)
	}
	if !compared.Input.equal(was.Input) {
		r.differs("the input of table "+name, was.Input, now.Input)
	} else if !slices.Equal(was.Reads, now.Reads) {
		r.refuse("table %s takes other columns of its change stream than it did, and could not remove the rows that it has", name)
	}
}

// gaps returns those that a table goes on with, and refuses a new one that the user has not allowed.
func (r *reconciler) gaps(declared DeclaredTable, was Table, known bool) []Gap {
	gaps := was.GapsAt(r.Last)
	if declared.FollowsChanges && len(gaps) > 0 {
		r.refuse("%s (%s) has missed the changes of %v, and cannot go on without them; add it before the job's first run", declared.Name, declared.Site, gaps[0])
		return nil
	}
	if declared.Hidden {
		// A new one begins to remember when it is added, as a filter begins to filter.
		if known && len(gaps) > 0 {
			r.refuse("%s (%s) was left out for %v, so what it remembers is incomplete; give it a new name to begin afresh",
				declared.Name, declared.Site, gaps[0])
		}
		return nil
	}
	if len(gaps) > len(was.Gaps) && !declared.AllowGaps {
		r.refuse("table %s (%s) has missed the input of %v, which is not read again; call AllowGaps on it to go on with a partial table",
			declared.Name, declared.Site, gaps[len(gaps)-1])
		r.classes = append(r.classes, ErrMissedInput)
	}
	return gaps
}

func (r *reconciler) sinks(declared []DeclaredSink) {
	for name, was := range r.stored.Sinks {
		if was.Changes != nil && was.LeftOutAfter == nil {
			was.LeftOutAfter = new(r.txid)
			r.next.Sinks[name] = was
		}
	}
	for _, s := range declared {
		r.sink(s)
	}
}

// checkChanges refuses a sink whose output would lack rows that stand, or keep rows that are gone.
func (r *reconciler) checkChanges(declared DeclaredSink, was Sink) {
	history := Table{Streams: declared.Streams, LeftOutAfter: new(lo.FromPtr(was.LeftOutAfter))}
	if gaps := history.GapsAt(r.Last); len(gaps) > 0 {
		r.refuse("sink %s has missed the changes of %v, and cannot go on without them; add it before the job's first run", declared.Name, gaps[0])
	} else if was.Changes != nil && !declared.Changes.equal(was.Changes) {
		r.differs("the input of sink "+declared.Name, was.Changes, declared.Changes)
	}
}

func (r *reconciler) sink(declared DeclaredSink) {
	name, now := declared.Name, declared.Sink
	was, known := r.next.Sinks[name]
	if now.Changes != nil {
		r.checkChanges(declared, was)
	}
	outbox := r.Outboxes[name]
	if known && was.Output != now.Output {
		r.differs("the output of sink "+name+" (for another output, use another name)", was.Output, now.Output)
	}
	waiting := sink.Widened(was.Schema, now.Schema)
	if known && outbox.Batches > 0 && !slices.Equal(waiting, now.Schema) {
		r.differs("the columns of the rows that wait for sink "+name, waiting, now.Schema)
	}
	now.SetAside = lo.Filter(was.SetAside, func(id sink.RowID, _ int) bool { return id.Txid > outbox.Trimmed })
	r.next.Sinks[name] = now
}
