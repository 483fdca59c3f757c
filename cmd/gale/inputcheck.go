package main

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
)

// checkInput runs before a bounded job, so that a column which the first file's header lacks
// leaves no state behind. The job checks each file's header as it comes to it.
func (f *aggregateFlags) checkInput(ctx context.Context, source coordinator.Source) error {
	err := source.Check(ctx)
	if err != nil || f.format.name == "json" || f.format.columns != nil {
		return err
	}
	fields := lo.Map(f.fields(), func(name string, _ int) format.Field { return format.Field{Name: name, Type: batch.String} })
	reader, err := source.Open(ctx, coordinator.Share{Temporary: true, Tasks: 1, Format: f.format.format(fields), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	err = reader.Wait(ctx)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, reader.Close())
}
