package supervisor

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/shim"
	"github.com/galestream/gale/core/internal/page"
)

// logHandler serves GET /log?topology=&slot=&tail=&follow=.
func (d *daemon) logHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /log", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		p := workerID{query.Get("topology"), control.Slot(query.Get("slot"))}
		folder, ok := (*d.logs.Load())[p]
		if !ok {
			page.ServeError(w, http.StatusNotFound, fmt.Errorf("supervisor %s has no log of %.80q in slot %.80q", d.id, p.topology, p.slot))
			return
		}
		tail, _ := strconv.Atoi(query.Get("tail")) // anything but a number means all
		w.Header().Set("Content-Type", "text/plain")
		out := flusher{w, http.NewResponseController(w)}
		_, err := out.Write(nil)
		if err == nil {
			err = shim.CopyLog(r.Context(), out, folder, tail, query.Get("follow") == "true")
		}
		if err != nil {
			panic(http.ErrAbortHandler) // so that the reader does not take the log for whole
		}
	})
	return mux
}

// A flusher sends what is written at once.
type flusher struct {
	w          http.ResponseWriter
	controller *http.ResponseController
}

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err == nil {
		err = f.controller.Flush()
	}
	return n, err
}
