package ui

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/internal/page"
)

// Options holds the settings of a dashboard. The zero value suits a core topology.
type Options struct {
	// Extended tells the page that a trident job's routes are served beside it:
	// api/job, api/tables and api/dead-letters.
	Extended bool
	// Name is shown in place of the topology's own, and also while [Follow] has no job.
	Name string
}

// New returns a handler for the page at /, its files, and GET /api/topology. It
// changes nothing, and goes on answering after the job has ended.
//
// The page's URLs are relative, so the handler also works behind
// [http.StripPrefix]. It answers anyone: wrap it in [Access.Protect], or in the
// checks of your own server.
func New(job *core.Job, options Options) http.Handler {
	return Follow(func() *core.Job { return job }, options)
}

// Follow is [New] for a job that is replaced in each epoch. It calls current for
// each report, from any goroutine. While that returns nil, the state is "waiting".
func Follow(current func() *core.Job, options Options) http.Handler {
	return page.Guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := strings.TrimPrefix(r.URL.Path, "/"); name == "api/topology" {
			page.ServeJSON(w, http.StatusOK, report(current(), options))
		} else {
			page.ServeFile(w, r, cmp.Or(name, "index.html"), page.Files)
		}
	}))
}
