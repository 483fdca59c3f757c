package trident

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/stage"
	"github.com/galestream/gale/internal/suggest"
	"github.com/galestream/gale/state"
)

// ErrNoState is what [Inspect] returns for a folder that no job has run in.
var ErrNoState = state.ErrNoStore

// Stored is the state that a job has left in a folder. It can be read, checked,
// backed up and mended without the program that wrote it, from one goroutine.
type Stored struct {
	store   *state.Store
	last    coordinator.Record
	catalog catalog
}

// Inspect opens a job's folder. It fails while the job is running.
func Inspect(dir string) (*Stored, error) {
	store, err := state.Open(dir, state.Options{MustExist: true})
	if err != nil {
		return nil, err
	}
	s := &Stored{store: store}
	if s.last, err = lastRecord(store); err == nil {
		s.catalog, err = decodeCatalog(s.last)
	}
	if err != nil {
		_ = store.Close() // the first error is the one that matters
		return nil, fmt.Errorf("state in %s: %w", dir, err)
	}
	return s, nil
}

func lastRecord(store *state.Store) (coordinator.Record, error) {
	head := store.Head()
	if head.Batch.Txid == 0 {
		return coordinator.Record{}, nil
	}
	return coordinator.DecodeRecord(head.Record)
}

// Tables returns the names of all stored tables, with those that the pipeline no longer has.
func (s *Stored) Tables() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.catalog.Tables)), func(name string) bool { return s.catalog.Tables[name].Hidden })
}

// Table returns a stored table, which can only be read.
func (s *Stored) Table(name string) (*Table, error) {
	entry, ok := s.catalog.Tables[name]
	switch {
	case s.last.Batch.Txid == 0:
		return nil, fmt.Errorf("no table %q: the job has not committed a batch yet", name)
	case !ok || entry.Hidden:
		return nil, fmt.Errorf("no table %q%s", name, suggest.Hint(name, s.Tables()))
	}
	t := &Table{name: name, layout: entry.Layout}
	t.attach(&pins{store: s.store}, entry.gapsAt(s.last))
	return t, nil
}

// Stats accounts for all that the job has committed.
func (s *Stored) Stats() Stats { return statsOf(s.last) }

// DeadLetters passes every dead letter to f, oldest first.
func (s *Stored) DeadLetters(ctx context.Context, f func(DeadLetter) error) error {
	return readDeadLetters(ctx, &pins{store: s.store}, f)
}

// Close lets go of the folder.
func (s *Stored) Close() error { return s.store.Close() }

// Stats accounts for a job's input, over all its runs. Every record was skipped,
// became a dead letter, or went through the pipeline.
type Stats struct {
	// Txid is the last committed batch.
	Txid uint64
	// Records counts what the sources yielded. Skipped counts those with nothing in
	// them, such as blank lines and tombstones.
	Records, Skipped int64
	// DeadLetters counts the records and rows that were set aside.
	DeadLetters int64
	// DroppedLetters counts those of them that [Stored.DropDeadLetters] has removed since.
	DroppedLetters int64
	// Late counts the rows that came behind the watermark. They are among the dead
	// letters too, unless a pipeline takes them with Stream.Late.
	Late int64
	// Watermark is the smallest of the streams', or zero while there is none.
	// Finished is set once all windows have been closed.
	Watermark time.Time
	Finished  bool
}

func statsOf(r coordinator.Record) Stats {
	s := Stats{
		Txid: r.Batch.Txid, Records: r.Totals.Records, Skipped: r.Totals.Skipped, DeadLetters: r.Totals.DeadLetters,
		DroppedLetters: r.Totals.DroppedLetters, Late: r.Totals.Late, Finished: r.Time.Finished,
	}
	if len(r.Time.Watermarks) > 0 {
		s.Watermark = time.Unix(0, slices.Min(slices.Collect(maps.Values(r.Time.Watermarks)))).UTC()
	}
	return s
}

// DeadLetter is a record or a row that was set aside, and why. It commits with
// its batch, so there is exactly one for each refusal.
type DeadLetter struct {
	Txid uint64
	// Step names the decoder or function that refused it.
	Step  string
	Cause string

	// Stream, Partition and Offset give the record's place. An offset is a Kafka
	// offset or a line number. Key and Value are the record's own bytes.
	Stream, Partition string
	Offset            int64
	Key, Value        []byte

	// Row is set in place of those for a row that has left the task that decoded it. It is a JSON object.
	Row string
}

func readDeadLetters(ctx context.Context, from *pins, f func(DeadLetter) error) error {
	s, err := from.snapshot(ctx)
	if err != nil {
		return err
	}
	defer s.Release()
	return stage.ReadDeadLetters(s.Pin, func(letter stage.DeadLetter) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return f(DeadLetter(letter))
	})
}
