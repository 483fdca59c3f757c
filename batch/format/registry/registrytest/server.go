// Package registrytest serves a schema registry on loopback, for tests.
package registrytest

import (
	"encoding/binary"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/galestream/gale/batch/format/registry"
)

// Schema is version 1 of a subject. An empty Type is Avro. References names subjects.
type Schema struct {
	ID                  int
	Subject, Type, Text string
	References          []string
}

// Server is a running registry.
type Server struct {
	// Client is a client of this registry.
	Client *registry.Client
	// Requests counts the requests.
	Requests atomic.Int64
	// Outage is how many of the next requests get status 503.
	Outage atomic.Int64
}

// Start serves the schemas until the test ends.
func Start(t testing.TB, schemas ...Schema) *Server {
	s := new(Server)
	serve := func(missing int, match func(Schema, *http.Request) bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			s.Requests.Add(1)
			status, body := http.StatusNotFound, map[string]any{"error_code": missing}
			if s.Outage.Add(-1) >= 0 {
				status, body = http.StatusServiceUnavailable, map[string]any{"error_code": 50001}
			} else if i := slices.IndexFunc(schemas, func(s Schema) bool { return match(s, r) }); i >= 0 {
				status, body = http.StatusOK, schemas[i].answer()
				if r.FormValue("fetchMaxId") == "true" {
					body["maxId"] = slices.MaxFunc(schemas, func(a, b Schema) int { return a.ID - b.ID }).ID
				}
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body) // a client that has gone needs no answer
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /schemas/ids/{id}", serve(40403, func(s Schema, r *http.Request) bool { return strconv.Itoa(s.ID) == r.PathValue("id") }))
	mux.Handle("GET /subjects/{name}/versions/1", serve(40401, func(s Schema, r *http.Request) bool { return s.Subject == r.PathValue("name") }))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	var err error
	if s.Client, err = registry.New(registry.Config{URL: server.URL}); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s Schema) answer() map[string]any {
	var references []any
	for _, subject := range s.References {
		references = append(references, map[string]any{"name": subject, "subject": subject, "version": 1})
	}
	body := map[string]any{"schema": s.Text, "references": references}
	if s.Type != "" {
		body["schemaType"] = s.Type
	}
	return body
}

// Frame returns a record: the frame for a schema's id, then the payload.
func Frame(id int, payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), payload...)
}
