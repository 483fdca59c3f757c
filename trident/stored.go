package trident

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/internal/suggest"
	"github.com/galestream/gale/state"
)

// ErrNoState is what [Inspect] returns for a folder that no job has run in.
var ErrNoState = state.ErrNoStore

// Stored is the state that a job has left in a folder. It can be read, checked,
// backed up and mended without the program that wrote it, from one goroutine.
type Stored struct {
	store   *state.Store
	last    protocol.Record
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

// Tables returns the names of all stored tables, with those that the pipeline no longer has.
func (s *Stored) Tables() []string {
	return slices.DeleteFunc(sortedNames(s.catalog.Tables), func(name string) bool { return s.catalog.Tables[name].Hidden })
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

func mustHave[V any](kind, name string, stored map[string]V) error {
	if _, ok := stored[name]; !ok {
		return fmt.Errorf("no %s %q%s", kind, name, suggest.Hint(name, sortedNames(stored)))
	}
	return nil
}

// amend makes a changed copy of the last record the next batch, which write commits.
func (s *Stored) amend(record protocol.Record, next catalog, write func(protocol.Record) error) error {
	epoch, err := s.store.RaiseEpoch()
	if err != nil {
		return err
	}
	record.Batch = protocol.BatchID{Txid: s.last.Batch.Txid + 1, Attempt: protocol.Attempt{Epoch: epoch}}
	record.Catalog = lo.Must(json.Marshal(next))
	if err := write(record); err != nil {
		return err
	}
	s.last, s.catalog = record, next
	return nil
}
