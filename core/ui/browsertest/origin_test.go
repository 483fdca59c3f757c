package browsertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// attempts tries each way in which a page can ask a server for something, and says which of them worked.
const attempts = `(async job => {
	const read = path => fetch(job + path).then(r => r.ok, () => false);
	const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
	const load = (tag, properties) => new Promise(done => add(tag, {...properties, onload: () => done(true), onerror: () => done(false)}));

	await fetch(job + "drpc/ring", {method: "POST", mode: "no-cors", body: "post"}).catch(() => {});
	await fetch(job + "drpc/ring?args=get", {mode: "no-cors"}).catch(() => {});
	await load("img", {src: job + "drpc/ring?args=image"});
	const target = add("iframe", {name: "target"});
	await new Promise(done => {
		target.onload = done;
		add("form", {method: "post", action: job + "drpc/ring", target: "target"}).submit();
	});
	return {
		rows: await read("api/tables/shops"),
		topology: await read("api/topology"),
		metrics: await read("metrics"),
		script: await load("script", {src: job + "uplot/uPlot.iife.min.js"}),
	};
})(%q)`

func TestAPageOfAnotherOriginCanNeitherReadNorAct(t *testing.T) {
	b := newTab(t)
	s := newShop(t, orders(1, "acme", 0)...).follow()
	blank := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><body>") }
	try := func(page, job string, allowed bool) {
		t.Helper()
		b.open(page)
		want := map[string]bool{"rows": allowed, "topology": allowed, "metrics": allowed, "script": allowed}
		if diff := cmp.Diff(want, eval[map[string]bool](b, fmt.Sprintf(attempts, job))); diff != "" {
			t.Errorf("from %s:\n%s", page, diff)
		}
	}

	other := httptest.NewServer(http.HandlerFunc(blank))
	defer other.Close()
	try(other.URL, s.page(), false)
	if calls := s.calls.Load(); calls != 0 {
		t.Errorf("the other origin made %d calls", calls)
	}

	// The same attempts work from the job's own origin, so it is the origin that stopped them.
	mux := http.NewServeMux()
	mux.Handle("/", s.Handler())
	mux.HandleFunc("/blank", blank)
	own := httptest.NewServer(mux)
	defer own.Close()
	try(own.URL+"/blank", own.URL+"/", true)
	if calls := s.calls.Load(); calls != 4 {
		t.Errorf("the job's own origin made %d calls of 4", calls)
	}
}
