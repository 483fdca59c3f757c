package delta

import (
	"bytes"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/internal/batchid"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/kv"
)

var id = batchid.ID{Txid: 3, Attempt: batchid.Attempt{Epoch: 2, Counter: 1}}

func open(t testing.TB) *kv.DB {
	db := lo.Must(kv.Open(filepath.Join(t.TempDir(), "badger"), true, slog.Default()))
	t.Cleanup(func() { lo.Must0(db.Close()) })
	return db
}

func blocksOf(sizes ...int) [][]byte {
	return lo.Map(sizes, func(size, i int) []byte { return bytes.Repeat([]byte{byte('a' + i)}, size) })
}

// checkEntry reads entry 1 of a log from each of its blocks on, and then removes its deltas.
func checkEntry(t *testing.T, db *kv.DB, log string, want [][]byte) {
	t.Helper()
	view := db.Reader()
	defer view.Close()
	entry := lo.Must(ReadLogEntry(view, log, 1))
	read := func(first int) (got [][]byte, _ error) {
		err := entry.EachBlock(view, first, func() []byte { return nil }, func(number int, _ bool, data []byte) error {
			if number != first+len(got) {
				t.Errorf("block %d has the number %d", first+len(got), number)
			}
			got = append(got, data)
			return nil
		})
		return got, err
	}
	for first := range len(want) + 1 {
		if got, err := read(first); err != nil || !slices.EqualFunc(got, want[first:], bytes.Equal) {
			t.Errorf("from block %d on, %s has %d blocks that differ from the %d written: %v", first, log, len(got), len(want)-first, err)
		}
	}
	w := db.Writer()
	lo.Must0(errors.Join(entry.RemoveDeltas(w), w.Flush()))
	lo.Must0(w.Sweep([]byte{codec.KindDelta}, nil, func(key []byte) bool {
		t.Errorf("the key %x is left of %s", key, log)
		return false
	}))
}

func TestBlocksAreReadBackBeforeAndAfterTheCommit(t *testing.T) {
	db := open(t)
	for log, blocks := range map[string][][]byte{
		"small":             blocksOf(1, 100, 3),
		"just not a file":   blocksOf(MinFile-2, 1),
		"just a file":       blocksOf(MinFile-1, 1),
		"a file and a tail": blocksOf(10, MinFile, 20, MinFile-21, 1, 30),
	} {
		w := NewWriter(db, log, id)
		for _, data := range blocks {
			lo.Must(w.Append(data, Checksum(data)))
		}
		for i, b := range w.Blocks() {
			if data, err := w.Read(nil, b); !bytes.Equal(data, blocks[i]) {
				t.Errorf("before the commit, block %d of %s differs: %v", i, log, err)
			}
		}
		commit := db.Writer()
		lo.Must0(Finish(db, commit, w))
		WriteLogEntry(commit, 1, w.Ref())
		lo.Must0(commit.Flush())
		checkEntry(t, db, log, blocks)
	}
}

// formatOneEntry returns the body of a log entry that lists a delta of each task.
func formatOneEntry(deltas ...[]byte) []byte {
	entry := codec.AppendNumbers(nil, 3, 2, 1)
	for task, data := range deltas {
		entry = codec.AppendNumbers(entry, uint64(task), uint64(len(data)), xxh3.Hash(data))
	}
	return entry
}

func TestTheDeltasOfFormatOneAreBlocks(t *testing.T) {
	db := open(t)
	deltas := blocksOf(5, MinFile, 20_000)
	w := db.Writer()
	for task, data := range deltas {
		key := codec.AppendName(codec.AppendFixed([]byte{'d'}, 3, 2, 1), "log")
		key = codec.AppendFixed(key, uint64(task), xxh3.Hash(data))
		if len(data) < MinFile {
			lo.Must0(w.SetBlob(key, data))
			continue
		}
		file := lo.Must(db.CreateFile(key))
		lo.Must0(errors.Join(file.Append(data), db.SyncFiles(file)))
	}
	w.Set(LogKey("log", 1), codec.Seal(LogKey("log", 1), formatOneEntry(deltas...)))
	lo.Must0(w.Flush())
	checkEntry(t, db, "log", deltas)
}

func FuzzLogEntry(f *testing.F) {
	f.Add(formatOneEntry())
	f.Add(formatOneEntry(blocksOf(20, MinFile)...))
	for _, size := range []int64{20, MinFile, 1 << 47, -1} {
		sealed := encodeLogEntry(nil, Ref{Batch: id, Size: size, indexSize: 9, checksum: 4})
		f.Add(sealed[:len(sealed)-8])
	}
	db := open(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		entry, ok := decodeLogEntry("", nil, codec.Seal(nil, bytes.Clone(body)))
		if !ok {
			return
		}
		if ref := entry.Deltas[0]; ref.indexSize > 0 {
			if again, _ := decodeLogEntry("", nil, encodeLogEntry(nil, ref)); !slices.Equal(again.Deltas, entry.Deltas) {
				t.Fatalf("%+v comes back as %+v", entry, again)
			}
		}
		err := entry.EachBlock(db.Reader(), 0, func() []byte { return nil }, func(int, bool, []byte) error { return nil })
		if entry.Size() > 0 && !errors.Is(err, kv.ErrCorrupt) {
			t.Fatalf("the store has no delta, and got %v", err)
		}
	})
}

func FuzzIndex(f *testing.F) {
	f.Add(encodeIndex([]Block{{size: 3, checksum: 1}, {size: 300, checksum: 2}}), int64(303))
	f.Add(encodeIndex([]Block{{size: 1 << 47}}), int64(5))
	f.Fuzz(func(t *testing.T, index []byte, size int64) {
		blocks, ok := decodeIndex(index, size)
		for _, b := range blocks {
			if ok && (b.offset < 0 || b.size < 0 || b.offset+b.size > size) {
				t.Fatalf("%+v lies outside %d bytes", b, size)
			}
		}
	})
}
