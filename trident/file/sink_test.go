package file_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

type number struct {
	N int `json:"n"`
}

var spec = coordinator.SinkSpec{Job: "copy", Name: "out", Schema: lo.Must(batch.SchemaOf[number]())}

func markerAt(txid uint64) coordinator.Marker {
	return lo.Ternary(txid == 0, coordinator.Marker{}, coordinator.Marker{Incarnation: "first", Txid: txid})
}

func delivery(from, to uint64, numbers ...int) coordinator.Delivery {
	w := lo.Must(batch.NewWriter[number](""))
	for _, n := range numbers {
		lo.Must0(w.Write(&number{n}))
	}
	return coordinator.Delivery{From: markerAt(from), To: markerAt(to), Rows: []*batch.Batch{w.Finish()}}
}

func openFolder(t *testing.T, dir string) coordinator.Writer {
	w := lo.Must(file.Folder(dir).Open(t.Context(), spec))
	t.Cleanup(func() { w.Close() })
	return w
}

func names(dir string) []string {
	return lo.Map(lo.Must(os.ReadDir(dir)), func(e os.DirEntry, _ int) string { return e.Name() })
}

func finished(dir string) []string { return lo.Must(filepath.Glob(filepath.Join(dir, "*.jsonl"))) }

// consume reads the finished files in the order of their names, and deletes them.
func consume(t *testing.T, dir string) (numbers []int) {
	t.Helper()
	for _, path := range finished(dir) {
		text := string(lo.Must(os.ReadFile(path)))
		lo.Must0(os.Remove(path))
		if !strings.HasSuffix(text, "\n") {
			t.Fatalf("%s is empty or cut off", path)
		}
		for line := range strings.Lines(text) {
			var row number
			lo.Must0(json.Unmarshal([]byte(line), &row))
			numbers = append(numbers, row.N)
		}
	}
	return numbers
}

var bookkeeping = []string{".gale-lock", ".gale-marker"}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want an error with %q", err, part)
	}
}

func TestFilesSortInDeliveryOrderAndNoneIsEmpty(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "out")
	w := openFolder(t, dir)
	for _, d := range []coordinator.Delivery{delivery(0, 9, 1, 2), delivery(9, 10, 3), delivery(10, 11), delivery(11, 100, 4), delivery(100, 101)} {
		lo.Must0(w.Write(t.Context(), d))
	}
	equal(t, len(finished(dir)), 3)
	equal(t, string(lo.Must(os.ReadFile(finished(dir)[0]))), "{\"n\":1}\n{\"n\":2}\n")
	equal(t, consume(t, dir), []int{1, 2, 3, 4})
	equal(t, names(dir), bookkeeping)
	equal(t, lo.Must(w.Marker(t.Context())), markerAt(101))
}

func TestOutputHasOrdinaryPermissions(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	mode := func(path string) os.FileMode { return lo.Must(os.Stat(path)).Mode() }
	lo.Must0(errors.Join(os.Mkdir(at("folder"), 0o777), os.WriteFile(at("file"), nil, 0o666)))
	lo.Must0(openFolder(t, at("out")).Write(t.Context(), delivery(0, 1, 1)))
	equal(t, mode(at("out")), mode(at("folder")))
	equal(t, mode(finished(at("out"))[0]), mode(at("file")))
}

func TestFolderInfoAndBadArguments(t *testing.T) {
	t.Chdir(t.TempDir())
	equal(t, file.Folder("./out/").Info(), coordinator.SinkInfo{Output: "folder " + lo.Must(filepath.Abs("out")) + " (jsonl)", TakesParts: true, Deletes: true, Pace: time.Second})
	equal(t, file.Folder("out", file.Every(time.Minute)).Info().Pace, time.Minute)
	lo.Must0(os.WriteFile("taken", nil, 0o600))
	for want, sink := range map[string]coordinator.Sink{
		"no output folder": file.Folder(""), "give zero or more": file.Folder("out", file.Every(-1)), "cannot create the output folder": file.Folder("taken"),
	} {
		_, err := sink.Open(t.Context(), spec)
		wantError(t, err, want)
	}
	equal(t, names("."), []string{"taken"})
}

func TestEachStepIsDurableBeforeTheNext(t *testing.T) {
	dir := t.TempDir()
	w := openFolder(t, dir)
	var steps []string
	defer failpoint.Set(func(step string) error {
		steps = append(steps, fmt.Sprint(strings.TrimPrefix(step, "folder/"), lo.Must(w.Marker(t.Context())).Txid, len(finished(dir))))
		return nil
	})()
	lo.Must0(w.Write(t.Context(), delivery(0, 7, 1)))
	// Each step shows the marker's txid and the number of finished files before it.
	equal(t, steps, []string{"write0 0", "sync-file0 0", "sync0 0", "write0 0", "sync-file0 0", "rename0 0", "sync7 0", "rename7 0", "sync7 1"})
}

