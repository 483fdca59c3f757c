package trident

import (
	"context"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/job"
)

// ErrNoState is what [Inspect] returns for a folder that no job has run in.
var ErrNoState = state.ErrNoStore

// Stored is the state that a job has left in a folder. It can be read, checked,
// backed up and mended without the program that wrote it, from one goroutine.
type Stored struct{ stored *job.Stored }

// Inspect opens a job's folder. It fails while the job is running.
func Inspect(dir string) (*Stored, error) {
	stored, err := job.Inspect(dir)
	if err != nil {
		return nil, err
	}
	return &Stored{stored}, nil
}

// Close lets go of the folder.
func (s *Stored) Close() error { return s.stored.Close() }

// Tables returns the names of all stored tables, with those that the pipeline no longer has.
func (s *Stored) Tables() []string { return s.stored.Tables() }

// Table returns a stored table, which can only be read.
func (s *Stored) Table(name string) (*Table, error) {
	reader, err := s.stored.Table(name)
	if err != nil {
		return nil, err
	}
	t := new(Table)
	t.reader.Store(reader)
	return t, nil
}

// Stats accounts for all that the job has committed.
func (s *Stored) Stats() Stats { return Stats(s.stored.Stats()) }

// Lacking is as [Job.Lacking].
func (s *Stored) Lacking() []Lacking { return lackingOf(s.stored.Lacking()) }

// Verify reads all that is stored, checks it against its checksums, and decodes
// every row, timer, dead letter and undelivered row. It returns an error that names
// each damaged place, up to ten for a table, and separately whatever kept it from finishing.
func (s *Stored) Verify(ctx context.Context) (damage []error, _ error) { return s.stored.Verify(ctx) }

// Contents describes all that a state folder holds.
type Contents struct {
	Job, Incarnation string
	// RestoredFrom has the commit of each backup that the job descends from, oldest first.
	RestoredFrom []coordinator.Marker
	Streams      []StoredStream
	Tables       []StoredTable
	Sinks        []StoredSink
	// DeadLetterBytes is the size of the dead letters that are stored.
	DeadLetterBytes int64
}

// StoredStream is what is stored of a source.
type StoredStream struct {
	Name, Input string
	// Positions counts the positions that are kept: one for each partition or file.
	Positions int
	// LastRead is the last txid that held records of it.
	LastRead uint64
}

// StoredTable describes a table.
type StoredTable struct {
	Name string
	// Hidden is set for state that has no rows to show, such as that of [Grouped.Distinct].
	Hidden  bool
	Ranking bool
	// InPipeline says whether the pipeline had it when the job last committed.
	InPipeline bool
	Gaps       []Gap
	// Bytes is the size of its keys and values and TimerBytes that of its timers.
	// StoredBytes is about what the two take in pages and deltas.
	Bytes, TimerBytes, StoredBytes int64
}

// StoredSink describes a sink's outbox.
type StoredSink struct {
	Name, Output string
	// Delivered is the last txid whose rows the sink is known to have.
	Delivered uint64
	// Batches and Bytes measure the rows that wait.
	Batches int
	Bytes   int64
}

// Contents lists what is stored, in order of name. It reads the last commit alone,
// so it is quick, and works when a table is damaged.
func (s *Stored) Contents() (Contents, error) {
	stored, err := s.stored.Contents()
	if err != nil {
		return Contents{}, err
	}
	c := Contents{Job: stored.Job, Incarnation: stored.Incarnation, RestoredFrom: stored.RestoredFrom, DeadLetterBytes: stored.DeadLetterBytes}
	for _, stream := range stored.Streams {
		c.Streams = append(c.Streams, StoredStream(stream))
	}
	for _, t := range stored.Tables {
		c.Tables = append(c.Tables, StoredTable{
			Name: t.Name, Hidden: t.Hidden, Ranking: t.Ranking, InPipeline: t.InPipeline, Gaps: gapsOf(t.Gaps),
			Bytes: t.Bytes, TimerBytes: t.TimerBytes, StoredBytes: t.StoredBytes,
		})
	}
	for _, sink := range stored.Sinks {
		c.Sinks = append(c.Sinks, StoredSink(sink))
	}
	return c, nil
}
