package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/core/cluster/dashboard"
	"github.com/galestream/gale/core/ui"
)

// The pages can lie anywhere in a server of your own, behind a token.
func ExampleNew() {
	var c *client.Client // from client.Dial; only the routes below api/ use it
	mux := http.NewServeMux()
	mux.Handle("/gale/", http.StripPrefix("/gale", ui.Access{Token: "long and random"}.Protect(dashboard.New(c))))

	for _, password := range []string{"a guess", "long and random"} {
		request, answer := httptest.NewRequest(http.MethodGet, "http://localhost/gale/", nil), httptest.NewRecorder()
		request.SetBasicAuth("anyone", password)
		mux.ServeHTTP(answer, request)
		fmt.Println(answer.Code)
	}
	// Output:
	// 401
	// 200
}
