package registry_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/galestream/gale/batch/format/registry"
)

// Formats call Lookup themselves. A program only makes the client and hands it to them.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"schema": "\"string\""}`)
	}))
	defer server.Close()

	client, err := registry.New(registry.Config{URL: server.URL, Username: "revenue", Password: "secret"})
	if err != nil {
		panic(err)
	}
	schemas, err := client.Lookup(context.Background(), []int32{7})
	fmt.Println(schemas[7].Type, schemas[7].Text, err)
	// Output: AVRO "string" <nil>
}
