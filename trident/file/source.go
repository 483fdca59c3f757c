package file

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galestream/gale/coordinator"
)

// Option changes how [Lines] reads.
type Option func(*source)

// Follow keeps reading as files grow and as new ones match the pattern.
// A last line with no line end then waits for one.
func Follow() Option { return func(s *source) { s.follow = true } }

// SkipLost lets the job go on, with a warning in the log, where it would stop with
// [ErrLost]. It gives up on lines that are gone, and reads a file that was replaced
// or cut short as a new one, so any counted lines that it repeats count again.
func SkipLost() Option { return func(s *source) { s.skipLost = true } }

// Lines returns a source of the lines in the files that pattern names. The
// pattern is a path, or a glob in the syntax of [filepath.Match]. A relative one
// starts from the working directory at the time of this call.
//
// A record is a line, unless the stream's format frames its own, as CSV does.
//
// Without [Follow], a run stops at the end that each file had when it started. If its state is
// kept, it leaves an unfinished last record to the next run while the file is still being written.
func Lines(pattern string, opts ...Option) coordinator.Source {
	s := &source{}
	s.pattern, s.err = filepath.Abs(pattern)
	if pattern == "" {
		s.err = errors.New("no file was named: give a path or a glob")
	}
	for _, opt := range opts {
		opt(s)
	}
	return s
}

type source struct {
	pattern  string
	follow   bool
	skipLost bool
	err      error // from Lines, which cannot return one
}

func (s *source) Info() coordinator.SourceInfo {
	return coordinator.SourceInfo{Input: "file " + s.pattern, Bounded: !s.follow, MaxReaders: 1, LagUnit: "bytes"}
}

// Reads reports whether a file at this absolute path would be read.
func (s *source) Reads(path string) bool {
	p, err := s.parse()
	if err != nil || !p.glob {
		return false
	}
	below, err := filepath.Rel(p.root, path)
	if err != nil || !filepath.IsLocal(below) {
		return false
	}
	return slices.EqualFunc(p.parts, strings.Split(below, string(filepath.Separator)), globMatches)
}

func (s *source) Check(ctx context.Context) error {
	p, err := s.parse()
	if err != nil {
		return err
	}
	l, err := p.list(nil)
	if err != nil {
		return err
	}
	if len(l.inside) == 0 && (!s.follow || !p.glob) {
		return p.nothingFound()
	}
	for _, n := range l.inside {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.checkFile(n); err != nil && !errors.Is(err, errChanged) {
			return err
		}
	}
	return nil
}

func (s *source) checkFile(n *node) error {
	v, err := n.open()
	if err != nil {
		return err
	}
	defer v.close()
	if v.unfinished && !s.follow {
		return cutOff(n.path)
	}
	return nil
}

func (s *source) Open(ctx context.Context, share coordinator.Share) (coordinator.Reader, error) {
	return s.open(ctx, share, nil)
}

// open takes the entries of the reader before, if this one is for a retry.
func (s *source) open(ctx context.Context, share coordinator.Share, earlier []*entry) (coordinator.Reader, error) {
	if share.Task > 0 {
		return nil, coordinator.Permanent(fmt.Errorf("%s is read by one task, not by %d", s.pattern, share.Tasks))
	}
	p, err := s.parse()
	if err != nil {
		return nil, err
	}
	r, err := newReader(p, s, share)
	if err != nil {
		return nil, err
	}
	r.recall(earlier)
	if err := r.start(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (s *source) parse() (pattern, error) {
	if s.err != nil {
		return pattern{}, coordinator.Permanent(s.err)
	}
	return parsePattern(s.pattern)
}
