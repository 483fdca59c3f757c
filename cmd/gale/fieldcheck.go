package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident"
)

// sampleRecords is how far into the input a missing field goes unremarked.
const sampleRecords = 1000

// fieldCheck looks for a field that no record has, which is a slip in a flag
// and would otherwise give one null key. It reads only until it has seen every
// field, which is usually the first record.
type fieldCheck struct {
	source coordinator.Source
	fields []string
	config trident.Config
}

// require runs before a bounded job, so that the slip leaves no state behind.
func (c fieldCheck) require(ctx context.Context) error {
	if err := c.source.Check(ctx); err != nil {
		return err
	}
	s := c.survey(ctx, func(s *format.Survey, records int, _ bool) bool { return records >= sampleRecords })
	// A job with state is past this check, and the records that had the field may be gone.
	if s == nil || c.hasState() {
		return nil
	}
	if s = c.survey(ctx, func(*format.Survey, int, bool) bool { return false }); s == nil {
		return nil
	}
	return fmt.Errorf("no record has the field %s; the fields seen are %s", quoted(s.Missing()), quoted(s.Seen()))
}

// warn runs beside a following job.
func (c fieldCheck) warn(ctx context.Context) {
	s := c.survey(ctx, func(s *format.Survey, records int, more bool) bool {
		return records >= sampleRecords || !more && s.Objects() > 0
	})
	if s != nil {
		c.config.Logger.Warn("no record so far has a named field", "missing", s.Missing(), "seen", s.Seen())
	}
}

func (c fieldCheck) hasState() bool {
	if c.config.Temporary {
		return false
	}
	stored, err := trident.Inspect(c.config.Dir)
	if err != nil {
		return !errors.Is(err, trident.ErrNoState) // the job reports any other error
	}
	committed := stored.Stats().Txid > 0
	return stored.Close() != nil || committed
}

// survey returns nil unless it read JSON objects and a field was in none of
// them. Trouble with the input is left for the job to report.
func (c fieldCheck) survey(ctx context.Context, enough func(s *format.Survey, records int, more bool) bool) *format.Survey {
	reader, err := c.source.Open(ctx, coordinator.Share{Temporary: true, Tasks: 1, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil
	}
	defer func() { _ = reader.Close() }() // it has only read
	s := format.NewSurvey(c.fields...)
	for records, more := 0, true; len(s.Missing()) > 0 && !enough(s, records, more); {
		if err := reader.Wait(ctx); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil
		}
		progress, err := reader.Read(ctx, coordinator.Limit{Rows: sampleRecords, Bytes: 1 << 20}, func(r *batch.Records) {
			s.Add(r)
			if records += len(r.Items); r.Release != nil {
				r.Release()
			}
		})
		if err != nil {
			return nil
		}
		more = progress.More
	}
	if len(s.Missing()) == 0 || s.Objects() == 0 {
		return nil
	}
	return s
}

func quoted(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	var text strings.Builder
	for _, name := range names {
		fmt.Fprintf(&text, ", %q", name)
	}
	return text.String()[2:]
}
