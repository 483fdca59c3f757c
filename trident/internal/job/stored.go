package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/suggest"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/catalog"
	"github.com/galestream/gale/trident/internal/deadletter"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator/recall"
	"github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/task"
)

// Stored is the state that a job has left in a folder. Its methods are those of trident.Stored, which documents them.
type Stored struct {
	store     *state.Store
	last      protocol.Record
	catalog   catalog.Catalog
	snapshots snapshots
}

// Inspect opens a job's folder.
func Inspect(dir string) (*Stored, error) {
	store, err := state.Open(dir, state.Options{MustExist: true})
	if err != nil {
		return nil, err
	}
	s := &Stored{store: store}
	s.snapshots.state = storeReader{store}
	s.last, err = lastRecord(store)
	if err == nil {
		s.catalog, err = catalog.Decode(s.last)
	}
	if err != nil {
		_ = store.Close() // the first error is the one that matters
		return nil, fmt.Errorf("state in %s: %w", dir, err)
	}
	return s, nil
}

// Close lets go of the folder.
func (s *Stored) Close() error { return s.store.Close() }

// Tables returns the names of those that have rows to show.
func (s *Stored) Tables() []string {
	return slices.DeleteFunc(catalog.Names(s.catalog.Tables), func(name string) bool { return s.catalog.Tables[name].Hidden })
}

// Table returns a stored table.
func (s *Stored) Table(name string) (*Table, error) {
	if s.last.Batch.Txid == 0 {
		return nil, fmt.Errorf("no table %q: the job has not committed a batch yet", name)
	}
	entry, ok := s.catalog.Tables[name]
	if !ok || entry.Hidden {
		return nil, fmt.Errorf("no table %q%s", name, suggest.Hint(name, s.Tables()))
	}
	t := NewTable(name, entry.Layout)
	t.Ranking = entry.Ranking
	t.attach(&s.snapshots, entry.GapsAt(s.last))
	return t, nil
}

// Stats accounts for all that the job has committed.
func (s *Stored) Stats() Stats { return statsOf(s.last) }

// Lacking is as [Job.Lacking].
func (s *Stored) Lacking() []Lacking { return lackingOf(s.last.Streams) }

// DeadLetters is as [Job.DeadLetters].
func (s *Stored) DeadLetters(ctx context.Context, f func(DeadLetter) error) error {
	return s.snapshots.deadLetters(ctx, f)
}

// Verify reads and decodes all that is stored.
func (s *Stored) Verify(ctx context.Context) (damage []error, _ error) {
	return s.store.Verify(ctx, state.Checks{Table: s.verifyEntries, Journal: deadletter.VerifyJournal})
}

func (s *Stored) verifyEntries(name string, keys, values *batch.Column) error {
	entry, ok := s.catalog.Tables[name]
	if ok && entry.Contents.Operator == catalog.Recall {
		return recall.Verify(entry.Contents.Parts[0].Schema, values)
	}
	if ok {
		return entry.Layout.Verify(keys, values)
	}
	owner, err := keyed.Verify(name, values)
	if _, ok := s.catalog.Tables[owner]; ok {
		return err
	}
	return errors.New("the commit record does not describe the table")
}

// Contents is trident.Contents.
type Contents struct {
	Job, Incarnation string
	RestoredFrom     []coordinator.Marker
	Streams          []StoredStream
	Tables           []StoredTable
	Sinks            []StoredSink
	DeadLetterBytes  int64
}

// StoredStream is trident.StoredStream.
type StoredStream struct {
	Name, Input string
	Positions   int
	LastRead    uint64
}

// StoredTable is trident.StoredTable.
type StoredTable struct {
	Name                           string
	Hidden, Ranking, InPipeline    bool
	Gaps                           []catalog.Gap
	Bytes, TimerBytes, StoredBytes int64
}

// StoredSink is trident.StoredSink.
type StoredSink struct {
	Name, Output string
	Delivered    uint64
	Batches      int
	Bytes        int64
}

// Contents lists what is stored, from the last commit alone.
func (s *Stored) Contents() (Contents, error) {
	pin, err := s.store.Pin()
	if err != nil {
		return Contents{}, err
	}
	defer pin.Release()
	c := Contents{
		Job: s.catalog.Job, Incarnation: s.last.Incarnation, RestoredFrom: slices.Clone(s.last.Branches),
		DeadLetterBytes: pin.Backlog(task.DeadLettersID).Bytes,
	}
	for _, name := range catalog.Names(s.catalog.Streams) {
		stream := s.last.Streams[name]
		c.Streams = append(c.Streams, StoredStream{Name: name, Input: s.catalog.Streams[name].Input, Positions: len(stream.Positions), LastRead: stream.LastRead})
	}
	for _, name := range catalog.Names(s.catalog.Tables) {
		c.Tables = append(c.Tables, s.describeTable(pin, name))
	}
	for _, name := range catalog.Names(s.catalog.Sinks) {
		c.Sinks = append(c.Sinks, s.describeSink(pin, name))
	}
	return c, nil
}

func (s *Stored) describeTable(pin *state.Pin, name string) StoredTable {
	entry := s.catalog.Tables[name]
	t := StoredTable{Name: name, Hidden: entry.Hidden, Ranking: entry.Layout.Ranked, InPipeline: entry.LeftOutAfter == nil, Gaps: entry.GapsAt(s.last)}
	for _, part := range keyed.Tables(name) {
		live, stored := pin.TableSize(part)
		t.StoredBytes += stored
		if part == name+keyed.TimersSuffix {
			t.TimerBytes += live
		} else {
			t.Bytes += live
		}
	}
	return t
}

func (s *Stored) describeSink(pin *state.Pin, name string) StoredSink {
	backlog := pin.Backlog(sink.OutboxJournal(name))
	delivered, _ := pin.Acked(sink.OutboxJournal(name))
	return StoredSink{Name: name, Output: s.catalog.Sinks[name].Output, Delivered: delivered, Batches: backlog.Batches, Bytes: backlog.Bytes}
}
