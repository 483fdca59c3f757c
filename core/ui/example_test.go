package ui_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/ui"
)

func ExampleNew() {
	b := core.NewBuilder("quiet")
	b.Spout("nothing", func() core.Spout {
		return core.SpoutFunc(func(*core.SpoutCollector) error { return core.ErrIdle })
	})
	topology, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	job, err := topology.Start(context.Background(), core.Config{})
	if err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.Handle("/gale/", http.StripPrefix("/gale", ui.Access{}.Protect(ui.New(job, ui.Options{}))))

	page := httptest.NewRecorder()
	mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "http://localhost/gale/", nil))
	fmt.Println(page.Code, page.Header().Get("Content-Type"), job.Stop(context.Background()))
	// Output: 200 text/html; charset=utf-8 <nil>
}
