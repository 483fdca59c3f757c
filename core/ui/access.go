package ui

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"

	"github.com/galestream/gale/core/internal/page"
	"github.com/galestream/gale/internal/access"
)

// Access says who may use a handler. Its zero value serves anyone who can reach
// the port, but no page of another origin.
type Access struct {
	// Token, if set, must come with every request: as "Authorization: Bearer TOKEN",
	// or as the password of basic authentication, with any user name, which is
	// what a browser asks for. It is never taken from a URL.
	Token string
	// Hosts lists the DNS names, without ports, by which the server is reached.
	// IP addresses and localhost need no entry. Other names are refused, since a
	// page may point its own name at this server.
	Hosts []string
}

// Protect returns a handler that passes to next only the requests that a allows.
// Its answers cannot be framed or embedded by other origins.
func (a Access) Protect(next http.Handler) http.Handler {
	hosts := slices.Clone(a.Hosts)
	want := sha256.Sum256([]byte(a.Token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		if err := access.CheckPages(r, hosts); err != nil {
			page.ServeError(w, http.StatusForbidden, err)
			return
		}
		// Digests have one length, so the comparison's time tells nothing of the token.
		if got := sha256.Sum256([]byte(tokenOf(r))); a.Token != "" && !hmac.Equal(got[:], want[:]) {
			h.Set("WWW-Authenticate", `Basic realm="Gale: any user name, and the token as the password", charset="UTF-8"`)
			page.ServeError(w, http.StatusUnauthorized, errors.New(`send the token as "Authorization: Bearer TOKEN", or as the password of any user`))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func tokenOf(r *http.Request) string {
	if token, ok := access.Bearer(r); ok {
		return token
	}
	_, password, _ := r.BasicAuth()
	return password
}
