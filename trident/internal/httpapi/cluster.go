package httpapi

import (
	"bufio"
	"net/http"
	"strconv"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// ClusterHandler implements [job.Observer]. Holders of the cluster's credentials need no token.
func (s *Server) ClusterHandler() http.Handler {
	s.Handler() // which starts the sampling
	mux := s.unguarded()
	mux.HandleFunc("GET /api/rows/{name}", s.allRows)
	return mux
}

// allRows sends a whole table, of one batch, as JSON Lines.
func (s *Server) allRows(out http.ResponseWriter, r *http.Request) {
	t, err := s.named(r.PathValue("name"))
	if err != nil {
		s.fail(out, err)
		return
	}
	snap, err := s.job.Snapshot(r.Context())
	if err != nil {
		s.fail(out, err)
		return
	}
	defer snap.Release()
	out.Header().Set("Content-Type", "application/jsonl")
	out.Header().Set("Gale-Txid", strconv.FormatUint(snap.Txid(), 10))
	lines := bufio.NewWriterSize(out, 64<<10)
	encoder := format.JSONEncoder()
	var line []byte
	err = t.ScanSnapshot(r.Context(), snap, func(rows *batch.Batch) (err error) {
		for row := range rows.Len() {
			line, err = encoder.AppendRow(line[:0], rows, row)
			if err != nil {
				return err
			}
			if _, err := lines.Write(append(line, '\n')); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || lines.Flush() != nil {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
}
