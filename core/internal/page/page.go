// Package page has the files of a job's dashboard, and serves them. The cluster's
// pages are made of the same styles and modules, and a few of their own.
package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"

	"github.com/samber/lo"
)

//go:embed files
var embedded embed.FS

// Files has the job's page, index.html, and all that it loads.
var Files = lo.Must(fs.Sub(embedded, "files"))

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

// Guard passes only GET and HEAD to next, and puts every answer under the page's policy.
func Guard(next http.Handler) http.Handler {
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
		next.ServeHTTP(w, r)
	})
}

// ServeFile answers with the named file of the first of the layers that has it.
func ServeFile(w http.ResponseWriter, r *http.Request, name string, layers ...fs.FS) {
	for _, layer := range layers {
		content, err := fs.ReadFile(layer, name)
		if err != nil {
			continue
		}
		if mediaType, ok := mediaTypes[path.Ext(name)]; ok {
			w.Header().Set("Content-Type", mediaType)
		}
		// A browser asks each time, so that it never mixes the files of two releases.
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
		return
	}
	http.NotFound(w, r)
}

// BeginJSON sends the header of an answer that is JSON, and is not to be kept.
func BeginJSON(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
}

// ServeJSON answers with a value.
func ServeJSON(w http.ResponseWriter, status int, value any) {
	BeginJSON(w, status)
	_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
}

// ServeError answers with an error, in the form that the page shows.
func ServeError(w http.ResponseWriter, status int, err error) {
	ServeJSON(w, status, map[string]string{"error": err.Error()})
}
