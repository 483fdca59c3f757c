package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/frame"
	"github.com/galestream/gale/state/internal/hot"
	"github.com/galestream/gale/state/internal/page"
)

// Each of these gives its input a checksum that fits, so as to reach what lies behind that.

func pairsOf(texts ...string) (data []byte) {
	for pair := range slices.Chunk(texts, 2) {
		data = codec.AppendPair(data, []byte(pair[0]), []byte(pair[1]), pair[1] != deleted)
	}
	return data
}

func sectionOf(shard byte, pairs []byte) []byte {
	return append(codec.AppendFixed([]byte{shard}, uint64(len(pairs))), pairs...)
}

// readPairs is a second reading of the format. It applies the pairs to into, with a prefix to each key.
func readPairs(data []byte, prefix string, into pairs) (wellFormed bool) {
	for r := bytes.NewBuffer(data); r.Len() > 0; {
		keyLen, err1 := binary.ReadUvarint(r)
		valueLen, err2 := binary.ReadUvarint(r)
		if left := uint64(r.Len()); err1 != nil || err2 != nil || keyLen > left || valueLen > left-keyLen+1 {
			return false
		}
		key := prefix + string(r.Next(int(keyLen)))
		if valueLen == 0 {
			delete(into, key)
		} else {
			into[key] = string(r.Next(int(valueLen - 1)))
		}
	}
	return true
}

func readSections(data []byte, into pairs) (wellFormed bool) {
	for len(data) >= 9 {
		shard, size, rest := data[0], binary.BigEndian.Uint64(data[1:]), data[9:]
		if size > uint64(len(rest)) || !readPairs(rest[:size], fmt.Sprint(shard, "/"), into) {
			return false
		}
		data = rest[size:]
	}
	return len(data) == 0
}

func repeatsAShard(delta []byte) bool {
	var shards []int
	for d := (codec.Decoder{Rest: delta}); d.More(); {
		shards = append(shards, lo.T2(d.Section()).A)
	}
	return len(lo.FindDuplicates(shards)) > 0
}

func hotPairs(t *Table) pairs {
	got := pairs{}
	for i := range t.shards {
		sh := &t.shards[i]
		sh.lock()
		for _, e := range sh.hot.All() {
			if e.Is(hot.Present) {
				got[fmt.Sprint(i, "/", string(e.Key()))] = string(e.Value())
			}
		}
		sh.unlock()
	}
	return got
}

func addDeltas(f *testing.F) {
	first := sectionOf(3, pairsOf("a", "1", "", "", "b", deleted))
	f.Add(slices.Concat(first, sectionOf(255, pairsOf("a", "2", "a", deleted, "c", "3"))))
	f.Add(slices.Concat(first, sectionOf(3, pairsOf("a", "again"))))
	f.Add(first[:len(first)-1])
}

// A delta is read in one way from a store's own log, and in another when it comes from another store.
func FuzzDelta(f *testing.F) {
	addDeltas(f)
	s := newJob(f, 0).store
	f.Fuzz(func(t *testing.T, delta []byte) {
		defer s.forget("fuzzed")
		table, want := s.Table("fuzzed"), pairs{}
		err := table.replayBlock(1, delta)
		if !readSections(delta, want) {
			wantError(t, err, ErrCorrupt)
		} else if err == nil {
			wantEqual(t, "the table", hotPairs(table), want)
		} else if !repeatsAShard(delta) {
			t.Fatal(err)
		}
	})
}

func FuzzShippedDelta(f *testing.F) {
	addDeltas(f)
	j := newJob(f, 0)
	f.Fuzz(func(t *testing.T, delta []byte) {
		id, want := j.nextID(), pairs{}
		name := fmt.Sprint(id.Attempt.Counter)
		defer j.store.forget(name)
		err := j.store.Replay(id, nil, blocks{{tableLog(name), delta}}.each)
		if wellFormed := readSections(delta, want); wellFormed != (err == nil) {
			t.Fatalf("it is well formed: %v, and the error is %v", wellFormed, err)
		} else if wellFormed {
			wantEqual(t, "the table", hotPairs(j.store.Table(name)), want)
		}
	})
}

// plant replaces shard 0 of a job's table by a manifest, and the same bytes as a page and as an image.
func (j *job) plant(t *testing.T, manifestBody, data []byte) {
	j.store.forget("t")
	sh, w := &j.store.Table("t").shards[0], j.store.db.Writer()
	image := sh.imageKey(2)
	w.Set(sh.key(codec.KindManifest), codec.Seal(sh.key(codec.KindManifest), bytes.Clone(manifestBody)))
	must(t, errors.Join(w.SetBlob(sh.pageKey(0, 1), data), w.Flush()))
	file, err := j.store.db.CreateFile(image)
	must(t, err)
	must(t, errors.Join(file.Append(data), j.store.db.SyncFiles(file)))
}

func unsealed(sealed []byte) []byte { return sealed[:len(sealed)-8] }

