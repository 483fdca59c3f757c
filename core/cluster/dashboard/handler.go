package dashboard

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/internal/page"
)

//go:embed page
var embedded embed.FS

// files lie over those of a job's page.
var files = lo.Must(fs.Sub(embedded, "page"))

// A Source is what the pages read. The client of package [client] is one.
type Source interface {
	Cluster(ctx context.Context) (client.Cluster, error)
	List(ctx context.Context) ([]client.Topology, error)
	Logs(ctx context.Context, name string, options client.LogOptions, w io.Writer) error
	Routes(name string) http.Handler
}

// New returns a handler for the pages. Their URLs are relative, so it also works
// behind [http.StripPrefix]. It shows anyone every topology's tables and logs: wrap
// it in the Protect of package ui's Access, with a token.
func New(source Source) http.Handler {
	s := server{source}
	mux := http.NewServeMux()
	mux.Handle("/{file...}", pageOf("cluster.html"))
	mux.HandleFunc("/api/cluster", s.cluster)
	mux.HandleFunc("/api/logs/{name}", s.logs)
	mux.HandleFunc("/topologies/{name}", addSlash)
	mux.Handle("/topologies/{name}/{file...}", pageOf("index.html"))
	for _, route := range jobRoutes {
		mux.HandleFunc("/topologies/{name}"+route, func(w http.ResponseWriter, r *http.Request) { s.relay(w, r, route) })
	}
	return page.Guard(mux)
}

type server struct{ source Source }

// pageOf serves a page at its folder alone, since its URLs are right nowhere else.
func pageOf(index string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("file")
		if path.Ext(name) == ".html" {
			http.NotFound(w, r)
			return
		}
		page.ServeFile(w, r, cmp.Or(name, index), files, page.Files)
	}
}

// addSlash redirects by a relative URL. The mux's own would lose a prefix that was stripped.
func addSlash(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Location", "./"+path.Base(r.URL.EscapedPath())+"/")
	w.WriteHeader(http.StatusTemporaryRedirect)
}

func statusOf(err error) int {
	if errors.Is(err, client.ErrNotFound) {
		return http.StatusNotFound
	}
	return http.StatusBadGateway
}
