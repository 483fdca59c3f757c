package trident

import (
	"context"
	"errors"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/deadletter"
	"github.com/galestream/gale/trident/internal/keyed"
)

// Verify reads all that is stored, checks it against its checksums, and decodes
// every row, timer, dead letter and undelivered row. It returns an error that names
// each damaged place, up to ten for a table, and separately whatever kept it from finishing.
func (s *Stored) Verify(ctx context.Context) (damage []error, _ error) {
	return s.store.Verify(ctx, state.Checks{Table: s.verifyEntries, Journal: deadletter.VerifyJournal})
}

func (s *Stored) verifyEntries(table string, keys, values *batch.Column) error {
	if entry, ok := s.catalog.Tables[table]; ok {
		return entry.Layout.Verify(keys, values)
	}
	owner, err := keyed.Verify(table, values)
	if _, ok := s.catalog.Tables[owner]; ok {
		return err
	}
	return errors.New("the commit record does not describe the table")
}