// manifestOf lists data as a page, or as a page of an image.
func manifestOf(data []byte, inImage bool) []byte {
	m := &page.Manifest{Seq: 1, Generation: 2, Image: 2, Pages: []page.Page{page.New(data, 1, lo.Ternary[uint32](inImage, 2, 1))}}
	return unsealed(m.Encode(nil))
}

func plantable(f *testing.F) *job {
	j := newJob(f, 0)
	j.run(pairs{"a": "1"})
	j.flushAll()
	return j
}

func FuzzPageAndImage(f *testing.F) {
	for _, inImage := range []bool{false, true} {
		f.Add(pairsOf("k", "v", "", "", "other", "value"), inImage)
		f.Add([]byte{200, 1, 1, 'k'}, inImage)
	}
	j := plantable(f)
	f.Fuzz(func(t *testing.T, data []byte, inImage bool) {
		j.plant(t, manifestOf(data, inImage), data)
		want, count := pairs{}, 0
		codec.EachPair(data, func(_, _ []byte, _ bool) { count++ })
		// No flush writes a deletion, or a key twice.
		sound := readPairs(data, "", want) && len(want) == count
		value, found, _, err := j.store.Table("t").GetIn(0, []byte("k"))
		must(t, err)
		if sound && (string(value) != want["k"] || found != lo.HasKey(want, "k")) {
			t.Fatalf("got %q, %v from %q", value, found, want)
		}
		got, err := j.dump()
		if sound && !lo.HasKey(want, "a") {
			must(t, err)
			wantEqual(t, "the table", got, lo.Assign(want, j.want))
		}
	})
}

func FuzzManifest(f *testing.F) {
	data := pairsOf("k", "v")
	f.Add(manifestOf(data, false))
	f.Add(manifestOf(data, true))
	for _, size := range []int64{1 << 47, -1} {
		f.Add(unsealed((&page.Manifest{Seq: 1, Image: 2, Pages: []page.Page{{Size: size, Generation: 1}, {Size: size, Generation: 2}}}).Encode(nil)))
	}
	j := plantable(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		m, ok := page.DecodeManifest(nil, codec.Seal(nil, bytes.Clone(body)))
		if !ok {
			return
		}
		if again, _ := page.DecodeManifest(nil, m.Encode(nil)); !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v comes back as %+v", m, again)
		}
		j.plant(t, body, data)
		value, found, _, err := j.store.Table("t").GetIn(0, []byte("k"))
		if found && string(value) != "v" {
			t.Fatalf("got %q", value)
		}
		if err != nil {
			wantError(t, err, ErrCorrupt)
			wantError(t, damageIn(t, j.store), ErrCorrupt)
		}
	})
}

func FuzzHead(f *testing.F) {
	f.Add((&head{epoch: 2, batch: BatchID{Txid: 3, Attempt: Attempt{Epoch: 2, Counter: 1}}, record: []byte("record"), logs: map[string]logState{"table t": {1, 2, 3, 4, 5, 6, logPrefix{1, 2, 3}, Bookmark{4, 5}}}}).encode())
	f.Add((&head{logs: map[string]logState{"": {live: -1}}}).encode())
	f.Fuzz(func(t *testing.T, body []byte) {
		h, ok := decodeHead(1, body)
		if !ok {
			return
		}
		if again, _ := decodeHead(1, h.encode()); !reflect.DeepEqual(again, h) {
			t.Fatalf("%+v comes back as %+v", h, again)
		}
		for _, l := range h.logs {
			if min(l.logged, l.live, l.paged) < 0 {
				t.Fatalf("a size is negative in %+v", l)
			}
		}
	})
}

// framed has a frame for each part, whose first byte is its kind.
func framed(parts ...[]byte) []byte {
	var out bytes.Buffer
	w := frame.NewWriter(&out)
	for _, part := range parts {
		if len(part) > 0 {
			lo.Must0(w.Write(part[0], part[1:]))
		}
	}
	lo.Must0(w.Flush())
	return out.Bytes()
}

func FuzzRestore(f *testing.F) {
	content := pairsOf("k", "v")
	h := &head{epoch: 1, batch: BatchID{Txid: 2}, logs: map[string]logState{tableLog("t"): {live: int64(len(content))}, journalLog("j"): {logged: 5}}}
	f.Add(h.encode(), append([]byte("s\x07\x01t"), content...), []byte("j\x01j\x02entry"), []byte("j\x01j\x01"))
	f.Add(h.encode(), append([]byte("s\x07\x01t"), content...), []byte("j\x01j\x01ent"), []byte("j\x01j\x02ry"))
	f.Fuzz(func(t *testing.T, headBody, first, second, third []byte) {
		dir := t.TempDir()
		if err := restore(t, dir, framed(append([]byte{frame.Head}, headBody...), first, second, third, []byte{frame.End})); err != nil {
			wantError(t, err, ErrSnapshot)
			if len(lo.Must(os.ReadDir(dir))) > 0 {
				t.Fatal("files are left")
			}
			return
		}
		s, err := Open(dir, Options{MustExist: true})
		must(t, err)
		defer s.Close()
		must(t, damageIn(t, s))
		must(t, lo.Must(s.Pin()).Snapshot(t.Context(), io.Discard))
	})
}
