package state

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/state/internal/delta"
	"github.com/galestream/gale/state/internal/folder"
)

func largeChanges(letter string) pairs { return numbered(0, 300, strings.Repeat(letter, 1000)) }

func deltaFiles(t *testing.T, dir string, want int) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, folder.BadgerDir, "*.blob"))
	must(t, err)
	if len(files) != want {
		t.Fatalf("%d deltas are in files, want %d", len(files), want)
	}
	return files
}

func TestADeltasFileLastsAsLongAsItIsNeeded(t *testing.T) {
	j := newJob(t, 0)
	j.prepare(largeChanges("a")) // a rival of the next commit
	j.run(largeChanges("b"))
	deltaFiles(t, j.dir, 1)
	j.prepare(largeChanges("c")) // never committed
	deltaFiles(t, j.dir, 2)
	j.reopen()
	deltaFiles(t, j.dir, 1)
	j.check()
	j.flushAll()
	deltaFiles(t, j.dir, 0)

	id := j.nextID()
	must(t, j.store.Append("j", id, make([]byte, delta.MinFile)))
	must(t, j.store.Commit(id, nil))
	deltaFiles(t, j.dir, 1)
	must(t, j.store.Trim("j", id.Txid))
	deltaFiles(t, j.dir, 0)

	j.run(largeChanges("d"))
	must(t, j.store.Drop(j.nextID(), []string{"t"}, nil, nil))
	deltaFiles(t, j.dir, 0)
}

// A new epoch needs room for its head, so it cannot be what frees a disk that a batch has filled.
func TestAnUncommittedDeltasFileGoesWithoutANewEpoch(t *testing.T) {
	j := newJob(t, 0)
	j.run(largeChanges("a"))
	j.prepare(largeChanges("b"))
	uncommitted := deltaFiles(t, j.dir, 2)[1]
	must(t, j.store.Close())
	deltaFiles(t, j.dir, 1)

	must(t, os.WriteFile(uncommitted, []byte("left by a crash"), 0o600))
	s, err := Open(j.dir, Options{})
	must(t, err)
	deltaFiles(t, j.dir, 1)
	must(t, s.Close())
	j.open()
	j.check()
}

func TestDamageToADeltasFileIsNamed(t *testing.T) {
	j := newJob(t, 0)
	j.run(largeChanges("a"))
	must(t, j.store.Close())
	for _, c := range []struct {
		want string
		harm func(path string) error
	}{
		{"is missing", os.Remove},
		{"fails its checksum", func(path string) error { return os.Truncate(path, 0) }},
		{"fails its checksum", func(path string) error { return os.Truncate(path, delta.MinFile) }},
		{"fails its checksum", func(path string) error { return os.WriteFile(path, make([]byte, 2*delta.MinFile), 0o600) }},
	} {
		dir := copyDir(t, j.dir)
		must(t, c.harm(deltaFiles(t, dir, 1)[0]))
		s, err := Open(dir, Options{})
		must(t, err)
		verified := errors.Join(damageIn(t, s), s.Close())
		for _, err := range []error{readAll(t, dir, j.want), verified} {
			wantError(t, err, ErrCorrupt)
			if !strings.Contains(err.Error(), "the delta of table t") || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want that the delta %s", err, c.want)
			}
		}
	}
}
