package registry

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const password = "s3cret"

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestTroubleIsAnErrorWithoutThePassword(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"check the username":                 reply(401, `{"error_code":40101,"message":"bad `+password+`"}`),
		"status 500, error code 50001":       reply(500, `{"error_code":50001}`),
		"status 404, with an answer that is": reply(404, "<html>"),
		"status 200, with an answer that is": reply(200, "{}"),
		"the answer passes the limit of 8":   reply(200, strings.Repeat(" ", maxResponse+1)),
		"context deadline exceeded":          func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"references pass the limit": func(w http.ResponseWriter, r *http.Request) {
			referTo(w, fmt.Sprint(len(r.URL.Path), time.Now().UnixNano()))
		},
		`its reference to version 1 of "gone`: func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/schemas/ids/1" {
				referTo(w, "gone")
			} else {
				reply(404, `{"error_code":40403}`)(w, r)
			}
		},
	} {
		server := httptest.NewServer(handler)
		config := Config{URL: strings.Replace(server.URL, "//", "//gale:"+password+"@", 1)}
		if strings.Contains(want, "deadline") {
			config.Timeout = time.Millisecond
		}
		client := lo.Must(New(config))
		_, err := client.Lookup(t.Context(), []int32{1})
		server.Close()
		_, down := client.Lookup(t.Context(), []int32{1})
		if err == nil || down == nil || !strings.Contains(err.Error(), want) || strings.Contains(fmt.Sprint(err, down, client), password) {
			t.Errorf("got %v, then %v; want %q, then an error", err, down, want)
		}
	}
}

func referTo(w http.ResponseWriter, subject string) {
	fmt.Fprintf(w, `{"schema":"x","references":[{"subject":%q,"version":1}]}`, subject)
}

func TestMistypedURLsAreNotQuoted(t *testing.T) {
	for _, url := range []string{"", "gale:%s@host", "http://gale:%s", "http://gale:1/%s@host", "http://gale:1#%s@host", "http://gale:1?%s@host"} {
		if _, err := New(Config{URL: strings.ReplaceAll(url, "%s", password)}); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("%q: got %v", url, err)
		}
	}
}

func TestTasksShareOneRequestOverTheUsersClient(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if user, given, _ := r.BasicAuth(); user == "gale" && given == password && r.URL.Path == "/api/schemas/ids/7" {
			fmt.Fprint(w, `{"schema":"\"int\""}`)
		}
	}))
	defer server.Close()
	client := lo.Must(New(Config{URL: server.URL + "/api/", Username: "gale", Password: password, HTTPClient: server.Client()}))
	var tasks sync.WaitGroup
	for range 16 {
		tasks.Go(func() {
			if found, err := client.Lookup(t.Context(), []int32{7}); err != nil || found[7].Type != "AVRO" || found[7].Text != `"int"` {
				t.Errorf("got %v, %v", found, err)
			}
		})
	}
	if tasks.Wait(); requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
}

// denier is a registry without schemas. It needs no network, so it runs on a test's own clock.
type denier struct{ requests atomic.Int64 }

func (d *denier) RoundTrip(r *http.Request) (*http.Response, error) {
	d.requests.Add(1)
	w := httptest.NewRecorder()
	reply(404, `{"error_code":40403}`)(w, r)
	return w.Result(), nil
}

func TestUnknownIDsArePacedAndRememberedBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := new(denier)
		client := lo.Must(New(Config{URL: "http://127.0.0.1", HTTPClient: &http.Client{Transport: d}}))
		lookUp := func(ids []int32) (int64, error) {
			_, err := client.Lookup(t.Context(), ids)
			return d.requests.Swap(0), err
		}
		first, err1 := lookUp([]int32{1})
		again, err2 := lookUp([]int32{1})
		time.Sleep(deniedFor)
		later, err3 := lookUp([]int32{1})
		if err := errors.Join(err1, err2, err3); err != nil || first != 1 || again != 0 || later != 1 {
			t.Errorf("%d, %d and %d requests (%v), want 1, 0 and 1", first, again, later, err)
		}
		if n, err := lookUp(lo.RangeFrom[int32](2, 100_000)); err == nil || n > lookupBurst+10*lookupsPerSecond {
			t.Errorf("a flood made %d requests and the error %v", n, err)
		}
		for _, ids := range lo.Chunk(lo.RangeFrom[int32](1e6, maxDenied), 400) {
			lo.Must(lookUp(ids))
		}
		if len(client.denied) != maxDenied {
			t.Errorf("%d ids are remembered, want %d", len(client.denied), maxDenied)
		}
	})
}

func TestOnlyUsersLinkTheFormats(t *testing.T) {
	const gale = "github.com/galestream/gale/"
	links := func(dependency string, packages ...string) bool {
		return strings.Contains(string(lo.Must(exec.Command("go", append([]string{"list", "-deps"}, packages...)...).Output())), dependency)
	}
	for format, library := range map[string]string{"avro": "twmb/avro", "protobuf": "bufbuild/protocompile", "registry": "format/registry"} {
		if !links(library, gale+"batch/format/"+format) {
			t.Errorf("%s does not link %s", format, library)
		}
		if links(library, gale+"trident", gale+"kafka", gale+"cmd/gale") {
			t.Errorf("trident, kafka or the command links %s", library)
		}
	}
	if links("twmb/avro", gale+"batch/format/protobuf") || links("protocompile", gale+"batch/format/avro") {
		t.Error("one format links the other's library")
	}
}
