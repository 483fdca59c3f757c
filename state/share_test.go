package state

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"testing"

	"github.com/galestream/gale/state/internal/codec"
)

func (p pairs) in(share Share) pairs {
	own := maps.Clone(p)
	maps.DeleteFunc(own, func(key, _ string) bool { return ownerOf(key, share.Workers) != share.Worker })
	return own
}

// blocks is what one store hands to another's Replay.
type blocks []struct {
	log  string
	data []byte
}

func (b blocks) each(add func(log string, block []byte) error) error {
	for _, block := range b {
		if err := add(block.log, block.data); err != nil {
			return err
		}
	}
	return nil
}

func stagedBlocks(t *testing.T, s *Store, id BatchID) (staged blocks) {
	must(t, s.EachStaged(id, func(log string, block []byte) error {
		staged = append(staged, blocks{{log, bytes.Clone(block)}}...)
		return nil
	}))
	return staged
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestExportTakenDuringCommitsIsExactOnceTheyAreReplayed(t *testing.T) {
	j := newJob(t, 0)
	var ids []BatchID
	var shipped []blocks
	commit := func(changes pairs) {
		id := j.prepare(changes)
		must(t, j.store.Append("out", id, fmt.Append(nil, "row ", id.Txid)))
		ids = append(ids, id)
		shipped = append(shipped, stagedBlocks(t, j.store, id))
		must(t, j.store.Commit(id, nil))
		j.want = j.want.with(changes)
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
			must(t, s.Replay(ids[i], nil, shipped[i].each))
		}
		pin, err := s.Pin()
		must(t, err)
		got, err := scan(pin, "t")
		must(t, err)
		wantEqual(t, fmt.Sprint(share), got, j.want.in(share))
		var size int64
		for key, value := range got {
			size += int64(codec.PairSize(len(key), len(value)))
		}
		must(t, pin.checkSize("t", size))
		if entries, err := journal(pin, "out"); err != nil || len(entries) != len(ids)*(1-min(share.Worker, 1)) {
			t.Errorf("%v has the entries %q of %d batches: %v", share, entries, len(ids), err)
		}
		pin.Release()
		must(t, s.Close())
	}
}

func TestLogOfAShareIsTruncated(t *testing.T) {
	for _, share := range []Share{{0, 3}, {1, 3}, {2, 3}} {
		s, err := Open(t.TempDir(), Options{Share: share})
		must(t, err)
		must(t, s.EnterEpoch(7))
		s.tuning.logEntries = 10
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

func TestAReplayTakesThePlaceOfWhatTheStoreHadStaged(t *testing.T) {
	j := newJob(t, 0)
	changes := largeChanges("a")
	id := j.prepare(changes)
	must(t, j.store.Append("j", id, []byte("once")))
	staged := stagedBlocks(t, j.store, id)

	broken := func(add func(string, []byte) error) error { return errors.Join(staged[:2].each(add), errInjected) }
	wantError(t, j.store.Replay(id, nil, broken), errInjected)
	must(t, j.store.Replay(id, nil, staged.each))
	j.want = changes
	j.reopen()
	j.check()
	pin, err := j.store.Pin()
	must(t, err)
	if entries, err := journal(pin, "j"); fmt.Sprint(entries) != "[1:once]" {
		t.Errorf("the journal has %q, %v", entries, err)
	}
}
