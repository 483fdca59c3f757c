package file_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/file"
)

// A pipeline takes the source as it is. This shows what a job then does with it:
// the second run starts from the first one's positions, and sees only what is new.
func ExampleLines() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "lines")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	ctx := context.Background()
	source := file.Lines(filepath.Join(dir, "*.log"))
	positions := coordinator.Positions{}
	for run, text := range []string{"one\ntwo\n", "one\ntwo\nthree\n"} {
		check(os.WriteFile(filepath.Join(dir, "app.log"), []byte(text), 0o600))
		reader, err := source.Open(ctx, coordinator.Share{Tasks: 1, From: positions})
		check(err)
		progress, err := reader.Read(ctx, coordinator.Limit{Rows: 100, Bytes: 1 << 20}, func(r *batch.Records) {
			for i, item := range r.Items {
				fmt.Printf("run %d, line %d: %s\n", run+1, item.Offset, r.Value(i))
			}
		})
		check(err)
		check(reader.Close())
		maps.Copy(positions, progress.Moved)
	}
	// Output:
	// run 1, line 1: one
	// run 1, line 2: two
	// run 2, line 3: three
}
