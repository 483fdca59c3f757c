package trident

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/stage"
)

const (
	historySamples = 600
	maxLetters     = 1000
	// maxLetterText is where each text of a dead letter is cut.
	maxLetterText = 1000
)

type object = map[string]any

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func knownLag(lag int64) *int64 { return lo.Ternary(lag >= 0, &lag, nil) }

func (w *web) status(*http.Request, url.Values) ([]byte, error) {
	s := w.job.Status()
	return json.Marshal(object{
		"name": w.job.topology.name, "state": s.State, "error": errorText(s.Err), "txid": s.Txid,
		"records": s.Records, "skipped": s.Skipped, "dead_letters": s.DeadLetters, "late": s.Late, "retries": s.Retries,
		"watermark": lo.EmptyableToPtr(s.Watermark), "state_bytes": s.size(),
		"commit_seconds": s.CommitTime.Seconds(), "latency_seconds": s.Latency.Seconds(),
		"streams": lo.Map(s.Streams, func(s StreamStatus, _ int) object {
			return object{"name": s.Name, "input": s.Input, "lag": knownLag(s.Lag), "lag_unit": s.LagUnit}
		}),
		"sinks": lo.Map(s.Sinks, func(s SinkStatus, _ int) object {
			return object{"name": s.Name, "output": s.Output, "batches": s.Batches, "bytes": s.Bytes, "error": errorText(s.Err)}
		}),
		"restore": lo.Ternary(s.State == Restoring, object{"done": s.Restored, "total": s.ToRestore}, nil),
		"history": w.history.all(),
	})
}

type sample struct {
	Time    int64   `json:"time"`
	Rate    float64 `json:"records_per_second"`
	Lag     *int64  `json:"lag"`
	Latency float64 `json:"latency_seconds"`
}

type history struct {
	// last is what the previous sample saw, and at when.
	last Stats
	at   time.Time
	// ended is set by the sample that saw the job's end. Further ones would push its run out.
	ended bool

	mu      sync.Mutex
	samples []sample
}

func (h *history) add(now time.Time, s Status) {
	if h.ended {
		return
	}
	h.ended = s.State == Finished || s.State == Stopped || s.State == Failed
	records := s.Records - h.last.Records
	next := sample{Time: now.UnixMilli(), Latency: lo.Ternary(records > 0, s.Latency, s.waiting).Seconds()}
	next.Rate = float64(records) / max(now.Sub(h.at), time.Millisecond).Seconds()
	// Bytes and records do not add up.
	if lo.EveryBy(s.Streams, func(each StreamStatus) bool { return each.Lag >= 0 && each.LagUnit == s.Streams[0].LagUnit }) {
		next.Lag = new(lo.SumBy(s.Streams, func(each StreamStatus) int64 { return each.Lag }))
	}
	h.last, h.at = s.Stats, now
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(h.samples[max(0, len(h.samples)+1-historySamples):], next)
}

func (h *history) all() []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]sample{}, h.samples...)
}

// shown returns the tables that have rows to show.
func (w *web) shown() []*Table {
	return lo.FilterMap(w.job.topology.tables(), func(n *node, _ int) (*Table, bool) { return n.bolt.table, !n.bolt.table.hidden })
}

func (w *web) tables(*http.Request, url.Values) ([]byte, error) {
	field := func(f batch.Field, _ int) object { return object{"name": f.Name, "type": f.Type.String()} }
	return json.Marshal(object{"txid": w.job.Stats().Txid, "tables": lo.Map(w.shown(), func(t *Table, _ int) object {
		var ranking object
		if r := t.ranking; r != nil {
			ranking = object{"of": r.of.name, "n": r.n, "by": t.layout.State[r.by].Name, "descending": r.order == Descending}
		}
		return object{
			"name": t.name, "keys": lo.Map(t.Keys(), field), "results": lo.Map(t.results(), field),
			"windowed": t.HasWindows(), "ranking": ranking,
		}
	})})
}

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
	if batches := s.Backlog(stage.DeadLettersID).Batches; batches != l.batches || limit > l.limit {
		newest := []object{}
		err := stage.NewestDeadLetters(s.Pin, limit, func(d stage.DeadLetter) error {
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
