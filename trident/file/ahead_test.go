package file_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// writeArchives writes files of several chunks each, one of which is plain, and returns their lines in order.
func writeArchives(j *job) (lines []string) {
	for i := range 5 {
		text := numbered(fmt.Sprint(i, strings.Repeat(" ", 200)), 0, 4000)
		lines = append(lines, strings.Split(strings.TrimSuffix(text, "\n"), "\n")...)
		if i != 3 {
			text = zipped(text)
		}
		j.write(fmt.Sprint(i, ".log"), text)
		j.age(fmt.Sprint(i, ".log"), 10-i)
	}
	return lines
}

func TestArchivesKeepTheirOrderWhileTheyAreDecodedAhead(t *testing.T) {
	scenario(t, "bounded", "*.log", false, func(j *job) {
		want := writeArchives(j)
		j.must(j.drain(quiet))
		if got := j.texts(); !slices.Equal(got, want) {
			j.t.Errorf("got %d lines, want %d in order", len(got), len(want))
		}
	})
}

func TestArchivesAreReadSideBySideAcrossCrashes(t *testing.T) {
	scenario(t, "bounded", "*.log", false, func(j *job) {
		want := writeArchives(j)
		j.anyOrder = true
		j.limit.Rows = 3000
		for range 4 {
			j.must(j.step(quiet))
			j.crash()
		}
		j.must(j.drain(quiet))
		got := j.texts()
		if slices.Equal(got, want) {
			j.t.Error("the files were read one after another")
		}
		slices.SortStableFunc(got, func(a, b string) int { return int(a[0]) - int(b[0]) })
		if !slices.Equal(got, want) {
			j.t.Errorf("got %d lines, want %d, each file's in order", len(got), len(want))
		}
	})
}

func TestDamageThatIsFoundAheadNamesItsFile(t *testing.T) {
	scenario(t, "bounded", "*.log", false, func(j *job) {
		writeArchives(j)
		whole := j.content("1.log")
		j.write("1.log", whole[:len(whole)-8]+"checksum")
		j.anyOrder = true
		j.expectRefusal("1.log")
	})
}

func TestASinkGetsArchivesRowsInOrder(t *testing.T) {
	const files, rows = 3, 40_000
	root := t.TempDir()
	var want strings.Builder
	for i := range files {
		text := strings.Join(lo.Times(rows, func(n int) string { return fmt.Sprintf("{\"n\":%d}\n", i*rows+n) }), "")
		want.WriteString(text)
		lo.Must0(os.WriteFile(filepath.Join(root, fmt.Sprint(i, ".gz")), []byte(zipped(text)), 0o600))
	}
	topology := trident.New("copy")
	topology.Stream("in", file.Lines(filepath.Join(root, "*.gz")), format.JSON[number]()).To("out", file.Folder(filepath.Join(root, "out")))
	job := lo.Must(topology.Run(t.Context(), trident.Config{Dir: filepath.Join(root, "state"), Logger: slog.New(slog.DiscardHandler)}))
	lo.Must0(job.Close())
	var got strings.Builder
	for _, path := range lo.Must(filepath.Glob(filepath.Join(root, "out", "*.jsonl"))) {
		got.Write(lo.Must(os.ReadFile(path)))
	}
	if got.String() != want.String() {
		t.Errorf("the sink got %d bytes, which are not the input's %d in order", got.Len(), want.Len())
	}
}

func TestAnArchiveThatEndsWithABatchMayBeDeleted(t *testing.T) {
	scenario(t, "bounded", "*.gz", false, func(j *job) {
		j.write("a.gz", zipped("a1\na2\n"))
		j.age("a.gz", 1)
		j.write("b.gz", zipped("b1\n"))
		j.anyOrder = true
		j.take(2)
		j.stop()
		j.remove("a.gz")
		j.expect("a1 a2 b1")
	})
}
