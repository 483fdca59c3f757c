package httpapi

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/galestream/gale/trident/internal/deadletter"
	"github.com/galestream/gale/trident/internal/task"
)

const (
	maxLetters = 1000
	// maxLetterText is where each text of a dead letter is cut.
	maxLetterText = 1000
)

// letters keeps the newest dead letters that were last read, since a batch may have megabytes of them.
type letters struct {
	mu sync.Mutex
	// batches is how many the journal had, and limit how many letters were asked for.
	batches, limit int
	newest         []object
}

func (s *Server) deadLetters(r *http.Request, query url.Values) ([]byte, error) {
	limit, err := count(query, "limit", defaultRows, maxLetters)
	if err != nil {
		return nil, err
	}
	if err := s.job.Available(); err != nil {
		return nil, err
	}
	l := &s.letters
	l.mu.Lock()
	defer l.mu.Unlock()
	snap, err := s.job.Snapshot(r.Context())
	if err != nil {
		return nil, err
	}
	defer snap.Release()
	if batches := snap.Backlog(task.DeadLettersID).Batches; batches != l.batches || limit > l.limit {
		newest := []object{}
		err := deadletter.Newest(snap.Pin, limit, func(d task.DeadLetter) error {
			newest = append(newest, object{
				"txid": d.Txid, "stream": d.Stream, "partition": cut(d.Partition), "offset": d.Offset,
				"step": cut(d.Step), "cause": cut(d.Cause), "record": cut(d.Value), "row": cut(d.Row),
			})
			return nil
		})
		if err != nil {
			return nil, err
		}
		l.batches = batches
		l.limit = limit
		l.newest = newest
	}
	stored := snap.Record.Totals.DeadLetters - snap.Record.Totals.DroppedLetters
	return json.Marshal(object{"txid": snap.Txid(), "total": stored, "letters": l.newest[:min(limit, len(l.newest))]})
}

// cut returns the start of a text, as a copy that keeps no batch alive.
func cut[T string | []byte](text T) string {
	if len(text) <= maxLetterText {
		return strings.Clone(string(text))
	}
	return strings.ToValidUTF8(string(text[:maxLetterText]), "\uFFFD") + "…"
}
