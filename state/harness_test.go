package state

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/kv"
	"github.com/galestream/gale/state/internal/page"
	"github.com/galestream/gale/test/testenv"
)

func TestMain(m *testing.M) {
	testenv.Prepare()
	goleak.VerifyTestMain(m)
}

var errInjected = errors.New("injected")

// deleted is the value that stands for a deletion in a set of changes.
const deleted = "<deleted>"

type pairs map[string]string

func (p pairs) with(changes pairs) pairs {
	next := pairs{}
	maps.Copy(next, p)
	maps.Copy(next, changes)
	maps.DeleteFunc(next, func(_, v string) bool { return v == deleted })
	return next
}

func (p pairs) keys() []string { return slices.Collect(maps.Keys(p)) }

// numbered returns the keys numbered from start up to end, all with one value.
func numbered(start, end int, value string) pairs {
	p := pairs{}
	for i := start; i < end; i++ {
		p[fmt.Sprint("key-", i)] = value
	}
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, class error) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got error %v, want %v", err, class)
	}
}

func wantEqual(t testing.TB, what string, got, want pairs) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("%s (-want +got):\n%.2000s", what, cmp.Diff(want, got))
	}
}

func keysOf(keys ...string) Keys {
	b, hashes := batch.NewBuilder(batch.Bytes), make([]uint64, len(keys))
	for i, key := range keys {
		b.AppendString(key)
		hashes[i] = batch.HashKey([]byte(key))
	}
	return Keys{Keys: b.Finish(), Hashes: hashes}
}

func ownerOf(key string, tasks int) int { return Owner(ShardOf(batch.HashKey([]byte(key))), tasks) }

func valuesFor(keys *batch.Column, changes pairs) *batch.Column {
	b := batch.NewBuilder(batch.Bytes)
	for i := range keys.Len() {
		if v := changes[string(keys.Bytes(i))]; v == deleted {
			b.AppendNull()
		} else {
			b.AppendString(v)
		}
	}
	return b.Finish()
}

// addNew adds a chunk of a scan.
func (p pairs) addNew(keys, values *batch.Column) error {
	for i := range keys.Len() {
		key := string(keys.Bytes(i))
		if _, twice := p[key]; twice {
			return fmt.Errorf("the scan gave %q twice", key)
		}
		p[key] = string(values.Bytes(i))
	}
	return nil
}

func scan(pin *Pin, table string) (pairs, error) {
	got := pairs{}
	return got, pin.Scan(table, got.addNew)
}

func journal(pin *Pin, name string) (entries []string, _ error) {
	err := pin.Journal(name, func(txid uint64, data []byte) error {
		entries = append(entries, fmt.Sprintf("%d:%s", txid, data))
		return nil
	})
	return entries, err
}

// failAt makes the nth hit of a failpoint fail, and returns a function that ends that.
func failAt(step string, n int) (stop func()) {
	return failpoint.Set(func(hit string) error {
		if hit == step {
			n--
			if n == 0 {
				return errInjected
			}
		}
		return nil
	})
}

// job drives the protocol for one table with one task, and keeps what the table should hold.
type job struct {
	t       testing.TB
	dir     string
	memory  int64
	store   *Store
	part    *Part
	counter uint64
	want    pairs
}

func newJob(t testing.TB, memory int64) *job {
	j := &job{t: t, dir: t.TempDir(), memory: memory, want: pairs{}}
	j.open()
	t.Cleanup(func() { must(t, j.store.Close()) })
	return j
}

func (j *job) open() {
	j.t.Helper()
	s, err := Open(j.dir, Options{Memory: j.memory})
	must(j.t, err)
	j.store = s
	j.part = s.Table("t").Part(0, 1)
	_, err = s.RaiseEpoch()
	must(j.t, err)
}

func (j *job) reopen() {
	j.t.Helper()
	must(j.t, j.store.Close())
	j.open()
}

func (j *job) nextID() BatchID {
	h := j.store.Head()
	j.counter++
	return BatchID{Txid: h.Batch.Txid + 1, Attempt: Attempt{Epoch: h.Epoch, Counter: j.counter}}
}

// stage loads and stages the changes, of which the part must own every key, in as many slices as the part chooses.
func stage(part *Part, id, previous BatchID, changes pairs) (written int64, _ error) {
	keys := keysOf(changes.keys()...)
	for slice := range part.Slices([]Keys{keys}) {
		sliced, _ := keys.in(slice)
		touched, err := part.Load(id, previous, []Keys{sliced})
		if err != nil {
			return 0, err
		}
		staged, err := part.Stage(valuesFor(touched.Keys, changes))
		if err != nil {
			return 0, err
		}
		written += staged
	}
	return written, part.AwaitFlush()
}

func (j *job) tryPrepare(changes pairs) (BatchID, error) {
	id := j.nextID()
	_, err := stage(j.part, id, j.store.Head().Batch, changes)
	return id, err
}

func (j *job) prepare(changes pairs) BatchID {
	j.t.Helper()
	id, err := j.tryPrepare(changes)
	must(j.t, err)
	return id
}

// commit leaves the batch unpublished.
func (j *job) commit(changes pairs) BatchID {
	j.t.Helper()
	id := j.prepare(changes)
	must(j.t, j.store.Commit(id, nil))
	j.want = j.want.with(changes)
	return id
}

func (j *job) run(changes pairs) {
	j.t.Helper()
	must(j.t, j.part.Publish(j.commit(changes)))
}

// flushAll flushes and evicts every shard, and truncates the log.
func (j *job) flushAll() {
	j.t.Helper()
	table := j.part.table
	must(j.t, j.store.withFlusher(func(f *flusher) (err error) {
		for i := 0; i < Shards && err == nil; i++ {
			err = f.flush(&table.shards[i], func() { table.shards[i].evict(true) })
		}
		return err
	}))
	must(j.t, table.truncateLog(math.MaxInt64))
}

func (j *job) dump() (pairs, error) {
	pin, err := j.store.Pin()
	if err != nil {
		return nil, err
	}
	defer pin.Release()
	return scan(pin, "t")
}

func (j *job) check() {
	j.t.Helper()
	got, err := j.dump()
	must(j.t, err)
	wantEqual(j.t, "the table", got, j.want)
}

// pageChunks returns how many keys in Badger the table's manifests account for.
func (j *job) pageChunks() (n int) {
	for i := range Shards {
		n += keysListed(j.part.table.shards[i].manifest.Load())
	}
	return n
}

// keysListed returns how many chunks and files the manifest accounts for.
func keysListed(m *page.Manifest) (n int) {
	for _, p := range m.Pages {
		if !m.InImage(p) {
			n += int(p.Size+kv.ChunkSize-1) / kv.ChunkSize
		}
	}
	if m.Image != 0 {
		n++
	}
	return n
}

// storedKeys lists the keys of one kind in Badger.
func storedKeys(t testing.TB, s *Store, kind byte) (keys [][]byte) {
	t.Helper()
	must(t, s.db.Writer().Sweep([]byte{kind}, []byte{kind}, func(key []byte) bool {
		keys = append(keys, slices.Clone(key))
		return false
	}))
	return keys
}
