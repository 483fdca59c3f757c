package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/frame"
)

func snapshotOf(t testing.TB, s *Store) []byte {
	pin, err := s.Pin()
	must(t, err)
	defer pin.Release()
	var out bytes.Buffer
	must(t, pin.Snapshot(t.Context(), &out))
	return out.Bytes()
}

func restore(t *testing.T, dir string, snapshot []byte) error {
	return Restore(t.Context(), dir, bytes.NewReader(snapshot), func(record []byte) ([]byte, error) { return record, nil })
}

func damageIn(t testing.TB, s *Store) error {
	damage, err := s.Verify(t.Context(), Checks{
		Table:   func(string, *batch.Column, *batch.Column) error { return nil },
		Journal: func(string, uint64, []byte) error { return nil },
	})
	must(t, err)
	return errors.Join(damage...)
}

// restored returns a job that carries on from a snapshot of j.
func (j *job) restored(t *testing.T) *job {
	next := &job{t: t, dir: t.TempDir(), want: j.want}
	must(t, restore(t, next.dir, snapshotOf(t, j.store)))
	next.open()
	t.Cleanup(func() { must(t, next.store.Close()) })
	must(t, damageIn(t, next.store))
	return next
}

func TestRestoredStoreCarriesOn(t *testing.T) {
	j := damageable(t)
	id, key := j.nextID(), []byte("placed")
	shard := (ShardOf(batch.HashKey(key)) + 1) % Shards
	placed, part := keysOf(string(key)), j.store.Table("placed").Part(0, 1)
	placed.Hashes[0] = HashIn(shard, key)
	_, err := part.Load(id, j.store.Head().Batch, []Keys{placed})
	must(t, err)
	_, err = part.Stage(placed.Keys)
	must(t, err)
	for _, entry := range []string{"x", "y", "x"} {
		must(t, j.store.Append("j", id, []byte(entry)))
	}
	must(t, errors.Join(j.store.Commit(id, []byte("record")), j.store.Trim("j", 3)))

	next := j.restored(t)
	next.check()
	pin, err := next.store.Pin()
	must(t, err)
	defer pin.Release()
	entries, err := journal(pin, "j")
	must(t, err)
	value, _, err := pin.getIn(next.store.Table("placed"), shard, key)
	must(t, err)
	if got := fmt.Sprintf("%v %v %s %s %d", entries, pin.Backlog("j"), value, pin.Head().Record, pin.Head().Batch.Txid); got != "[4:x 4:y 4:x] {3 1 3} placed record 4" {
		t.Fatal(got)
	}
	next.run(numbered(2500, 3500, "later"))
	next.reopen()
	next.check()
	must(t, next.store.Trim("j", 4))
	next.flushAll()
	if left := storedKeys(t, next.store, codec.KindDelta); len(left) > 0 {
		t.Fatalf("%d deltas are left", len(left))
	}
}

func TestRestoreOfMoreThanItsMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("40 MiB of state")
	}
	j := newJob(t, 0)
	j.run(numbered(0, 20_000, strings.Repeat("v", restoreMemory/15_000)))
	j.restored(t).check()
}

func TestBadSnapshotLeavesNothing(t *testing.T) {
	good, rng := snapshotOf(t, damageable(t).store), rand.New(rand.NewPCG(1, 1))
	refused := func(snapshot []byte, class error, words string) {
		t.Helper()
		root := t.TempDir()
		err := restore(t, filepath.Join(root, "a", "b"), snapshot)
		wantError(t, err, class)
		if left, _ := os.ReadDir(root); len(left) > 0 || !strings.Contains(err.Error(), words) {
			t.Fatalf("got %v and the files %v, want %q and none", err, left, words)
		}
	}
	refused(nil, ErrSnapshot, "does not begin")
	refused(bytes.Replace(good, []byte("format 2"), []byte("format 3"), 1), ErrFormat, "format 3")
	refused(good[:len(good)-frame.HeaderSize], ErrSnapshot, "cut short")
	refused(append(slices.Clone(good), 0), ErrSnapshot, "more follows")
	for range 5 {
		at, flipped := 40+rng.IntN(len(good)-40), slices.Clone(good)
		flipped[at] ^= 1 << rng.IntN(8)
		refused(flipped, ErrSnapshot, "checksum")
		refused(good[:at], ErrSnapshot, "cut short")
	}
	last := len(good) - frame.HeaderSize
	refused(slices.Concat(good[:last-frame.HeaderSize-len("\x01j\x03entry")], good[last:]), ErrSnapshot, "checksum")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, Restore(ctx, t.TempDir(), bytes.NewReader(good), func(r []byte) ([]byte, error) { return r, nil }), context.Canceled)
}

func TestKilledRestoreIsNoStoreAndCanBeRepeated(t *testing.T) {
	j := damageable(t)
	snapshot := snapshotOf(t, j.store)
	var killed []string
	dir := t.TempDir()
	stop := failpoint.Set(func(step string) error {
		if step == "state/restore-move" {
			killed = append(killed, copyDir(t, dir))
		}
		return nil
	})
	must(t, restore(t, dir, snapshot))
	stop()
	if err := restore(t, dir, snapshot); err == nil || !strings.Contains(err.Error(), "not empty") || len(killed) != 2 {
		t.Fatalf("got %v, after %d moves", err, len(killed))
	}
	must(t, readAll(t, dir, j.want))
	for _, dir := range killed {
		wantError(t, readAll(t, dir, j.want), ErrNoStore)
		must(t, restore(t, dir, snapshot))
		must(t, readAll(t, dir, j.want))
	}
}

func sizeOf(t *testing.T, dir string) (size int64) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		info, _ := os.Stat(path)
		if err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestDropIsAtomicAndGivesTheSpaceBack(t *testing.T) {
	for _, crashAt := range []int{0, 1, 100} {
		j := damageable(t)
		j.run(numbered(0, 2000, strings.Repeat("v", 2000)))
		stop := failAt("state/drop", crashAt)
		err := j.store.Drop(j.nextID(), []string{"t"}, nil, []byte("dropped"))
		stop()
		if crashAt > 0 {
			wantError(t, err, errInjected)
		} else {
			must(t, err)
		}
		j.reopen()
		j.want = pairs{}
		j.check()
		must(t, j.store.Close())
		if size := sizeOf(t, j.dir); size > 1200<<10 { // Badger keeps a file of 1 MiB
			t.Errorf("crash at %d: %d bytes are left", crashAt, size)
		}
		j.open()
		if left := slices.Concat(storedKeys(t, j.store, codec.KindPage), storedKeys(t, j.store, codec.KindManifest), storedKeys(t, j.store, codec.KindDelta)); len(left) != 1 {
			t.Errorf("crash at %d: %d keys are left, want the journal's alone", crashAt, len(left))
		}
		j.run(numbered(0, 10, "anew"))
		j.reopen()
		j.check()
		must(t, damageIn(t, j.store))
	}
}
