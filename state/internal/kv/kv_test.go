package kv

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/samber/lo"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) *DB {
	db, err := Open(t.TempDir(), true, slog.Default())
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func TestBlobsOfAnySize(t *testing.T) {
	db, key := open(t), []byte("blob")
	for _, size := range []int{1, ChunkSize - 1, ChunkSize, ChunkSize + 1, 5 << 20} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		r, w := db.Reader(), db.Writer()
		must(t, errors.Join(w.SetBlob(key, data), w.Flush()))
		if got, found, err := r.Blob(nil, key, int64(size)); !found || !bytes.Equal(got, data) {
			t.Errorf("a blob of %d bytes came back as %d: %v, %v", size, len(got), found, err)
		}
		r.Close()
		must(t, errors.Join(w.DeleteBlob(key, int64(size)), w.Flush()))
		must(t, w.Sweep(key, key, func(left []byte) bool { t.Errorf("%q is left", left); return false }))
	}
}

func TestEveryWriteIsSynced(t *testing.T) {
	if !open(t).store.(*badgerStore).db.Opts().SyncWrites {
		t.Error("a power cut could keep a later write and lose an earlier one")
	}
}

func TestAGroupAtItsLimitFitsAfterASpill(t *testing.T) {
	db := open(t)
	for _, size := range []int{0, ChunkSize, maxGroup - 1024} {
		w := db.Writer()
		must(t, w.SetBlob([]byte("before"), make([]byte, spillSize-ChunkSize/2)))
		for i := range maxGroup / (size + entryCost + 8) {
			w.Set(chunkKey([]byte("key-"), i), make([]byte, size))
		}
		must(t, w.Flush())
	}
}

func TestNoWriteFollowsOneThatFailed(t *testing.T) {
	db := open(t)
	w := db.Writer()
	w.Set(nil, nil) // Badger refuses an empty key
	w.Then(func() { t.Error("a failed write was reported durable") })
	first := w.Flush()
	w = db.Writer()
	w.Set([]byte("key"), nil)
	if err := w.Flush(); !errors.Is(first, ErrFailed) || !errors.Is(err, first) {
		t.Errorf("got %v, then %v", first, err)
	}
}

// signal is called for each write.
type signal func()

func (s signal) Write(p []byte) (int, error) { s(); return len(p), nil }

func TestNoWriteFollowsAFlushThatFailed(t *testing.T) {
	dir, logged := t.TempDir(), make(chan struct{})
	db, err := Open(dir, true, slog.New(slog.NewTextHandler(signal(sync.OnceFunc(func() { close(logged) })), nil)))
	must(t, err)
	must(t, os.Mkdir(filepath.Join(dir, "000001.sst"), 0o700))
	write := func(size int) error {
		w := db.Writer()
		return errors.Join(w.SetBlob([]byte("key"), make([]byte, size)), w.Flush())
	}
	_ = write(memtableSize + 3*spillSize) // its last part may be refused already
	<-logged
	if err := write(1); !errors.Is(err, ErrFailed) || !strings.Contains(err.Error(), "000001.sst") {
		t.Errorf("got %v", err)
	}
	must(t, db.Close())
}

func TestCloseGivesUpOnATableThatIsRefusedAndLosesNothing(t *testing.T) {
	db, err := Open(t.TempDir(), true, slog.New(slog.DiscardHandler))
	must(t, err)
	w := db.Writer()
	w.Set([]byte("key"), []byte("value"))
	must(t, w.Flush())
	// Badger takes a new name for each try, a second apart.
	taken := lo.Times(20, func(i int) string { return filepath.Join(db.dir, fmt.Sprintf("%06d.sst", i+1)) })
	for _, path := range taken {
		must(t, os.Mkdir(path, 0o700))
	}
	if err := db.Close(); !errors.Is(err, ErrFailed) || !strings.Contains(err.Error(), ".sst") {
		t.Errorf("got %v", err)
	}
	for _, path := range taken {
		must(t, os.Remove(path))
	}
	db, err = Open(db.dir, false, slog.Default())
	must(t, err)
	r := db.Reader()
	if value, _, err := r.Get(nil, []byte("key")); string(value) != "value" {
		t.Errorf("got %q, %v", value, err)
	}
	r.Close()
	must(t, db.Close())
}

func TestADeletedFolderIsNamedAndCanBeClosed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state", "badger")
	db, err := Open(dir, true, slog.New(slog.DiscardHandler))
	must(t, err)
	write := func() error {
		w := db.Writer()
		return errors.Join(w.SetBlob([]byte("key"), []byte("value")), w.Flush())
	}
	must(t, errors.Join(write(), os.RemoveAll(filepath.Dir(dir))))
	for _, err := range []error{write(), db.Close()} {
		if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "was deleted") {
			t.Error(err)
		}
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a part of the database is left: %v", err)
	}
}

func TestARefusalByTheSystemIsNoDamage(t *testing.T) {
	for _, cause := range []error{syscall.EDQUOT, syscall.ENFILE, syscall.EROFS} {
		if err := blame("dir", "file", errors.New("open file: "+cause.Error())); errors.Is(err, ErrCorrupt) {
			t.Error(err)
		}
	}
}

func TestLackOfRoomIsNamed(t *testing.T) {
	need := room{100, 100, 100}
	must(t, need.covers(need, "dir"))
	for want, free := range map[string]room{"MiB free": {99, 100, 100}, "99 inodes": {100, 99, 100}, "99 more files": {100, 100, 99}} {
		if err := free.covers(need, "dir"); !errors.Is(err, ErrNoSpace) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
