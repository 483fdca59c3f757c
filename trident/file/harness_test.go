package file_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/file"
)

func TestMain(m *testing.M) {
	if root := os.Getenv(childEnv); root != "" {
		copyAsChild(root)
	}
	goleak.VerifyTestMain(m)
}

// These pass on a fake clock.
const (
	quiet      = 4 * time.Second  // longer than a copy is held back
	writerDone = 11 * time.Second // longer than a rotated file's last line waits for its end
)

var roomy = coordinator.Limit{Rows: 1 << 20, Bytes: 1 << 30}

type line struct {
	partition string
	number    int64
	text      string
	refused   error
}

// job plays the engine's part: it commits lines together with positions, or drops both.
type job struct {
	anyOrder bool
	t        testing.TB
	dir      string
	pattern  string
	follow   bool
	limit    coordinator.Limit
	skipLost bool
	format   batch.Format
	log      strings.Builder

	reader coordinator.Reader
	// reopen, if set, gives the next reader, as after a failed batch.
	reopen    func(context.Context, coordinator.Share) (coordinator.Reader, error)
	positions coordinator.Positions
	lines     []line
}

func newJob(t testing.TB, pattern string, follow bool) *job {
	t.Helper()
	j := &job{t: t, dir: t.TempDir(), pattern: pattern, follow: follow, limit: roomy, positions: coordinator.Positions{}}
	t.Cleanup(j.stop)
	return j
}

// scenario runs f as a subtest on a fake clock.
func scenario(t *testing.T, name, pattern string, follow bool, f func(*job)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { f(newJob(t, pattern, follow)) })
	})
}

