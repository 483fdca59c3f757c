package main

import (
	"context"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

// A sink passes a stream's committed rows to a function. It is its own writer, and no write fails.
type sink struct {
	consume func(*batch.Batch)
	marker  coordinator.Marker
}

func (s *sink) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: "the benchmark's check", TakesParts: true}
}

func (s *sink) Open(context.Context, coordinator.SinkSpec) (coordinator.Writer, error) { return s, nil }

func (s *sink) Marker(context.Context) (coordinator.Marker, error) { return s.marker, nil }

func (s *sink) Write(_ context.Context, d coordinator.Delivery) error {
	for _, rows := range d.Rows {
		s.consume(rows)
	}
	s.marker = d.To
	return nil
}

func (s *sink) Close() error { return nil }
