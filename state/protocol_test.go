package state

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/codec"
)

func TestOwnersHaveContiguousEvenRanges(t *testing.T) {
	table := new(Table)
	for tasks := 1; tasks <= 300; tasks++ {
		next := 0
		for task := range tasks {
			p := table.Part(task, tasks).Shards()
			if size := p.End - p.First; p.First != next || size < Shards/tasks || size > Shards/tasks+1 {
				t.Fatalf("task %d of %d owns shards %d to %d, after %d", task, tasks, p.First, p.End, next)
			}
			for ; next < p.End; next++ {
				if Owner(next, tasks) != task {
					t.Fatalf("task %d of %d has shard %d, which is task %d's", task, tasks, next, Owner(next, tasks))
				}
			}
		}
		if next != Shards {
			t.Fatalf("%d tasks own %d shards", tasks, next)
		}
	}
}

func TestAFailedAttemptLeavesNoTrace(t *testing.T) {
	j := newJob(t, 0)
	j.run(pairs{"kept": "1"})
	failed := j.prepare(pairs{"kept": "2", "lost": "1"})
	j.check()
	replay := j.prepare(pairs{"other": "1"})
	wantError(t, j.store.Commit(failed, nil), ErrFenced)
	must(t, j.store.Commit(replay, nil))
	must(t, j.part.Publish(failed))
	j.want = pairs{"kept": "1", "other": "1"}
	j.check()
	if n := len(storedKeys(t, j.store, codec.KindDelta)); n != 2 {
		t.Errorf("%d deltas are stored, want the 2 that committed", n)
	}
	j.prepare(pairs{"lost": "2"})
	j.reopen()
	j.check()
	if n := len(storedKeys(t, j.store, codec.KindDelta)); n != 2 {
		t.Errorf("%d deltas are stored after a restart, want the 2 that committed", n)
	}
}

func TestOnlyTheCommittedAttemptCounts(t *testing.T) {
	j := newJob(t, 0)
	j.prepare(pairs{"a": "1"})
	id := j.nextID()
	must(t, j.store.Commit(id, nil))
	must(t, j.part.Publish(id))
	j.run(pairs{"b": "1"})
	j.check()
}

func TestATaskThatIsBehindIsToldOfTheLaterAttempt(t *testing.T) {
	j := newJob(t, 0)
	early := j.nextID()
	slow := j.store.Table("slow").Part(0, 1)
	touched, err := slow.Load(early, BatchID{}, []Keys{keysOf("a")})
	must(t, err)
	later := j.prepare(pairs{"b": "1"})

	_, stageErr := slow.Stage(touched.Keys)
	_, loadErr := j.store.Table("slower").Part(0, 1).Load(early, BatchID{}, nil)
	for _, err := range []error{stageErr, loadErr, j.store.Append("j", early, []byte("x"))} {
		wantError(t, err, ErrSuperseded)
		if errors.Is(err, ErrFenced) {
			t.Errorf("%v would stop the job", err)
		}
	}
	must(t, j.store.Commit(later, nil))
	if logs := j.store.head.Load().logs; len(logs) != 1 {
		t.Errorf("the commit changed %v", logs)
	}
}

func TestAnAttemptWithAFailedWriteCannotCommit(t *testing.T) {
	j := newJob(t, 0)
	id := j.prepare(pairs{"a": "1"})
	stop := failAt("state/delta-written", 1)
	wantError(t, j.store.Append("j", id, []byte("x")), errInjected)
	stop()
	wantError(t, j.store.Commit(id, nil), ErrFenced)
	j.run(pairs{"b": "1"})
	j.check()
}

func TestReadsShowACommitThatIsNotPublished(t *testing.T) {
	j := newJob(t, 0)
	j.commit(pairs{"a": "1", "b": "1"})
	id := j.commit(pairs{"a": "2", "c": ""})
	for key, want := range j.want {
		value, found, txid, err := j.part.table.Get([]byte(key))
		if err != nil || !found || string(value) != want || txid != id.Txid {
			t.Errorf("Get(%q) = %q, %v, %d, %v; want %q at %d", key, value, found, txid, err, want, id.Txid)
		}
	}
	j.commit(pairs{"a": deleted})
	j.check()
}

