package durability

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// A world is all that lies around one run of everyOperator: its input, its clock and its outputs.
type world struct {
	rounds int
	logs   logs
	// lines is the input file. outputs is a folder, which passes from run to run with the state.
	lines, outputs string
	// bounded makes the sources stop at their ends. outage makes the sinks fail.
	bounded, outage bool
}

// newWorld has the input of so many rounds, and the clock of the last.
func newWorld(t *testing.T, rounds int, outputs string) *world {
	w := &world{rounds: rounds, logs: logsUpTo(rounds), lines: filepath.Join(filepath.Dir(outputs), "lines.txt"), outputs: outputs}
	must(t, os.MkdirAll(outputs, 0o700))
	must(t, os.WriteFile(w.lines, []byte(strings.Join(upTo(rounds, linesIn), "\n")+"\n"), 0o600))
	return w
}

func (w *world) Now() time.Time { return clockIn(w.rounds - 1) }

func (*world) AfterFunc(time.Duration, func()) (stop func() bool) { return func() bool { return true } }

func (w *world) source(log *memlog.Log) coordinator.Source {
	if w.bounded {
		return log.Bounded()
	}
	return log.Follow()
}

// A job is refused if its input or output has another path, so these two give it none.
type (
	pathlessSource struct{ coordinator.Source }
	pathlessSink   struct{ coordinator.Sink }
)

func (s pathlessSource) Info() coordinator.SourceInfo {
	info := s.Source.Info()
	info.Input = "a file"
	return info
}

func (pathlessSink) Info() coordinator.SinkInfo { return coordinator.SinkInfo{Output: "a folder"} }

func (w *world) file() coordinator.Source {
	if w.bounded {
		return pathlessSource{file.Lines(w.lines)}
	}
	return pathlessSource{file.Lines(w.lines, file.Follow())}
}

func (w *world) folder() coordinator.Sink {
	return w.unreliable(pathlessSink{file.Folder(filepath.Join(w.outputs, "folder"))})
}

func (w *world) marked(name string) coordinator.Sink {
	return w.unreliable(ledger{path: filepath.Join(w.outputs, name)})
}

var errOutage = errors.New("the output is down")

func (w *world) unreliable(sink coordinator.Sink) coordinator.Sink {
	if w.outage {
		return &failingSink{Sink: sink}
	}
	return sink
}

// losingAnAnswer takes one write during an outage, and reports that it failed.
func (w *world) losingAnAnswer(name string) coordinator.Sink {
	sink := w.marked(name)
	if failing, ok := sink.(*failingSink); ok {
		failing.takesOne = true
	}
	return sink
}

// function is a sink without a marker. An outage begins in the middle of one of its batches.
func (w *world) function(name string) coordinator.Sink {
	const rowsBeforeOutage = 3
	var calls atomic.Int64
	return trident.Deliver(func(_ context.Context, id string, in idColumn) error {
		if w.outage && calls.Add(1) > rowsBeforeOutage {
			return errOutage
		}
		encoded := jsonOf(map[string]int64{"id": in.ID})
		return ledger{path: filepath.Join(w.outputs, name)}.add(ledgerEntry{ID: id, Rows: []json.RawMessage{[]byte(encoded)}})
	})
}

// A failingSink can be opened once, so that a job starts, and fails every write.
type failingSink struct {
	coordinator.Sink
	takesOne bool
	failed   atomic.Bool
}

type failingWriter struct {
	coordinator.Writer
	sink *failingSink
}

func (s *failingSink) Open(ctx context.Context, spec coordinator.SinkSpec) (coordinator.Writer, error) {
	if s.failed.Load() {
		return nil, errOutage
	}
	writer, err := s.Sink.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	return failingWriter{writer, s}, nil
}

func (w failingWriter) Write(ctx context.Context, d coordinator.Delivery) error {
	w.sink.failed.Store(true)
	if w.sink.takesOne {
		return errors.Join(errOutage, w.Writer.Write(ctx, d))
	}
	return errOutage
}

// A ledger is an output that keeps each write as a line of a file.
type ledger struct{ path string }

type ledgerEntry struct {
	Marker coordinator.Marker `json:"marker,omitzero"`
	// ID is what Deliver gave the entry's one row.
	ID   string            `json:"id,omitempty"`
	Rows []json.RawMessage `json:"rows"`
}

func (l ledger) entries() ([]ledgerEntry, error) {
	text, err := os.ReadFile(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []ledgerEntry
	for line := range bytes.Lines(text) {
		var entry ledgerEntry
		if err := json.Unmarshal(line, &entry); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (l ledger) add(entry ledgerEntry) error {
	f, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(entry), f.Close())
}

func (ledger) Info() coordinator.SinkInfo { return coordinator.SinkInfo{Output: "a ledger"} }

func (l ledger) Open(context.Context, coordinator.SinkSpec) (coordinator.Writer, error) {
	entries, err := l.entries()
	if err != nil {
		return nil, coordinator.Permanent(err)
	}
	w := &ledgerWriter{ledger: l}
	if len(entries) > 0 {
		w.marker = entries[len(entries)-1].Marker
	}
	return w, nil
}

type ledgerWriter struct {
	ledger ledger
	marker coordinator.Marker
}

func (w *ledgerWriter) Marker(context.Context) (coordinator.Marker, error) { return w.marker, nil }

func (w *ledgerWriter) Write(_ context.Context, d coordinator.Delivery) error {
	if d.From != w.marker {
		return coordinator.Permanent(errors.New("the write does not begin at the marker"))
	}
	entry := ledgerEntry{Marker: d.To}
	encoder := format.JSONEncoder()
	for _, rows := range d.Rows {
		for i := range rows.Len() {
			encoded, err := encoder.AppendRow(nil, rows, i)
			if err != nil {
				return coordinator.Permanent(err)
			}
			entry.Rows = append(entry.Rows, encoded)
		}
	}
	w.marker = d.To
	return w.ledger.add(entry)
}

func (*ledgerWriter) Close() error { return nil }
