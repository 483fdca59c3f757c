package access_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/access"
)

func TestWhatOneCheckLetsOffTheOtherDoesNot(t *testing.T) {
	const browser = "User-Agent: Mozilla/5.0"
	for _, c := range []struct {
		name, method, url string
		headers           []string
		pages, call       bool
	}{
		{"a program", "GET", "gale.test/api/x", nil, true, true},
		{"another site", "GET", "gale.test/x", []string{"Sec-Fetch-Site: cross-site"}, false, false},
		{"a link", "GET", "gale.test/x/", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, true, false},
		{"a link under a rebound name", "GET", "other.test/", []string{"Sec-Fetch-Dest: document"}, false, false},
		{"a file over plain HTTP", "GET", "gale.test/x", []string{browser}, true, false},
		{"a bearer that says Mozilla", "GET", "gale.test/api/x", []string{browser, "Authorization: Bearer t"}, true, false},
		{"a program's POST, by any name", "POST", "other.test/x", nil, false, true},
	} {
		r := httptest.NewRequest(c.method, "http://"+c.url, nil)
		for _, header := range c.headers {
			name, value, _ := strings.Cut(header, ": ")
			r.Header.Set(name, value)
		}
		hosts := []string{"gale.test"}
		if pages, call := access.CheckPages(r, hosts), access.CheckCall(r, hosts); (pages == nil) != c.pages || (call == nil) != c.call {
			t.Errorf("%s: for pages %v, and for a call %v", c.name, pages, call)
		}
	}
}
