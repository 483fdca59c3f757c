package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/folder"
)

// imaged returns a job in which one shard has enough keys to be written as an image, and those keys.
func imaged(t *testing.T) (*job, []string) {
	j := newJob(t, 0)
	var keys []string
	changes := pairs{}
	for key := range numbered(0, 100_000, "") {
		if ownerOf(key, Shards) == 7 {
			keys, changes[key] = append(keys, key), strings.Repeat("a", 1000)
		}
	}
	j.run(changes)
	j.flushAll()
	return j, keys
}

func images(t *testing.T, dir string, want int) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, folder.BadgerDir, "70*.blob")) // codec.KindPage, in hexadecimal
	must(t, err)
	if len(files) != want {
		t.Fatalf("there are %d images, want %d", len(files), want)
	}
	return files
}

func TestAnImageLastsUntilItsLastPageIsReplaced(t *testing.T) {
	for _, memory := range []int64{1 << 30, 1} { // from memory alone, and merged with the old pages
		j, keys := imaged(t)
		j.memory = memory
		first := images(t, j.dir, 1)[0]
		change := func(keys []string, value string) {
			changes := pairs{}
			for _, key := range keys {
				changes[key] = value
			}
			j.reopen()
			j.run(changes)
			j.flushAll()
			j.reopen()
			j.check()
		}

		change(keys[:3], "few")
		if images(t, j.dir, 1)[0] != first {
			t.Error("three keys made a new image")
		}
		change(keys, strings.Repeat("b", 1000))
		if images(t, j.dir, 1)[0] == first {
			t.Error("a change of every key left the old image")
		}
		if n := len(storedKeys(t, j.store, codec.KindPage)); n != 1 {
			t.Errorf("%d pages are in Badger beside the image", n-1)
		}
		change(keys, deleted)
		images(t, j.dir, 0)
	}
}

func TestAnImageThatNoManifestListsIsDeleted(t *testing.T) {
	j, keys := imaged(t)
	changes := pairs{}
	for _, key := range keys {
		changes[key] = strings.Repeat("b", 2000)
	}
	j.run(changes)
	stop := failAt("state/flush-image", 1)
	wantError(t, j.part.table.flushAll(), errInjected)
	stop()
	images(t, j.dir, 2)

	j.reopen()
	for _, key := range keys {
		changes[key] = strings.Repeat("c", 1000)
	}
	j.run(changes)
	j.flushAll()
	images(t, j.dir, 1)
	j.check()
	must(t, j.store.Drop(j.nextID(), []string{"t"}, nil, nil))
	images(t, j.dir, 0)
}

func TestDamageToAnImageIsNamed(t *testing.T) {
	j, _ := imaged(t)
	must(t, j.store.Close())
	for _, c := range []struct {
		want string
		harm func(path string) error
	}{
		{"is missing", os.Remove},
		{"fails its checksum", func(path string) error { return os.Truncate(path, 100_000) }},
		{"fails its checksum", func(path string) error { return os.WriteFile(path, make([]byte, 1<<20), 0o600) }},
	} {
		dir := copyDir(t, j.dir)
		image := images(t, dir, 1)[0]
		must(t, c.harm(image))
		err := readAll(t, dir, j.want)
		wantError(t, err, ErrCorrupt)
		if !strings.Contains(err.Error(), "of shard 7 of table t, in the file "+filepath.Base(image)+", "+c.want) {
			t.Errorf("got %v, want that a page %s", err, c.want)
		}
	}
}

func TestWhatAFlushStrandsAfterItsManifestGoesAtTheNextBatch(t *testing.T) {
	j, keys := imaged(t)
	changes := pairs{}
	for _, key := range keys {
		changes[key] = strings.Repeat("b", 1000)
	}
	j.run(changes)
	stop := failAt("state/flush-drop", 1)
	err := j.part.table.flushAll()
	stop()
	if err == nil {
		t.Fatal("the flush was not interrupted")
	}
	j.reopen()
	images(t, j.dir, 2)
	j.run(pairs{})
	must(t, j.part.AwaitFlush())
	images(t, j.dir, 1)
	j.check()
}
