package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/galestream/gale/core"
)

//go:embed page
var page embed.FS

// policy lets the page run its own files and ask its own origin, and nothing
// else. Trusted Types make the browser refuse to parse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes is not left to the system's table, since a browser refuses a module
// that is served as anything but JavaScript.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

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
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "the dashboard answers only GET", http.StatusMethodNotAllowed)
			return
		}
		switch name := strings.TrimPrefix(r.URL.Path, "/"); name {
		case "api/topology":
			header.Set("Content-Type", "application/json")
			header.Set("Cache-Control", "no-store")
			_ = json.NewEncoder(w).Encode(report(current(), options)) // It fails only if the client has gone.
		case "":
			serveFile(w, r, "index.html")
		default:
			serveFile(w, r, name)
		}
	})
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if mediaType, ok := mediaTypes[path.Ext(name)]; ok {
		w.Header().Set("Content-Type", mediaType)
	}
	// A browser asks each time, so that it never mixes the files of two releases.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
