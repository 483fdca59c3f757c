// Package access refuses the requests that a page of another origin may have had a
// browser make. It authenticates nobody. Its two checks make the same three tests,
// and differ in the requests that each lets off.
//
// In both, hosts lists the DNS names by which the server is reached. IP addresses
// and localhost need no entry.
package access

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// CheckPages guards a server that has pages, and that asks for its token, if it has one, afterwards.
func CheckPages(r *http.Request, hosts []string) error {
	if err := checkHost(r, hosts); err != nil {
		return fmt.Errorf("%w; use the server's IP address, or list the name in its Hosts", err)
	}
	// A page learns nothing from a link to one of ours being followed.
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" && strings.HasSuffix(r.URL.Path, "/") && r.URL.RawQuery == "" {
		return nil
	}
	if err := checkLabels(r); err != nil {
		return err
	}
	asks := r.URL.RawQuery != "" || strings.Contains(r.URL.Path, "/api/")
	// A page cannot add a bearer token, which a program that calls itself Mozilla can.
	if _, bearer := Bearer(r); asks && !bearer && hidesOrigin(r) {
		return errors.New("a browser's query does not show that it comes from this origin; use the dashboard, HTTPS or another client")
	}
	return nil
}

// CheckCall guards a route at which any GET or POST runs a function.
func CheckCall(r *http.Request, hosts []string) error {
	if err := checkLabels(r); err != nil {
		return err
	}
	if r.Method == http.MethodPost && !labelled(r) {
		return nil // a browser puts Origin on every POST
	}
	if err := checkHost(r, hosts); err != nil {
		return fmt.Errorf("%w; list it in HandlerConfig.Hosts, or use POST from outside a browser", err)
	}
	if hidesOrigin(r) {
		return errors.New("a browser's GET does not show that it comes from this origin; use POST or HTTPS")
	}
	return nil
}

// Bearer returns the request's bearer token, if it has one.
func Bearer(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

// checkHost is for a page that has pointed its own DNS name at this server. It passes
// for the same origin, and its GET may look like any program's. Only the name tells.
func checkHost(r *http.Request, hosts []string) error {
	name := (&url.URL{Host: r.Host}).Hostname()
	isName := func(host string) bool { return strings.EqualFold(host, name) }
	if _, err := netip.ParseAddr(name); err == nil || isName("localhost") || slices.ContainsFunc(hosts, isName) {
		return nil
	}
	return fmt.Errorf("the host name %.255q is not known", name)
}

// checkLabels refuses what a browser says that another origin asked for.
func checkLabels(r *http.Request) error {
	// CrossOriginProtection lets every GET through, but a GET can run a function, start a scan or take a pin.
	asPost := *r
	asPost.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&asPost)
}

func labelled(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Site") != "" || r.Header.Get("Origin") != ""
}

// hidesOrigin reports whether a browser made the request with no sign that one of our
// pages asked. Over plain HTTP, other than to loopback, it labels no GET for an image,
// a script or a link, and the page can withhold its Referer. It cannot change the User-Agent.
func hidesOrigin(r *http.Request) bool {
	if labelled(r) || !strings.HasPrefix(r.UserAgent(), "Mozilla/") {
		return false
	}
	page, err := url.Parse(r.Referer())
	return err != nil || page.Host != r.Host
}