func TestCommitIsACompareAndSwap(t *testing.T) {
	j := newJob(t, 0)
	s := j.store
	id := j.prepare(pairs{"a": "1"})
	wantError(t, s.Commit(BatchID{Txid: 2, Attempt: id.Attempt}, nil), ErrFenced)
	wantError(t, s.Commit(BatchID{Txid: 1, Attempt: Attempt{Epoch: 2}}, nil), ErrFenced)

	stop := failAt("state/after-commit", 1)
	wantError(t, s.Commit(id, []byte("record")), errInjected)
	stop()
	serial := s.head.Load().serial
	must(t, s.Commit(id, []byte("record")))
	if s.head.Load().serial != serial {
		t.Error("the repeated commit wrote a head")
	}
	wantError(t, s.Commit(id, []byte("other")), ErrFenced)
	wantError(t, s.Commit(j.withTxid(1), nil), ErrFenced)

	old := j.prepare(pairs{"a": "2"})
	_, err := s.RaiseEpoch()
	must(t, err)
	wantError(t, s.Commit(old, nil), ErrFenced)
	wantError(t, s.Append("j", old, []byte("x")), ErrFenced)

	j.want = pairs{"a": "1"}
	j.reopen()
	j.check()
	if h := j.store.Head(); h.Epoch != 3 || h.Batch != id || string(h.Record) != "record" {
		t.Errorf("the head is %+v", h)
	}
}

func (j *job) withTxid(txid uint64) BatchID { return BatchID{Txid: txid, Attempt: j.nextID().Attempt} }

func TestOverlappingPartsCannotCommitTogether(t *testing.T) {
	j := newJob(t, 0)
	id := j.prepare(pairs{"a": "1"})
	_, err := stage(j.part.table.Part(ownerOf("a", 2), 2), id, BatchID{}, pairs{"a": "2"})
	must(t, err)
	if err := j.store.Commit(id, nil); err == nil || !strings.Contains(err.Error(), "two parts") {
		t.Fatalf("got %v", err)
	}
}

