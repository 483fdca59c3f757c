package ui

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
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
	hosts, want := slices.Clone(a.Hosts), sha256.Sum256([]byte(a.Token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		if err := errors.Join(checkHost(r, hosts), checkOrigin(r)); err != nil {
			refuse(w, http.StatusForbidden, err)
			return
		}
		// Digests have one length, so the comparison's time tells nothing of the token.
		if got := sha256.Sum256([]byte(tokenOf(r))); a.Token != "" && !hmac.Equal(got[:], want[:]) {
			h.Set("WWW-Authenticate", `Basic realm="Gale: any user name, and the token as the password", charset="UTF-8"`)
			refuse(w, http.StatusUnauthorized, errors.New(`send the token as "Authorization: Bearer TOKEN", or as the password of any user`))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func bearerOf(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

func tokenOf(r *http.Request) string {
	if token, ok := bearerOf(r); ok {
		return token
	}
	_, password, _ := r.BasicAuth()
	return password
}

func checkHost(r *http.Request, hosts []string) error {
	name := (&url.URL{Host: r.Host}).Hostname()
	isName := func(host string) bool { return strings.EqualFold(host, name) }
	if _, err := netip.ParseAddr(name); err == nil || isName("localhost") || slices.ContainsFunc(hosts, isName) {
		return nil
	}
	return fmt.Errorf("the host name %.255q is not known; use the server's IP address, or list the name in its Hosts", name)
}

// checkOrigin refuses what a browser says that another origin asked for. Following
// a link to a page is allowed: the page that has the link learns nothing from it.
func checkOrigin(r *http.Request) error {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" && strings.HasSuffix(r.URL.Path, "/") && r.URL.RawQuery == "" {
		return nil
	}
	// CrossOriginProtection lets every GET through, but a GET can start a scan or take a pin.
	asPost := *r
	asPost.Method = http.MethodPost
	if err := new(http.CrossOriginProtection).Check(&asPost); err != nil {
		return err
	}
	// Over plain HTTP, other than to loopback, a browser labels no GET for an image
	// or a link, and the page can withhold its Referer. It cannot change the User-Agent.
	labelled := r.Header.Get("Sec-Fetch-Site") != "" || r.Header.Get("Origin") != ""
	asks := r.URL.RawQuery != "" || strings.Contains(r.URL.Path, "/api/")
	// Nor can it add a bearer token, which a program that calls itself Mozilla can.
	if _, bearer := bearerOf(r); !labelled && !bearer && asks && strings.HasPrefix(r.UserAgent(), "Mozilla/") {
		if page, err := url.Parse(r.Referer()); err != nil || page.Host != r.Host {
			return errors.New("a browser's query does not show that it comes from this origin; use the dashboard, HTTPS or another client")
		}
	}
	return nil
}

func refuse(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": err.Error()}) // the client has gone
}
