package ui_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/galestream/gale/core/ui"
)

func TestAccess(t *testing.T) {
	const browser, basic = "User-Agent: Mozilla/5.0", "Authorization: Basic YW55OnNlY3JldA==" // any:secret
	for _, c := range []struct {
		name, token, url string
		headers          []string
		want             int
	}{
		{"a program", "", "localhost/api/x", nil, 200},
		{"an address", "", "[::1]:8080/api/x", nil, 200},
		{"a listed name", "", "Gale.example:8080/api/x", nil, 200},
		{"a rebound name", "", "other.example/api/x", []string{"Sec-Fetch-Site: same-origin"}, 403},
		{"the page's own fetch", "", "localhost/api/x?a=b", []string{browser, "Sec-Fetch-Site: same-origin"}, 200},
		{"another site's fetch", "", "localhost/api/x", []string{"Sec-Fetch-Site: cross-site"}, 403},
		{"another port's fetch", "", "localhost/api/x", []string{"Sec-Fetch-Site: same-site"}, 403},
		{"another origin, unlabelled", "", "localhost/api/x", []string{"Origin: http://other.example"}, 403},
		{"a frame", "", "localhost/", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe"}, 403},
		{"a link to the page", "", "localhost/", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, 200},
		{"a link to a query", "", "localhost/api/x?top=1", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, 403},
		{"an image over plain HTTP", "secret", "gale.example/api/x", []string{browser, basic}, 403},
		{"the page over plain HTTP", "secret", "gale.example/api/x", []string{browser, basic, "Referer: http://gale.example/"}, 200},
		{"a program that says Mozilla", "secret", "gale.example/api/x", []string{browser, "Authorization: bearer secret"}, 200},
		{"no token", "secret", "localhost/", nil, 401},
		{"a longer token", "secret", "localhost/", []string{"Authorization: Bearer secrets"}, 401},
		{"a token in the URL", "secret", "localhost/?token=secret", nil, 401},
	} {
		r, out := httptest.NewRequest(http.MethodGet, "http://"+c.url, nil), httptest.NewRecorder()
		for _, header := range c.headers {
			name, value, _ := strings.Cut(header, ": ")
			r.Header.Set(name, value)
		}
		served := false
		ui.Access{Token: c.token, Hosts: []string{"gale.example"}}.Protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served = true })).ServeHTTP(out, r)
		asks := out.Header().Get("WWW-Authenticate") != ""
		if out.Code != c.want || served != (c.want == 200) || asks != (c.want == 401) || out.Header().Get("X-Frame-Options") != "DENY" {
			t.Errorf("%s: got %d %v %s, want %d", c.name, out.Code, out.Header(), out.Body, c.want)
		}
	}
}
