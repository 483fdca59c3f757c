package drpc

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// checkOrigin refuses a GET or POST that a page of another origin may have made.
func checkOrigin(r *http.Request, hosts []string) error {
	// CrossOriginProtection lets every GET through, but here a GET runs a function.
	asPost := *r
	asPost.Method = http.MethodPost
	if err := new(http.CrossOriginProtection).Check(&asPost); err != nil {
		return err
	}

	labelled := r.Header.Get("Sec-Fetch-Site") != "" || r.Header.Get("Origin") != ""
	if r.Method == http.MethodPost && !labelled {
		return nil // a browser puts Origin on every POST
	}
	// A page that has pointed its own DNS name at this server passes for the same
	// origin, and its GET may look like any program's. Only the name tells.
	if name := (&url.URL{Host: r.Host}).Hostname(); !knownHost(name, hosts) {
		return fmt.Errorf("the host name %.255q is not known; list it in HandlerConfig.Hosts, or use POST from outside a browser", name)
	}
	// Over plain HTTP, other than to loopback, a browser labels no GET for an
	// image, a script or a link, and the page can withhold its Referer. It cannot
	// change the User-Agent.
	if !labelled && strings.HasPrefix(r.UserAgent(), "Mozilla/") {
		if page, err := url.Parse(r.Referer()); err != nil || page.Host != r.Host {
			return errors.New("a browser's GET does not show that it comes from this origin; use POST or HTTPS")
		}
	}
	return nil
}

func knownHost(name string, hosts []string) bool {
	_, err := netip.ParseAddr(name)
	isName := func(host string) bool { return strings.EqualFold(host, name) }
	return err == nil || isName("localhost") || slices.ContainsFunc(hosts, isName)
}
