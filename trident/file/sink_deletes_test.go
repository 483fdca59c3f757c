package file_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/file/parquet"
	"github.com/galestream/gale/trident/tridenttest"
)

type stock struct{ Item, Count int64 }

type stockChange struct {
	Item, Count int64
	Deleted     bool `gale:"_deleted"`
}

// collect returns a sink that appends to rows.
func collect[T any](rows *[]T) coordinator.Sink {
	return trident.Deliver(func(_ context.Context, _ string, row T) error {
		*rows = append(*rows, row)
		return nil
	})
}

func changesIn(t *testing.T, source coordinator.Source, f batch.Format) (rows []stockChange) {
	topology := trident.New("reading")
	topology.Stream("changes", source, f).To("rows", collect(&rows))
	job, err := topology.Run(t.Context(), trident.Config{Temporary: true, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	lo.Must0(job.Close())
	return rows
}

func TestDeletesReachFoldersAndFunctions(t *testing.T) {
	t.Parallel()
	h, topology := tridenttest.New(t), trident.New("stock")
	in := tridenttest.NewInput[stock](h, 1)
	lines, columns := t.TempDir(), t.TempDir()
	var delivered []stockChange
	changes := topology.Table("stock", in.Source(), format.JSON[stock](), "item").Changes()
	changes.To("lines", file.Folder(lines))
	changes.To("columns", parquet.Folder(columns))
	changes.To("function", collect(&delivered))
	h.Start(topology)
	in.Feed(stock{1, 10})
	in.Feed(stock{1, 15})
	in.Remove(stock{Item: 1})
	h.Stop()

	want := []stockChange{{1, 10, false}, {1, 15, false}, {1, 15, true}}
	for name, got := range map[string][]stockChange{
		"JSON Lines": changesIn(t, file.Lines(filepath.Join(lines, "*.jsonl")), format.JSON[stockChange]()),
		"Parquet":    changesIn(t, parquet.Files(columns), format.Parquet[stockChange]()),
		"Deliver":    delivered,
	} {
		// A folder's files are read side by side.
		if name == "Deliver" && !slices.Equal(got, want) || !lo.ElementsMatch(got, want) {
			t.Errorf("%s has %v, want %v", name, got, want)
		}
	}
}

func TestFunctionThatWouldTakeADeleteForARowIsRefused(t *testing.T) {
	topology := trident.New("stock")
	in := tridenttest.NewInput[stock](tridenttest.New(t), 1)
	topology.Table("stock", in.Source(), format.JSON[stock](), "item").Changes().To("function", collect(new([]stock)))
	if err := topology.Err(); err == nil || !strings.Contains(err.Error(), "_deleted") {
		t.Errorf("got %v, want an error that names the field", err)
	}
}
