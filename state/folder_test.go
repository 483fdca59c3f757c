package state

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/storedformat"
	"github.com/galestream/gale/state/internal/folder"
)

func list(t *testing.T, dir string) []string {
	names, err := fs.Glob(os.DirFS(dir), "*")
	must(t, err)
	return names
}

func openError(dir string, o Options) error {
	s, err := Open(dir, o)
	if err == nil {
		return s.Close()
	}
	return err
}

func TestASecondOpenIsRefused(t *testing.T) {
	j := newJob(t, 0)
	wantError(t, openError(j.dir, Options{}), ErrLocked)
	j.run(pairs{"a": "1"})
	j.reopen()
	j.check()
}

func TestAFlusherThatIsRefusedStaysUntouched(t *testing.T) {
	dir := t.TempDir()
	wantError(t, openError(dir, Options{MustExist: true}), ErrNoStore)
	wantError(t, openError(filepath.Join(dir, "missing"), Options{MustExist: true}), ErrNoStore)
	notes := filepath.Join(dir, "notes.txt")
	must(t, os.WriteFile(notes, nil, 0o600))
	wantError(t, openError(dir, Options{}), ErrNoStore)
	if openError(notes, Options{}) == nil {
		t.Error("a file was opened as a folder")
	}
	if names := list(t, dir); !slices.Equal(names, []string{"notes.txt"}) {
		t.Errorf("the folder holds %q", names)
	}
}

func TestAFreshVolumeCountsAsEmpty(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, ".keep"), nil, 0o600))
	must(t, openError(dir, Options{}))
	must(t, openError(dir, Options{MustExist: true}))
}

func TestANewStoreIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	dir := filepath.Join(t.TempDir(), "new", "state")
	must(t, openError(dir, Options{}))
	for _, name := range append(list(t, dir), ".") {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestAnInterruptedCreationIsCompleted(t *testing.T) {
	for _, step := range []string{"state/create-marker", "state/create-head"} {
		dir := t.TempDir()
		stop := failAt(step, 1)
		wantError(t, openError(dir, Options{}), errInjected)
		stop()
		wantError(t, openError(dir, Options{MustExist: true}), ErrNoStore)
		must(t, openError(dir, Options{}))
	}
}

func TestAStoreThatLostItsFilesIsNotAFreshStart(t *testing.T) {
	for _, name := range []string{folder.BadgerDir, folder.MarkerFile, filepath.Join(folder.BadgerDir, "MANIFEST")} {
		j := newJob(t, 0)
		j.run(pairs{"a": "1"})
		must(t, j.store.Close())
		must(t, os.RemoveAll(filepath.Join(j.dir, name)))
		before := list(t, filepath.Join(j.dir, folder.BadgerDir))
		wantError(t, openError(j.dir, Options{}), ErrCorrupt)
		if after := list(t, filepath.Join(j.dir, folder.BadgerDir)); !slices.Equal(before, after) {
			t.Errorf("without %s, the refusal changed %q to %q", name, before, after)
		}
	}
}

func TestALostWriteAheadLogIsNotAnOlderStore(t *testing.T) {
	j := newJob(t, 0)
	j.run(pairs{"a": "1"})
	must(t, j.store.Close())
	older := copyDir(t, j.dir)
	j.open()
	j.run(pairs{"a": "2"})
	marker, err := os.ReadFile(filepath.Join(j.dir, folder.MarkerFile))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(older, folder.MarkerFile), marker, 0o600))
	wantError(t, openError(older, Options{}), ErrCorrupt)
}

func TestEmptyLogFilesAreMended(t *testing.T) {
	j := newJob(t, 0)
	j.run(pairs{"a": "1"})
	must(t, j.store.Close())
	for _, name := range []string{"00009.mem", "000009.vlog"} {
		must(t, os.WriteFile(filepath.Join(j.dir, folder.BadgerDir, name), nil, 0o600))
	}
	j.open()
	j.check()
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	for _, v := range [][2]int{{99, 1}, {storedformat.Version, 99}} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, folder.MarkerFile), fmt.Appendf(nil, "gale state\nformat %d\nrows %d\nmore\n", v[0], v[1]), 0o600))
		err := openError(dir, Options{})
		wantError(t, err, ErrFormat)
		if want := fmt.Sprintf("has format %d with row encoding %d", v[0], v[1]); !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAStoreInUseIsNotTakenForDamagedWithoutItsLockFile(t *testing.T) {
	j := newJob(t, 0)
	j.run(pairs{"a": "1"})
	must(t, os.Remove(filepath.Join(j.dir, folder.LockFile)))
	wantError(t, openError(j.dir, Options{}), ErrLocked)
	j.run(pairs{"a": "2"})
	j.reopen()
	j.check()
}
