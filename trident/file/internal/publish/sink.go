// Package publish delivers rows to a folder as whole files, each exactly once,
// whatever their format.
//
// A file and the marker cannot be renamed in one step, and a finished file proves
// nothing, since a consumer may take it away. So a write has three steps, each
// durable before the next begins:
//
//  1. The rows are staged under a hidden name.
//  2. The marker is replaced by one that names the file. This is the commit.
//  3. The staged file is renamed.
//
// After a crash, a staged file that the marker names has yet to be published, and
// any other was never committed. If the named one is not there, it was published.
package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

// Format is a kind of file.
type Format struct {
	// Extension, in lower case and without its dot, is stored as part of the sink's Output.
	Extension string
	// Check, if set, refuses a schema that the format cannot hold.
	Check func(batch.Schema) error
	// Encode writes one whole file, of at least one row. It may ignore errors from w,
	// which keeps the first for the caller.
	Encode func(ctx context.Context, w io.Writer, c Content) error
	// Micros is set if the format has times in microseconds by default.
	Micros bool
}

// Content is what one file holds.
type Content struct {
	Schema batch.Schema
	Rows   []*batch.Batch
	// Micros asks for times in microseconds, rounded down.
	Micros bool
}

// Sink is a folder of files in one format.
type Sink struct {
	// Pace is the least time between files.
	Pace time.Duration
	// Nanoseconds overrides the format's Micros.
	Nanoseconds bool
	// Dates is set for folders by date.
	Dates *Dates

	dir    string
	format Format
	err    error // from New, which cannot return one
}

// New returns a sink with the options applied.
func New[Option ~func(*Sink)](dir string, format Format, opts []Option) *Sink {
	s := &Sink{Pace: time.Second, format: format}
	s.dir, s.err = filepath.Abs(dir)
	if dir == "" {
		s.err = errors.New("no output folder was named: give a path")
	}
	for _, opt := range opts {
		opt(s)
	}
	if s.Pace < 0 {
		s.err = fmt.Errorf("the time between files is %v: give zero or more", s.Pace)
	}
	return s
}

// Info implements [coordinator.Sink].
func (s *Sink) Info() coordinator.SinkInfo {
	output := fmt.Sprintf("folder %s (%s)", s.dir, s.format.Extension)
	if s.Dates != nil {
		output += " " + s.Dates.String()
	}
	return coordinator.SinkInfo{Output: output, TakesParts: true, Deletes: true, Pace: s.Pace}
}

// SamplePath returns a path such as the folder's files have.
func (s *Sink) SamplePath() string {
	dir := s.dir
	if s.Dates != nil {
		dir = filepath.Join(dir, filepath.Join(s.Dates.folders(period(time.Now().Unix()/s.Dates.seconds()))...))
	}
	return filepath.Join(dir, fileName(coordinator.SinkSpec{}, coordinator.Marker{Txid: 1}, s.format.Extension))
}

// CheckColumns implements [coordinator.ColumnChecker].
func (s *Sink) CheckColumns(spec coordinator.SinkSpec) error {
	_, err := s.bind(spec.Schema)
	return err
}

// bind returns a calendar if there are folders by date.
func (s *Sink) bind(schema batch.Schema) (*calendar, error) {
	if s.format.Check != nil {
		if err := s.format.Check(schema); err != nil {
			return nil, err
		}
	}
	if s.Dates == nil {
		return nil, nil
	}
	return newCalendar(s.Dates, schema)
}

// Open locks the folder, and finishes or undoes a write that was interrupted.
func (s *Sink) Open(ctx context.Context, spec coordinator.SinkSpec) (coordinator.Writer, error) {
	calendar, err := s.bind(spec.Schema)
	if err = errors.Join(s.err, err); err != nil {
		return nil, coordinator.Permanent(err)
	}
	f, err := lockFolder(s.dir)
	if err != nil {
		return nil, err
	}
	w := &writer{folder: f, format: s.format, spec: spec, micros: s.format.Micros && !s.Nanoseconds, calendar: calendar}
	if err := w.recover(ctx); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}
