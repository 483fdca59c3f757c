package trident

import (
	"cmp"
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

func (w *web) deadLetters(r *http.Request, query url.Values) ([]byte, error) {
	limit, err := count(query, "limit", defaultRows, maxLetters)
	if err = cmp.Or(err, w.checkRun()); err != nil {
		return nil, err
	}
	l := &w.letters
	l.mu.Lock()
	defer l.mu.Unlock()
	s, err := w.job.pins.snapshot(r.Context())
	if err != nil {
		return nil, err
	}
	defer s.Release()
	if batches := s.Backlog(task.DeadLettersID).Batches; batches != l.batches || limit > l.limit {
		newest := []object{}
		err := deadletter.Newest(s.Pin, limit, func(d task.DeadLetter) error {
			newest = append(newest, object{
				"txid": d.Txid, "stream": d.Stream, "partition": cut(d.Partition), "offset": d.Offset,
				"step": cut(d.Step), "cause": cut(d.Cause), "record": cut(d.Value), "row": cut(d.Row),
			})
			return nil
		})
		if err != nil {
			return nil, err
		}
		l.batches, l.limit, l.newest = batches, limit, newest
	}
	return json.Marshal(object{"txid": s.txid(), "total": s.record.Totals.DeadLetters - s.record.Totals.DroppedLetters, "letters": l.newest[:min(limit, len(l.newest))]})
}

// cut returns the start of a text, as a copy that keeps no batch alive.
func cut[T string | []byte](text T) string {
	if len(text) <= maxLetterText {
		return strings.Clone(string(text))
	}
	return strings.ToValidUTF8(string(text[:maxLetterText]), "\uFFFD") + "…"
}
