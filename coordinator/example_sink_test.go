package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"sync"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// A wordStore stands for a database, and its lock for a transaction. A store that several
// jobs or sinks share would keep a marker for each SinkSpec.Job and SinkSpec.Name.
type wordStore struct {
	mu     sync.Mutex
	words  []string
	marker coordinator.Marker
	writes int
}

func (s *wordStore) Info() coordinator.SinkInfo {
	return coordinator.SinkInfo{Output: "a list of words", TakesParts: true}
}

func (s *wordStore) Open(_ context.Context, spec coordinator.SinkSpec) (coordinator.Writer, error) {
	rows, err := batch.NewReader[struct{ Word string }](spec.Schema)
	if err != nil {
		return nil, coordinator.Permanent(err)
	}
	return &wordWriter{s, rows}, nil
}

type wordWriter struct {
	store *wordStore
	rows  *batch.Reader[struct{ Word string }]
}

func (w *wordWriter) Marker(context.Context) (coordinator.Marker, error) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	return w.store.marker, nil
}

func (w *wordWriter) Write(_ context.Context, d coordinator.Delivery) error {
	var words []string
	for _, rows := range d.Rows {
		for i := range rows.Len() {
			var row struct{ Word string }
			if err := w.rows.Read(rows, i, &row); err != nil {
				return &coordinator.RefusedRow{Index: len(words), Cause: err}
			}
			words = append(words, row.Word)
		}
	}

	// The rows and the marker are stored together, and only over the marker that the job expects.
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.marker != d.From {
		return fmt.Errorf("the marker is %v, not %v: another writer has been here", s.marker, d.From)
	}
	s.words, s.marker = append(s.words, words...), d.To

	s.writes++
	if s.writes == 1 {
		return errors.New("the connection broke") // for the example's sake
	}
	return nil
}

func (w *wordWriter) Close() error { return nil }

// A sink stores a marker with its rows. The first write here takes effect but its answer
// is lost. The job opens another writer, learns from the marker that the rows have
// arrived, and does not send them again.
func ExampleSink() {
	store := new(wordStore)
	t := trident.New("words")
	t.Stream("lines", lineSource{[]string{"to be or not"}}, format.Text("line")).
		Each(ops.Split("line", "word")).To("store", store)

	job, err := t.Run(context.Background(), trident.Config{Temporary: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	if err := job.Close(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.words, "up to txid", store.marker.Txid)
	// Output: [to be or not] up to txid 1
}
