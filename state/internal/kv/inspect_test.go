package kv

import (
	"bufio"
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Badger's compactors start within a second of an Open, and panic or lose data at a bad block.
func TestABadBlockIsNeverCompacted(t *testing.T) {
	db := open(t)
	w := db.Writer()
	must(t, errors.Join(w.SetBlob([]byte("blob"), bytes.Repeat([]byte{1}, 5*ChunkSize)), w.Flush(), db.Close()))
	path := filepath.Join(db.dir, "000001.sst")
	sound, err := os.ReadFile(path)
	must(t, err)
	// The second block's value ends shortly before its trailer, which has lengths and the checksum.
	trailer := 2*ChunkSize + bytes.IndexFunc(sound[2*ChunkSize:], func(r rune) bool { return r != 1 })
	for at := trailer - 1; at < trailer+20; at++ {
		data := bytes.Clone(sound)
		data[at] ^= 0x40
		must(t, os.WriteFile(path, data, 0o600))
		db, err := Open(db.dir, false, slog.Default())
		must(t, err)
		if err := db.Damage(); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "000001.sst") || db.store.(*badgerStore).db.Opts().NumCompactors != 0 {
			t.Errorf("with byte %d changed there are %d compactors, and the damage is %v", at, db.store.(*badgerStore).db.Opts().NumCompactors, err)
		}
		must(t, db.Reclaim(-1))
		r := db.Reader()
		if _, found, err := r.Get(nil, chunkKey([]byte("blob"), 3)); !found {
			t.Errorf("a later block is lost: %v", err)
		}
		r.Close()
		must(t, db.Close())
	}
}

// realLog returns what Badger has put in its log for three transactions, and where the last begins.
func realLog(t testing.TB) (log []byte, last int) {
	db := open(t)
	for _, size := range []int{0, 300, ChunkSize} {
		last = len(log)
		w := db.Writer()
		w.Set([]byte("key"), bytes.Repeat([]byte{0xff}, size))
		must(t, w.Flush())
		data, err := os.ReadFile(filepath.Join(db.dir, "00001.mem"))
		must(t, err)
		// A transaction ends in a key, its number and a checksum.
		log = data[:bytes.LastIndex(data, []byte("!badger!txn"))+len("!badger!txn")+8+1+4]
	}
	return log, last
}

func TestALogIsCheckedToItsLastEntry(t *testing.T) {
	log, last := realLog(t)
	copy(log[last+3:], "\xff\xff\xff\xff\x0f") // a value of 4 GiB
	if checkLog(bufio.NewReader(bytes.NewReader(log))) == nil {
		t.Error("Badger would be left to allocate that")
	}
}

func FuzzLog(f *testing.F) {
	sound, last := realLog(f)
	for at := range 8 {
		f.Add(uint(last+at), uint8(at+1), []byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"))
	}
	f.Fuzz(func(t *testing.T, at uint, torn uint8, noise []byte) {
		log := bytes.Clone(sound)
		rest := log[at%uint(len(log)):]
		clear(rest[:min(len(rest), int(torn))])
		for _, crashed := range [][]byte{log, log[:max(logHeaderSize, len(log)-len(rest))]} {
			if err := checkLog(bufio.NewReader(bytes.NewReader(crashed))); err != nil {
				t.Errorf("what a crash may leave is refused: %v", err)
			}
		}
		copy(rest, noise)
		_ = checkLog(bufio.NewReader(bytes.NewReader(log))) // either answer will do
	})
}