func TestMisuseIsRefusedAndChangesNothing(t *testing.T) {
	j := newJob(t, 0)
	j.run(pairs{"a": "1"})
	previous := j.store.Head().Batch
	load := func(p *Part, keys Keys) error {
		_, err := p.Load(j.nextID(), previous, []Keys{keys})
		return err
	}
	prepare := func(values *batch.Column) error {
		_, err := j.part.Stage(values)
		return err
	}
	wrongHash, null := keysOf("a"), batch.NewBuilder(batch.Bytes)
	wrongHash.Hashes[0]++
	null.AppendNull()
	for want, err := range map[string]error{
		"does not own":         load(j.part.table.Part(1-ownerOf("a", 2), 2), keysOf("a")),
		"not its key's":        load(j.part, wrongHash),
		"is null":              load(j.part, Keys{null.Finish(), []uint64{0}}),
		"has 1 rows, not 0":    load(j.part, Keys{Keys: keysOf("a").Keys}),
		"Load must come first": prepare(keysOf("x").Keys),
		"has 2 rows, not 1":    errors.Join(load(j.part, keysOf("a")), prepare(keysOf("x", "y").Keys)),
		"not bytes":            prepare(batch.NewBuilder(batch.Int).Finish()),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
	_, err := j.part.Load(j.withTxid(1), BatchID{}, nil)
	wantError(t, err, ErrFenced)
	j.run(pairs{"b": "1"})
	j.check()
}

func TestABatchThatChangesNothingWritesNoDelta(t *testing.T) {
	j := newJob(t, 0)
	j.run(pairs{"a": "1"})
	for _, changes := range []pairs{nil, {"a": "1", "absent": deleted}} {
		j.run(changes)
		if log := j.logState(); log.last != 1 {
			t.Errorf("after %v the log has %d entries", changes, log.last)
		}
	}
}

func TestExtremeSizes(t *testing.T) {
	if testing.Short() {
		t.Skip("half a million keys")
	}
	j := newJob(t, 0)
	huge := strings.Repeat("k", 16<<20)
	changes := numbered(0, 500_000, "v")
	changes[""], changes[huge], changes["large"] = "empty", "huge", huge[:3<<20]
	id := j.prepare(changes)
	record := []byte(huge[:5<<20])
	must(t, j.store.Commit(id, record))
	j.reopen()
	if !slices.Equal(j.store.Head().Record, record) {
		t.Error("the record changed")
	}
	j.run(pairs{huge: "again"})
	j.want, changes[huge] = changes, "again"
	j.flushAll()
	j.check()
}

func TestNamesAreAnyText(t *testing.T) {
	j := newJob(t, 0)
	names := []string{"", "a", "a/b", "!badger!", "\x00\xff", strings.Repeat("n", 100_000)}
	for _, name := range names {
		j.part = j.store.Table(name).Part(0, 1)
		id := j.prepare(pairs{"name": name})
		must(t, j.store.Append(name, id, []byte("entry")))
		must(t, j.store.Commit(id, nil))
	}
	j.reopen()
	pin, err := j.store.Pin()
	must(t, err)
	for _, name := range names {
		got, err := scan(pin, name)
		must(t, err)
		wantEqual(t, "the table", got, pairs{"name": name})
		if entries, err := journal(pin, name); len(entries) != 1 {
			t.Errorf("the journal %.10q has %q, %v", name, entries, err)
		}
	}
}

func TestAJournalMayBeWrittenAheadOfTheHead(t *testing.T) {
	j := newJob(t, 0)
	ids := []BatchID{j.withTxid(1), j.withTxid(2)}
	for _, i := range []int{1, 0, 1} {
		must(t, j.store.Append("j", ids[i], []byte("same")))
	}
	for _, id := range ids {
		must(t, j.store.Commit(id, nil))
	}
	pin, err := j.store.Pin()
	must(t, err)
	if got, err := journal(pin, "j"); !slices.Equal(got, []string{"1:same", "2:same", "2:same"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAScanStaysAtItsPinWhileBatchesCommitInsideIt(t *testing.T) {
	j := newJob(t, 0)
	j.store.tuning.scanChunk, j.store.tuning.sizes.Page = 200, 64
	j.run(numbered(0, 10_000, "old"))
	want, got, chunks := j.want, pairs{}, 0
	pin, err := j.store.Pin()
	must(t, err)
	must(t, pin.Scan("t", func(keys, values *batch.Column) error {
		if keys.Size()+values.Size() > 2000 {
			t.Fatalf("a chunk has %d rows", keys.Len())
		}
		for i := range keys.Len() {
			got[string(keys.Bytes(i))] += string(values.Bytes(i))
		}
		chunks++
		if chunks%200 == 1 && chunks < 700 {
			j.run(numbered(chunks*10, chunks*10+2000, deleted))
			j.run(numbered(5000+chunks, 12_000+chunks, strings.Repeat("new", chunks/100)))
			j.flushAll()
		}
		return nil
	}))
	wantEqual(t, "the scan", got, want)
	j.check()
}

func TestUseAfterReleaseOrClose(t *testing.T) {
	j := newJob(t, 0)
	j.run(numbered(0, 100, "v"))
	released, err := j.store.Pin()
	must(t, err)
	wantError(t, released.Scan("t", func(_, _ *batch.Column) error { released.Release(); return nil }), ErrClosed)
	if n := len(*j.store.pins.Load()); n != 0 {
		t.Errorf("%d pins are still listed", n)
	}

	s := j.store
	pin, err := s.Pin()
	must(t, err)
	id := j.nextID()
	wantError(t, pin.Scan("t", func(_, _ *batch.Column) error { return s.Close() }), ErrClosed)
	_, _, _, getErr := j.part.table.Get(nil)
	_, loadErr := j.tryPrepare(nil)
	_, pinErr := s.Pin()
	_, epochErr := s.RaiseEpoch()
	appendErr := s.Append("j", id, []byte("x"))
	_, journalErr := journal(pin, "j")
	for _, err := range []error{getErr, loadErr, pinErr, epochErr, appendErr, journalErr, s.Commit(id, nil), j.part.Publish(id)} {
		wantError(t, err, ErrClosed)
	}
}
