package trident_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/galestream/gale/trident"
)

// ask gives the job's handler a request. Headers come in pairs.
func ask(job *trident.Job, method, path string, headers ...string) (status int, body string) {
	r, out := httptest.NewRequest(method, "http://localhost"+path, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	job.Handler().ServeHTTP(out, r)
	return out.Code, strings.TrimSpace(out.Body.String())
}

func getText(t *testing.T, job *trident.Job, path string) string {
	t.Helper()
	status, body := ask(job, http.MethodGet, path)
	if status != http.StatusOK {
		t.Fatalf("%s: %d %s", path, status, body)
	}
	return body
}

func getJSON[T any](t *testing.T, job *trident.Job, path string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(getText(t, job, path)), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func refused(t *testing.T, job *trident.Job, path string, want int, texts ...string) {
	t.Helper()
	status, body := ask(job, http.MethodGet, path)
	if status != want {
		t.Errorf("%.100s: got %d %s, want %d", path, status, body, want)
	}
	contains(t, body, texts...)
}

type userRow struct {
	User       string
	Count, Sum int64
	Start      string `json:"window_start"`
}

type tablePage struct {
	Txid   uint64
	Gaps   []trident.Gap
	Rows   []userRow
	Cursor string
}

// allPages follows the cursors, calling between before each further page.
func allPages(t *testing.T, job *trident.Job, path string, between func()) (all []userRow) {
	t.Helper()
	page := getJSON[tablePage](t, job, path)
	for txid := page.Txid; ; page = getJSON[tablePage](t, job, path+"&cursor="+page.Cursor) {
		equal(t, page.Txid, txid)
		all = append(all, page.Rows...)
		if page.Cursor == "" {
			return all
		}
		between()
	}
}

func syncJob(t *testing.T, job *trident.Job) {
	t.Helper()
	if err := job.Sync(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// fetch goes through a real connection.
func fetch(t *testing.T, method, url, token, body string) (int, string) {
	t.Helper()
	r, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, strings.TrimSpace(string(text))
}
