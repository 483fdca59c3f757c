package trident

import (
	"context"
	"errors"
	"strings"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/stage"
	"github.com/galestream/gale/state"
)

// Verify reads all that is stored, checks it against its checksums, and decodes
// every row, timer, dead letter and undelivered row. It returns an error that names
// each damaged place, up to ten for a table, and separately whatever kept it from finishing.
func (s *Stored) Verify(ctx context.Context) (damage []error, _ error) {
	return s.store.Verify(ctx, state.Checks{Table: s.verifyEntries, Journal: stage.VerifyJournal})
}

func (s *Stored) verifyEntries(table string, keys, values *batch.Column) error {
	if entry, ok := s.catalog.Tables[table]; ok {
		return entry.Layout.Verify(keys, values)
	}
	if _, ok := s.catalog.Tables[strings.TrimSuffix(table, stage.TimersSuffix)]; ok {
		return stage.VerifyTimers(values)
	}
	return errors.New("the commit record does not describe the table")
}
