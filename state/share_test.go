package state

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"testing"
)

func (p pairs) in(share Share) pairs {
	own := maps.Clone(p)
	maps.DeleteFunc(own, func(key, _ string) bool { return ownerOf(key, share.Workers) != share.Worker })
	return own
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestExportTakenDuringCommitsIsExactOnceTheyAreReplayed(t *testing.T) {
	j := newJob(t, 0)
	var ids []BatchID
	var shipped [][]Shipped
	commit := func(changes pairs) {
		id, delta := j.prepare(changes)
		entry, err := j.store.Append("out", 0, id, fmt.Append(nil, "row ", id.Txid))
		must(t, err)
		var both []Shipped
		for _, d := range []Delta{delta, entry} {
			data, err := j.store.AppendDelta(nil, id, d)
			must(t, err)
			both = append(both, Shipped{d, data})
		}
		must(t, j.store.Commit(id, []Delta{delta, entry}, nil))
		ids, shipped, j.want = append(ids, id), append(shipped, both), j.want.with(changes)
	}
	commit(numbered(0, 30_000, "a value long enough to fill several writes"))
	commit(numbered(0, 10, "early"))
	export, err := j.store.Export()
	must(t, err)
	var part bytes.Buffer
	must(t, export.Write(t.Context(), writerFunc(func(p []byte) (int, error) {
		n := 1000 * len(ids)
		changes := numbered(n, n+2000, fmt.Sprint("value ", n))
		maps.Copy(changes, numbered(n-1000, n-500, deleted))
		commit(changes)
		must(t, j.store.Trim("out", uint64(len(ids))))
		return part.Write(p)
	})))
	if memory := export.pin.Memory(); memory != 0 || len(ids) < 5 {
		t.Fatalf("over %d batches the export kept %d bytes of old values", len(ids)-2, memory)
	}
	export.Release()

	for _, share := range []Share{{0, 1}, {0, 3}, {2, 3}} {
		dir := filepath.Join(t.TempDir(), "share")
		must(t, Assemble(t.Context(), dir, share, ids[1], nil, func(add func(io.Reader) error) error { return add(bytes.NewReader(part.Bytes())) }))
		s, err := Open(dir, Options{Share: share, Memory: 100 << 10})
		must(t, err)
		for i := 2; i < len(ids); i++ {
			must(t, s.Replay(ids[i], shipped[i], nil))
		}
		pin, err := s.Pin()
		must(t, err)
		got, err := scan(pin, "t")
		must(t, err)
		wantEqual(t, fmt.Sprint(share), got, j.want.in(share))
		var size int64
		for key, value := range got {
			size += int64(pairSize(len(key), len(value)))
		}
		must(t, pin.checkSize("t", size))
		if entries, err := journal(pin, "out"); err != nil || len(entries) != len(ids)*(1-min(share.Worker, 1)) {
			t.Errorf("%v has the entries %q of %d batches: %v", share, entries, len(ids), err)
		}
		pin.Release()
		must(t, s.Close())
	}
}

func TestLogOfAShareIsRetired(t *testing.T) {
	for _, share := range []Share{{0, 3}, {1, 3}, {2, 3}} {
		s, err := Open(t.TempDir(), Options{Share: share})
		must(t, err)
		must(t, s.EnterEpoch(7))
		s.limits.logEntries = 10
		j := &job{t: t, store: s, part: s.Table("t").Part(share.Worker, share.Workers), want: pairs{}}
		for i := range 40 {
			j.run(numbered(0, 100, fmt.Sprint(i)).in(share))
		}
		if log := s.head.Load().logs[tableLog("t")]; log.last-log.floor > 20 {
			t.Errorf("%v keeps entries %d to %d", share, log.floor, log.last)
		}
		j.check()
		wantError(t, s.EnterEpoch(6), ErrFenced)
		must(t, s.Close())
	}
}