// failing runs f, and fails its nth step with an error or, to leave no chance of tidying up, a panic.
func failing(t *testing.T, nth int, crash bool, f func() error) (failed bool) {
	t.Helper()
	errInjected := errors.New("injected")
	defer failpoint.Set(func(string) error {
		nth--
		if nth != 0 {
			return nil
		}
		failed = true
		if crash {
			panic(errInjected)
		}
		return errInjected
	})()
	defer func() {
		if v := recover(); v != nil && v != any(errInjected) {
			panic(v)
		}
	}()
	if err := f(); failed != errors.Is(err, errInjected) || !failed && err != nil {
		t.Fatalf("a step failed: %v; the error: %v", failed, err)
	}
	return failed
}

func TestFailureAtEachStepOfAWriteAndOfItsRecovery(t *testing.T) {
	for _, crash := range []bool{false, true} {
		for nth, failed := 1, true; failed; nth++ {
			dir := t.TempDir()
			w := openFolder(t, dir)
			lo.Must0(w.Write(t.Context(), delivery(0, 1, 1)))
			failed = failing(t, nth, crash, func() error { return w.Write(t.Context(), delivery(1, 2, 2, 3)) })
			lo.Must0(w.Close())
			got := consume(t, dir)
			for again := 1; failing(t, again, false, func() (err error) {
				w, err = file.Folder(dir).Open(t.Context(), spec)
				return err
			}); again++ {
				got = append(got, consume(t, dir)...)
			}

			// The repeat has grown, as it does when more batches have committed meanwhile.
			rest := delivery(1, 3, 2, 3, 4)
			if lo.Must(w.Marker(t.Context())) == markerAt(2) {
				rest = delivery(2, 3, 4)
			}
			lo.Must0(errors.Join(w.Write(t.Context(), rest), w.Close()))
			got = append(got, consume(t, dir)...)
			if !slices.Equal(got, []int{1, 2, 3, 4}) || !slices.Equal(names(dir), bookkeeping) {
				t.Fatalf("step %d, crash %v: got %v, and %q are left", nth, crash, got, names(dir))
			}
		}
	}
}

func TestOnlyOneWriterAdvancesTheMarker(t *testing.T) {
	dir := t.TempDir()
	first := openFolder(t, dir)
	lo.Must0(first.Write(t.Context(), delivery(0, 1, 1)))
	wantError(t, first.Write(t.Context(), delivery(0, 1, 1)), "has changed")
	wantError(t, first.Write(t.Context(), delivery(2, 3, 3)), "has changed")
	_, err := file.Folder(dir).Open(t.Context(), spec)
	wantError(t, err, "another sink is writing")

	lo.Must0(os.Remove(filepath.Join(dir, ".gale-lock")))
	second := openFolder(t, dir)
	wantError(t, first.Write(t.Context(), delivery(1, 2, -2)), "removed or replaced")
	lo.Must0(second.Write(t.Context(), delivery(1, 2, 2)))
	equal(t, consume(t, dir), []int{1, 2})
}

func TestFolderThatIsNotThisSinksIsRefused(t *testing.T) {
	dir := t.TempDir()
	w := openFolder(t, dir)
	lo.Must0(errors.Join(w.Write(t.Context(), delivery(0, 1, 1)), w.Close()))
	refused := func(spec coordinator.SinkSpec, part string) error {
		t.Helper()
		_, err := file.Folder(dir).Open(t.Context(), spec)
		wantRefusal(t, err, part)
		return err
	}
	for _, other := range []coordinator.SinkSpec{{Job: "other", Name: "out"}, {Job: "copy", Name: "other"}} {
		equal(t, errors.Is(refused(other, `sink "out" of job "copy"`), trident.ErrMarker), true)
	}
	marker := filepath.Join(dir, ".gale-marker")
	for text, want := range map[string]string{
		"": "damaged", "{}": "damaged", `{"version":1,"txid":1,"file":"../x"}`: "damaged", `{"version":3}`: "format 3",
	} {
		lo.Must0(os.WriteFile(marker, []byte(text), 0o600))
		_ = refused(spec, want)
	}
	lo.Must0(os.Remove(marker))
	equal(t, errors.Is(refused(spec, "no .gale-marker"), trident.ErrMarker), true)
	equal(t, consume(t, dir), []int{1})
}

func TestMarkerThatWentBackWithoutItsFilesIsRefused(t *testing.T) {
	dir := t.TempDir()
	marker := filepath.Join(dir, ".gale-marker")
	w := openFolder(t, dir)
	lo.Must0(w.Write(t.Context(), delivery(0, 1, 1)))
	older := lo.Must(os.ReadFile(marker))
	lo.Must0(errors.Join(w.Write(t.Context(), delivery(1, 2, 2)), w.Close(), os.WriteFile(marker, older, 0o600)))
	_, err := file.Folder(dir).Open(t.Context(), spec)
	wantRefusal(t, err, "remove the files after that txid")

	lo.Must0(os.Remove(lo.Must(filepath.Glob(filepath.Join(dir, "*2-*.jsonl")))[0]))
	lo.Must0(openFolder(t, dir).Write(t.Context(), delivery(1, 2, 2)))
	equal(t, consume(t, dir), []int{1, 2})
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	dir, others := t.TempDir(), []string{".hidden.tmp", "notes.jsonl"}
	for _, name := range others {
		lo.Must0(os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	openFolder(t, dir)
	equal(t, names(dir), append([]string{".gale-lock"}, others...))
}
