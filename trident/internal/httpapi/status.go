package httpapi

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/job"
)

type object = map[string]any

// ifKnown returns a number, or null.
func ifKnown(n int64, known bool) *int64 {
	if !known {
		return nil
	}
	return &n
}

func (s *Server) status(*http.Request, url.Values) ([]byte, error) {
	status := s.job.Status()
	var restore object
	if status.State == job.Restoring {
		restore = object{"done": status.Restored, "total": status.ToRestore}
	}
	return json.Marshal(object{
		"name":            s.job.Name(),
		"state":           status.State,
		"error":           job.ErrorText(status.Err),
		"txid":            status.Txid,
		"records":         status.Records,
		"skipped":         status.Skipped,
		"dead_letters":    status.DeadLetters,
		"late":            status.Late,
		"retries":         status.Retries,
		"watermark":       lo.EmptyableToPtr(status.Watermark),
		"catching_up":     status.CatchingUp,
		"state_bytes":     ifKnown(status.StateBytes, status.KnowsStateBytes()),
		"commit_seconds":  status.CommitTime.Seconds(),
		"latency_seconds": status.Latency.Seconds(),
		"restore":         restore,
		"history":         s.history.all(),
		"streams": lo.Map(status.Streams, func(stream job.StreamStatus, _ int) object {
			return object{"name": stream.Name, "input": stream.Input, "lag": ifKnown(stream.Lag, stream.Lag >= 0), "lag_unit": stream.LagUnit}
		}),
		"sinks": lo.Map(status.Sinks, func(sink job.SinkStatus, _ int) object {
			return object{"name": sink.Name, "output": sink.Output, "batches": sink.Batches, "bytes": sink.Bytes, "error": job.ErrorText(sink.Err)}
		}),
		"lacking": lo.Map(s.job.Lacking(), func(l job.Lacking, _ int) object {
			return object{"stream": l.Stream, "field": l.Field, "records": l.Records}
		}),
	})
}

func (s *Server) tables(*http.Request, url.Values) ([]byte, error) {
	field := func(f batch.Field, _ int) object { return object{"name": f.Name, "type": f.Type.String()} }
	tables := lo.Map(s.job.Tables(), func(t *job.Table, _ int) object {
		var ranking object
		if t.IsRanking() {
			r := t.Ranking
			ranking = object{"of": r.Of, "n": r.N, "by": t.Layout.State[r.By].Name, "descending": r.Descending}
		}
		if t.Layout.Grouped {
			ranking["per"] = append([]string{}, t.Layout.GroupKey().Names()...)
		}
		return object{
			"name": t.Name, "keys": lo.Map(t.Keys(), field), "results": lo.Map(t.Results(), field),
			"windowed": t.HasWindows(), "ranking": ranking,
		}
	})
	return json.Marshal(object{"txid": s.job.Stats().Txid, "tables": tables})
}
