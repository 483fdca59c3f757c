package durability

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/samber/lo"

	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident"
)

var keep = flag.String("keep", "", "the name of a new archive in testdata, for what this release writes")

// archives returns those in testdata whose names match a pattern.
func archives(t *testing.T, pattern string) map[string]files {
	all := map[string]files{}
	for _, name := range lo.Must(filepath.Glob(filepath.Join("testdata", pattern))) {
		archive, err := zip.OpenReader(name)
		must(t, err)
		all[filepath.Base(name)] = readFiles(t, archive)
		must(t, archive.Close())
	}
	return all
}

func writeArchive(t *testing.T, name string, f files) {
	file, err := os.OpenFile(filepath.Join("testdata", name+".zip"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	must(t, err)
	archive := zip.NewWriter(file)
	for _, name := range f.names() {
		lo.Must(lo.Must(archive.Create(name)).Write(f[name]))
	}
	must(t, errors.Join(archive.Close(), file.Close()))
}

// openEntry returns the first line of an entry of a cluster's log, and its JSON.
func openEntry(entry []byte) (header, text []byte) {
	header, frame, _ := bytes.Cut(entry, []byte("\n"))
	return header, lo.Must(zstd.DecodeTo(nil, frame))
}

var (
	versionLines  = regexp.MustCompile(`format \d+\nrows \d+`)
	recordVersion = regexp.MustCompile(`"record":\{"version":\d+`)
)

// versions returns all that a specimen says of its formats.
func versions(f files) string {
	header, text := openEntry(lo.Values(f.under("cluster/checkpoint"))[0])
	return fmt.Sprintf("%q", [][]byte{versionLines.Find(f["crashed/GALE"]), versionLines.Find(f["backup/file"]), header, recordVersion.Find(text)})
}

func TestTodaysFormatIsKept(t *testing.T) {
	today := specimen(t)
	kinds := lo.Map(today.names(), func(name string, _ int) string { return kindOf(name) })
	equal(t, "what the specimen lacks", lo.Without([]string{".sst", ".mem", "image", "delta file", "log", "deltas", "snapshots"}, kinds...), []string{})
	if *keep != "" {
		// The closed store has no kind of file that the crashed one lacks.
		writeArchive(t, *keep, lo.OmitBy(today, func(name string, _ []byte) bool { return strings.HasPrefix(name, "closed/") }))
	}
	if kept := lo.Map(lo.Values(archives(t, "format-*.zip")), func(f files, _ int) string { return versions(f) }); !slices.Contains(kept, versions(today)) {
		t.Errorf("no archive has the versions %s; add one with -keep", versions(today))
	}
}

func TestAJobGoesOnFromEveryFormat(t *testing.T) {
	for name, f := range archives(t, "format-*.zip") {
		goOn := func(t *testing.T, folder func() string) {
			wantState(t, folder(), specimenRecords, false)
			dir := folder()
			must(t, finish(t, trident.Config{Dir: dir}))
			wantState(t, dir, allRecords, true)
		}
		t.Run(name+"/store", func(t *testing.T) { goOn(t, func() string { return f.under("crashed").folder(t) }) })
		t.Run(name+"/backup", func(t *testing.T) {
			goOn(t, func() string {
				dir := t.TempDir()
				must(t, trident.Restore(t.Context(), dir, bytes.NewReader(f["backup/file"])))
				return dir
			})
		})
		t.Run(name+"/cluster", func(t *testing.T) {
			c, before, after := f.under("cluster").cluster(t, 3), t.TempDir(), t.TempDir()
			must(t, trident.Checkout(t.Context(), c.Storage(), before))
			wantState(t, before, specimenRecords, false)
			must(t, finish(t, workersOf(c, "a", "b", "c")...))
			must(t, trident.Checkout(t.Context(), c.Storage(), after))
			wantState(t, after, allRecords, true)
		})
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	today := specimen(t)
	refused := func(t *testing.T, words string, errs ...error) {
		t.Helper()
		for _, err := range errs {
			if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "damaged") {
				t.Errorf("got %v, want a refusal with %q", err, words)
			}
		}
	}
	newer := func(data []byte, version string) []byte {
		at := regexp.MustCompile(version + `\d+`).FindIndex(data)
		return slices.Concat(data[:at[0]], []byte(version+"99"), data[at[1]:])
	}
	onCluster := func(t *testing.T, words, folder string, change func([]byte) []byte) {
		f := today.under("cluster")
		f.put(folder, lo.MapValues(f.under(folder), func(data []byte, _ string) []byte { return change(data) }))
		c := f.cluster(t, 1)
		refused(t, words, trident.Checkout(t.Context(), c.Storage(), t.TempDir()), finish(t, workersOf(c, "a")...))
	}

	for version, words := range map[string]string{"format ": "has format 99", "rows ": "row encoding 99"} {
		t.Run("store's "+version, func(t *testing.T) {
			f := today.under("crashed")
			f["GALE"] = regexp.MustCompile(`checksum \w+`).ReplaceAll(newer(f["GALE"], version), []byte("checksum 0123456789abcdef"))
			dir := f.folder(t)
			refused(t, words, lo.T2(audit(t, dir)).B, finish(t, trident.Config{Dir: dir}))
			if !maps.EqualFunc(readFiles(t, os.DirFS(dir)), f, bytes.Equal) {
				t.Error("the refusal changed the folder")
			}
		})
		t.Run("backup's "+version, func(t *testing.T) {
			refused(t, words, trident.Restore(t.Context(), t.TempDir(), bytes.NewReader(newer(today["backup/file"], version))))
		})
		t.Run("snapshot's "+version, func(t *testing.T) {
			onCluster(t, words, "blobs/snapshots", func(data []byte) []byte { return newer(data, version) })
		})
	}
	for _, folder := range []string{"checkpoint", "log"} {
		t.Run(folder, func(t *testing.T) {
			onCluster(t, "has format 99", folder, func(data []byte) []byte { return newer(data, "gale entry ") })
		})
		t.Run("record in "+folder, func(t *testing.T) {
			onCluster(t, "format version 99", folder, func(data []byte) []byte {
				header, text := openEntry(data)
				return zstd.EncodeTo(slices.Concat(header, []byte("\n")), newer(text, `"version":`))
			})
		})
	}
	t.Run("record in a store and its backup", func(t *testing.T) {
		dir := t.TempDir()
		must(t, state.Restore(t.Context(), dir, bytes.NewReader(today["backup/file"]), func(record []byte) ([]byte, error) {
			return newer(record, `"version":`), nil
		}))
		var backup bytes.Buffer
		store := lo.Must(state.Open(dir, state.Options{}))
		must(t, errors.Join(lo.Must(store.Pin()).Snapshot(t.Context(), &backup), store.Close()))
		refused(t, "format version 99", lo.T2(audit(t, dir)).B, finish(t, trident.Config{Dir: dir}), trident.Restore(t.Context(), t.TempDir(), &backup))
	})
}
