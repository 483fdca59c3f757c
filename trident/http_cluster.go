package trident

import (
	"bufio"
	"net/http"
	"strconv"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// clusterRoutes is for holders of the cluster's credentials, who need no token.
func (w *web) clusterRoutes() http.Handler {
	w.job.Handler() // which starts the sampling
	mux := w.unguarded()
	mux.HandleFunc("GET /api/rows/{name}", w.allRows)
	return mux
}

// allRows sends a whole table, of one batch, as JSON Lines.
func (w *web) allRows(out http.ResponseWriter, r *http.Request) {
	t, err := w.named(r.PathValue("name"))
	var s snapshot
	if err == nil {
		s, err = w.job.pins.snapshot(r.Context())
	}
	if err != nil {
		w.fail(out, err)
		return
	}
	defer s.Release()
	out.Header().Set("Content-Type", "application/jsonl")
	out.Header().Set("Gale-Txid", strconv.FormatUint(s.txid(), 10))
	lines, encoder := bufio.NewWriterSize(out, 64<<10), format.JSONEncoder()
	var line []byte
	err = t.scan(r.Context(), s, func(rows *batch.Batch) (err error) {
		for row := 0; row < rows.Len() && err == nil; row++ {
			if line, err = encoder.AppendRow(line[:0], rows, row); err == nil {
				_, err = lines.Write(append(line, '\n'))
			}
		}
		return err
	})
	if err != nil || lines.Flush() != nil {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
}
