package trident

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

type object = map[string]any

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
		"lacking": lo.Map(w.job.Lacking(), func(l Lacking, _ int) object {
			return object{"stream": l.Stream, "field": l.Field, "records": l.Records}
		}),
		"restore": lo.Ternary(s.State == Restoring, object{"done": s.Restored, "total": s.ToRestore}, nil),
		"history": w.history.all(),
	})
}

func (w *web) tables(*http.Request, url.Values) ([]byte, error) {
	field := func(f batch.Field, _ int) object { return object{"name": f.Name, "type": f.Type.String()} }
	return json.Marshal(object{"txid": w.job.Stats().Txid, "tables": lo.Map(w.job.topology.shownTables(), func(t *Table, _ int) object {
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
