package parquet_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/file/parquet"
)

func ExampleFolder() {
	dir := lo.Must(os.MkdirTemp("", "parquet"))
	defer func() { lo.Must0(os.RemoveAll(dir)) }()
	input, output := filepath.Join(dir, "app.log"), filepath.Join(dir, "archive")
	lo.Must0(os.WriteFile(input, []byte("started\nstopped\n"), 0o600))

	t := trident.New("archive")
	t.Stream("log", file.Lines(input), format.Text("line")).To("archive", parquet.Folder(output))
	job := lo.Must(t.Run(context.Background(), trident.Config{Dir: filepath.Join(dir, "state")}))
	lo.Must0(job.Close())

	fmt.Println(len(lo.Must(filepath.Glob(filepath.Join(output, "*.parquet")))), "file")
	// Output: 1 file
}