func (j *job) must(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func (j *job) source() coordinator.Source {
	var options []file.Option
	if j.follow {
		options = append(options, file.Follow())
	}
	if j.skipLost {
		options = append(options, file.SkipLost())
	}
	return file.Lines(j.path(j.pattern), options...)
}

func (j *job) open() (err error) {
	if j.reader == nil {
		open := j.source().Open
		if j.reopen != nil {
			open, j.reopen = j.reopen, nil
		}
		j.reader, err = open(j.t.Context(), coordinator.Share{
			Tasks: 1, From: maps.Clone(j.positions), Format: j.format, AnyOrder: j.anyOrder, Logger: slog.New(slog.NewTextHandler(&j.log, nil)),
		})
	}
	return err
}

func (j *job) stop() {
	if j.reader != nil {
		j.must(j.reader.Close())
		j.reader = nil
	}
}

// retry is stop for a job that stays up.
func (j *job) retry() {
	j.reopen = j.reader.(interface {
		Reopen(context.Context, coordinator.Share) (coordinator.Reader, error)
	}).Reopen
	j.stop()
}

// read waits and reads once. It returns io.EOF if nothing came in time.
func (j *job) read(patience time.Duration) ([]line, coordinator.Progress, error) {
	if err := j.open(); err != nil {
		return nil, coordinator.Progress{}, err
	}
	ctx, cancel := context.WithTimeout(j.t.Context(), patience)
	defer cancel()
	if err := j.reader.Wait(ctx); errors.Is(err, context.DeadlineExceeded) {
		return nil, coordinator.Progress{}, io.EOF
	} else if err != nil {
		return nil, coordinator.Progress{}, err
	}
	// Chunks are copied only after the Read, so that memory reused too early shows.
	var chunks []*batch.Records
	progress, err := j.reader.Read(j.t.Context(), j.limit, func(r *batch.Records) { chunks = append(chunks, r) })
	lines := unpack(chunks)
	size := 0
	for _, l := range lines[:max(0, len(lines)-1)] {
		size += len(l.text)
	}
	if len(lines) > j.limit.Rows || size > j.limit.Bytes {
		j.t.Fatalf("%d lines and over %d bytes pass the limit %+v", len(lines), size, j.limit)
	}
	if err == nil && len(progress.Moved) == 0 {
		j.t.Fatalf("Wait returned, and Read moved no position; it gave %d lines", len(lines))
	}
	return lines, progress, err
}

func unpack(chunks []*batch.Records) (lines []line) {
	for _, r := range chunks {
		first := len(lines)
		for i, item := range r.Items {
			lines = append(lines, line{partition: r.Partition, number: item.Offset, text: string(r.Value(i))})
		}
		for _, refusal := range r.Refused {
			lines[first+refusal.Index].refused = refusal.Cause
		}
		if r.Release != nil {
			r.Release()
		}
	}
	return lines
}

// step reads once and commits.
func (j *job) step(patience time.Duration) error {
	lines, progress, err := j.read(patience)
	if err != nil {
		return err
	}
	j.lines = append(j.lines, lines...)
	maps.Copy(j.positions, progress.Moved)
	maps.DeleteFunc(j.positions, func(_ string, v []byte) bool { return v == nil })
	return nil
}

// drain commits until nothing more comes. A bounded run ends there.
func (j *job) drain(patience time.Duration) error {
	for {
		err := j.step(patience)
		if err != nil && (!j.follow || !errors.Is(err, io.EOF)) {
			j.stop()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// take commits exactly n more lines.
func (j *job) take(n int) {
	j.t.Helper()
	defer func(limit coordinator.Limit) { j.limit = limit }(j.limit)
	for want := len(j.lines) + n; len(j.lines) < want; {
		j.limit.Rows = want - len(j.lines)
		j.must(j.step(quiet))
	}
}

// crash throws away one Read.
func (j *job) crash() {
	j.t.Helper()
	_, _, err := j.read(quiet)
	j.must(err)
	j.stop()
}

// glance lets a follower look at a half-done change, for less time than it would wait for the rest.
func (j *job) glance() {
	j.t.Helper()
	if j.reader != nil {
		j.must(j.drain(200 * time.Millisecond))
	}
}

func (j *job) texts() []string {
	texts := []string{}
	for _, l := range j.lines {
		texts = append(texts, l.text)
	}
	return texts
}

// expect drains, and compares all lines committed so far, in any order, with the words of want.
func (j *job) expect(want ...string) {
	j.t.Helper()
	j.must(j.drain(quiet))
	j.compare(want...)
}

func (j *job) compare(want ...string) {
	j.t.Helper()
	words, got := append([]string{}, strings.Fields(strings.Join(want, " "))...), j.texts()
	slices.Sort(words)
	slices.Sort(got)
	if !slices.Equal(words, got) {
		j.t.Fatalf("lines (-want +got):\n%s", cmp.Diff(words, got))
	}
}

// expectRefusal drains, and wants a permanent error that a new reader repeats.
func (j *job) expectRefusal(parts ...string) {
	j.t.Helper()
	wantRefusal(j.t, j.drain(quiet), parts...)
	wantRefusal(j.t, j.drain(quiet), parts[0])
}

func wantRefusal(t testing.TB, err error, parts ...string) {
	t.Helper()
	if !coordinator.IsPermanent(err) {
		t.Fatalf("got %v, want a permanent error with %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("%q lacks %q", err, part)
		}
	}
}

func (j *job) path(name string) string { return filepath.Join(j.dir, name) }

func (j *job) write(name, text string) {
	j.must(os.MkdirAll(filepath.Dir(j.path(name)), 0o700))
	j.must(os.WriteFile(j.path(name), []byte(text), 0o600))
}

func (j *job) add(name, text string) {
	f, err := os.OpenFile(j.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	j.must(err)
	_, err = f.WriteString(text)
	j.must(errors.Join(err, f.Close()))
}

func (j *job) content(name string) string {
	b, err := os.ReadFile(j.path(name))
	j.must(err)
	return string(b)
}

func (j *job) move(from, to string) {
	j.must(os.MkdirAll(filepath.Dir(j.path(to)), 0o700))
	j.must(os.Rename(j.path(from), j.path(to)))
}

func (j *job) remove(name string) { j.must(os.Remove(j.path(name))) }

// replace puts a new file in the place of the old, as most editors do.
func (j *job) replace(name, text string) {
	j.write(".new", text)
	j.move(".new", name)
}

// age moves a file's modification time forward or back.
func (j *job) age(name string, hours int) {
	info, err := os.Stat(j.path(name))
	j.must(err)
	j.must(os.Chtimes(j.path(name), time.Time{}, info.ModTime().Add(time.Duration(hours)*time.Hour)))
}

// numbered returns the lines prefix<from> to prefix<to>.
func numbered(prefix string, from, to int) string {
	var b strings.Builder
	for i := from; i <= to; i++ {
		fmt.Fprintf(&b, "%s%d\n", prefix, i)
	}
	return b.String()
}

// zipped uses the standard library, which shares no code with the reader's decoder.
func zipped(text string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	if _, err := io.WriteString(z, text); err != nil || z.Close() != nil {
		panic("cannot write to memory")
	}
	return b.String()
}

// wide returns UTF-16 with no byte-order mark but what text has.
func wide(text string, bigEndian bool) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			b = append(b, byte(unit>>8), byte(unit))
		} else {
			b = append(b, byte(unit), byte(unit>>8))
		}
	}
	return string(b)
}
