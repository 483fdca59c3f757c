package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/samber/lo"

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
	format formatFlags
	fields []string
	sum    string // the one among them that is summed, if any
	time   string // the one that has the event time, if any
	config trident.Config
}

// require runs before a bounded job, so that the slip leaves no state behind.
func (c fieldCheck) require(ctx context.Context) error {
	if err := c.source.Check(ctx); err != nil {
		return err
	}
	if c.format.name != "json" {
		return c.requireHeader(ctx)
	}
	s := c.survey(ctx, func(s *format.Survey, records int, _ bool) bool { return records >= sampleRecords })
	if s == nil {
		return ctx.Err()
	}
	// The records that had a field may be gone since an earlier run counted them.
	if c.fields = c.unproven(ctx, s.Missing()); len(c.fields) == 0 {
		return ctx.Err()
	}
	if s = c.survey(ctx, func(*format.Survey, int, bool) bool { return false }); s == nil {
		return ctx.Err()
	}
	return fmt.Errorf("no record has the field %s; the fields seen are %s", quoted(s.Missing()), quoted(s.Seen()))
}

// requireHeader has the first file's header checked. The job checks each file's as it comes to it.
func (c fieldCheck) requireHeader(ctx context.Context) error {
	if c.format.columns != nil {
		return nil
	}
	reader, err := c.open(ctx)
	if err != nil {
		return err
	}
	if err = reader.Wait(ctx); errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, reader.Close())
}

func (c fieldCheck) open(ctx context.Context) (coordinator.Reader, error) {
	fields := lo.Map(c.fields, func(name string, _ int) format.Field { return format.Field{Name: name, Type: batch.String} })
	return c.source.Open(ctx, coordinator.Share{Temporary: true, Tasks: 1, Format: c.format.format(fields), Logger: slog.New(slog.DiscardHandler)})
}

// warn runs beside a following job. One that reads CSV stops by itself.
func (c fieldCheck) warn(ctx context.Context) {
	if c.format.name != "json" {
		return
	}
	s := c.survey(ctx, func(s *format.Survey, records int, more bool) bool {
		return records >= sampleRecords || !more && s.Objects() > 0
	})
	if s != nil {
		c.config.Logger.Warn("no record so far has a named field", "missing", s.Missing(), "seen", s.Seen())
	}
}

// unproven returns those of the fields that no stored key or sum shows a record to
// have had. Trouble with the state is left for the job to report.
func (c fieldCheck) unproven(ctx context.Context, fields []string) []string {
	if c.config.Temporary {
		return fields
	}
	dir := c.config.Dir
	if c.config.Cluster != nil {
		copied, err := checkOutOwn(ctx)
		if err != nil {
			return lo.Ternary(errors.Is(err, trident.ErrNoState), fields, nil)
		}
		defer func() { _ = copied.close() }() // it has only read
		dir = copied.dir
	}
	stored, err := trident.Inspect(dir)
	if err != nil {
		return lo.Ternary(errors.Is(err, trident.ErrNoState), fields, nil)
	}
	defer func() { _ = stored.Close() }() // it has only read
	if stored.Stats().Txid == 0 {
		return fields
	}
	table, err := stored.Table(aggregateName)
	if err != nil {
		return nil
	}
	keys := len(table.Keys())
	_, err = table.Scan(ctx, func(rows *batch.Batch) error {
		if rows.Len() > 0 { // a record without a time makes no row
			fields = lo.Without(fields, c.time)
		}
		for i, column := range rows.Schema() {
			isSum := i >= keys && column.Name == "sum"
			if (i < keys || isSum) && hasValue(rows.Column(i)) {
				fields = lo.Without(fields, lo.Ternary(isSum, c.sum, column.Name))
			}
		}
		return lo.Ternary(len(fields) == 0, errEnough, nil)
	})
	return lo.Ternary(err == nil, fields, nil)
}

func hasValue(c *batch.Column) bool {
	for i := range c.Len() {
		if !c.IsNull(i) {
			return true
		}
	}
	return false
}

// survey returns nil unless it read JSON objects and a field was in none of
// them. Trouble with the input is left for the job to report.
func (c fieldCheck) survey(ctx context.Context, enough func(s *format.Survey, records int, more bool) bool) *format.Survey {
	reader, err := c.open(ctx)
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
