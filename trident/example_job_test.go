package trident_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

// With a folder, a second run goes on where the first stopped.
func ExampleTopology_Run() {
	dir := lo.Must(os.MkdirTemp("", "state"))
	defer func() { lo.Must0(os.RemoveAll(dir)) }()

	t := trident.New("pages")
	visits(t).GroupBy("page").PersistentAggregate("pages", ops.Count())
	for range 2 {
		job := lo.Must(t.Run(context.Background(), trident.Config{Dir: dir}))
		fmt.Println("read", job.RunStats().Records, "of", job.Stats().Records)
		lo.Must0(job.Close())
	}
	// Output:
	// read 6 of 6
	// read 0 of 6
}

func ExampleJob_DeadLetters() {
	t := trident.New("pages")
	visits(t).Each(ops.Row(func(_ context.Context, v Visit, emit func(struct{})) error {
		if v.Page == "help" {
			return ops.Reject(errors.New("that page is gone"))
		}
		emit(struct{}{})
		return nil
	})).PersistentAggregate("total", ops.Count())

	job := runOnce(t)
	defer job.Close()
	lo.Must0(job.DeadLetters(context.Background(), func(l trident.DeadLetter) error {
		_, err := fmt.Printf("%s:%d: %s\n", filepath.Base(l.Partition), l.Offset, l.Cause)
		return err
	}))
	// Output: visits.jsonl:5: that page is gone
}

func ExampleJob_Handler() {
	t := trident.New("pages")
	visits(t).GroupBy("page").PersistentAggregate("pages", ops.Count())

	job := runOnce(t)
	defer job.Close()
	mux, answer := http.NewServeMux(), httptest.NewRecorder()
	mux.Handle("/gale/", http.StripPrefix("/gale", job.Handler()))
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost/gale/api/tables/pages?key=home", nil))
	fmt.Print(answer.Body)
	// Output: {"txid":1,"rows":[{"page":"home","count":3}],"cursor":null}
}

// A stopped job's state is backed up, restored elsewhere and read, all without its pipeline.
func ExampleInspect() {
	ctx, root := context.Background(), lo.Must(os.MkdirTemp("", "state"))
	defer func() { lo.Must0(os.RemoveAll(root)) }()
	original, restored := filepath.Join(root, "original"), filepath.Join(root, "restored")
	t := trident.New("pages")
	visits(t).GroupBy("page").PersistentAggregate("pages", ops.Count())
	lo.Must0(lo.Must(t.Run(ctx, trident.Config{Dir: original})).Close())

	var backup bytes.Buffer
	stored := lo.Must(trident.Inspect(original))
	lo.Must0(errors.Join(stored.Backup(ctx, &backup), stored.Close()))
	lo.Must0(trident.Restore(ctx, restored, &backup))

	stored = lo.Must(trident.Inspect(restored))
	defer stored.Close()
	row, _, err := trident.Get[struct{ Count int }](ctx, lo.Must(stored.Table("pages")), "home")
	fmt.Println(stored.Tables(), row.Count, err)
	// Output: [pages] 3 <nil>
}
