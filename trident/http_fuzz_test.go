package trident_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// Whatever the query and the cursor, the answer is a refusal or rows that the table has.
func FuzzTableRequests(f *testing.F) {
	log := memlog.New("a", 1)
	for i := range 40 {
		log.Append(0, fmt.Sprintf(`{"key":"k%d","time":"1970-01-01T00:00:%02dZ","v":%d}`, i%7, i, i))
	}
	topology := trident.New("test")
	s := topology.Stream("rows", log.Bounded(), format.JSON[timed]()).EventTime("time", 0)
	s.GroupBy("key", "v", "time").PersistentAggregate("plain", ops.Count())
	s.GroupBy("key").Window(ops.Session(time.Second)).PersistentAggregate("sessions", ops.Count())
	windowed(s, ops.Sliding(10*time.Second, 3*time.Second)).TopN("top", 2, "sum")
	job := lo.Must(topology.Run(context.Background(), trident.Config{Temporary: true}))
	defer job.Close()

	type page struct {
		Rows   []json.RawMessage
		Cursor string
	}
	get := func(table, query string) (status int, p page) {
		r, out := httptest.NewRequest(http.MethodGet, "http://localhost/api/tables/"+table, nil), httptest.NewRecorder()
		r.URL.RawQuery = query
		job.Handler().ServeHTTP(out, r)
		lo.Must0(json.Unmarshal(out.Body.Bytes(), &p))
		return out.Code, p
	}
	tables, has := []string{"plain", "sessions", "windows", "top"}, map[string]bool{}
	// A cursor names its process, so the corpus has only the fields that are laid over a real one.
	cursors := make([][]byte, len(tables))
	for i, table := range tables {
		for _, row := range lo.T2(get(table, "limit=10000")).B.Rows {
			has[table+string(row)] = true
		}
		cursors[i] = lo.Must(base64.RawURLEncoding.DecodeString(lo.T2(get(table, "limit=1")).B.Cursor))
		f.Add(uint8(i), "limit=3", `"Place":18446744073709551615,"Skip":2,"From":-5`)
		f.Add(uint8(i), "", `"Key":"AQ==","Window":{"One":true,"Latest":true,"Start":3000000000},"Search":"k"`)
		f.Add(uint8(i), "top=3&by=count&window=latest", "")
		f.Add(uint8(i), "key=k1&window=1970-01-01T00:00:01Z", "")
	}
	f.Add(uint8(0), "key=k1&null=v&key=1970-01-01T00:00:01Z", "")

	f.Fuzz(func(t *testing.T, which uint8, query, changes string) {
		i := int(which) % len(tables)
		if changes != "" {
			query += "&cursor=" + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%s,%s}", cursors[i][:len(cursors[i])-1], changes))
		}
		status, p := get(tables[i], query)
		if status >= http.StatusInternalServerError {
			t.Fatalf("%s?%s: status %d", tables[i], query, status)
		}
		for _, row := range p.Rows {
			if !has[tables[i]+string(row)] {
				t.Fatalf("%s?%s: %s is not in the table", tables[i], query, row)
			}
		}
	})
}
