package stage

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/google/btree"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
)

// TimersSuffix makes the name of the table that holds another's timers.
const TimersSuffix = "#timers"

// timer wakes a task for a key when time reaches at. Without a payload it is only
// a hint: the key's entry says what is due, so a stale or repeated one does no harm.
type timer struct {
	at           int64
	shard        int
	key, payload []byte
}

const (
	// Timers are stored in bundles of one shard, and memory holds only each bundle's earliest time.
	bundleTimers = 64
	bundleBytes  = 4 << 10
)

// bundleRef points to a bundle, which may be gone. A key begins with its shard.
type bundleRef struct {
	at  int64
	key string
}

// timers is one task's timers, in a table of their own.
type timers struct {
	*keeper
	// refs is nil until the first batch of an attempt has read it from the table.
	refs *btree.BTreeG[bundleRef]
	// open has, for each shard, the bundle that a few more timers may join.
	open  [state.Shards]string
	added [state.Shards][]timer
	taken map[string]bool
}

// reset forgets what a failed attempt did.
func (t *timers) reset() { *t = timers{keeper: t.keeper, taken: map[string]bool{}} }

func (t *timers) add(tm timer) { t.added[tm.shard] = append(t.added[tm.shard], tm) }

func (t *timers) restore() error {
	if t.refs != nil {
		return nil
	}
	t.refs = btree.NewG(32, func(a, b bundleRef) bool { return a.at < b.at || a.at == b.at && a.key < b.key })
	return t.scan(func(keys, values *batch.Column) error {
		for i := range keys.Len() {
			f := fields{rest: values.Bytes(i)}
			if t.refs.ReplaceOrInsert(bundleRef{f.number(), string(keys.Bytes(i))}); f.err != nil {
				return f.err
			}
		}
		return nil
	})
}

func (t *timers) read(key string) (bundle []timer, size int, _ error) {
	if key == "" || t.taken[key] {
		return nil, 0, nil
	}
	value, err := t.get(int(key[0]), []byte(key))
	if err == nil {
		bundle, err = decodeBundle(int(key[0]), value)
	}
	return bundle, len(value), err
}

func decodeBundle(shard int, value []byte) (bundle []timer, _ error) {
	f, at := fields{rest: value}, int64(0)
	for f.more() {
		at += f.number()
		bundle = append(bundle, timer{at: at, shard: shard, key: f.bytes(), payload: f.bytes()})
	}
	return bundle, f.err
}

// due removes the timers up to a time, with those added in this batch, in no particular order.
func (t *timers) due(until int64) (due []timer, _ error) {
	if err := t.restore(); err != nil {
		return nil, err
	}
	for ref, ok := t.refs.Min(); ok && ref.at <= until; ref, ok = t.refs.Min() {
		t.refs.DeleteMin()
		bundle, _, err := t.read(ref.key)
		if err != nil {
			return nil, err
		}
		for _, tm := range bundle {
			t.taken[ref.key] = true
			t.add(tm)
		}
	}
	for shard := range t.added {
		t.added[shard] = slices.DeleteFunc(t.added[shard], func(tm timer) bool {
			if tm.at <= until {
				due = append(due, tm)
			}
			return tm.at <= until
		})
	}
	return due, nil
}

// dueKeys is due for timers that are hints.
func (t *timers) dueKeys(until int64) (state.Keys, error) {
	due, err := t.due(until)
	var keys keyList
	for _, tm := range due {
		keys.add(tm.shard, tm.key)
	}
	return keys.finish(), err
}

// save prepares the batch's changes to the timers.
func (t *timers) save(w *work) error {
	var ws writes
	for key := range t.taken {
		ws.put(int(key[0]), []byte(key), nil)
	}
	for shard, added := range t.added {
		if err := t.bundle(w, &ws, shard, added); err != nil {
			return err
		}
	}
	t.added, t.taken = [state.Shards][]timer{}, map[string]bool{}
	touched, err := t.load(w, ws.keys.finish())
	if err != nil {
		return err
	}
	return t.prepare(w, bytesColumn(ws.over(touched)))
}

func (t *timers) bundle(w *work, ws *writes, shard int, added []timer) error {
	if len(added) == 0 {
		return nil
	}
	key := ""
	if len(added) < bundleTimers {
		open, size, err := t.read(t.open[shard])
		if err != nil {
			return err
		}
		if len(open) > 0 && len(open)+len(added) <= bundleTimers && size < bundleBytes {
			key, added = t.open[shard], append(open, added...)
			t.refs.Delete(bundleRef{open[0].at, key})
		}
	}
	slices.SortFunc(added, func(a, b timer) int { return cmp.Compare(a.at, b.at) })
	for bundle := range slices.Chunk(added, bundleTimers) {
		if key == "" {
			key = string(binary.AppendUvarint(binary.AppendUvarint([]byte{byte(shard)}, w.id.Txid), uint64(len(ws.values))))
		}
		value, at := make([]byte, 0, len(bundle)*(len(bundle[0].key)+len(bundle[0].payload)+8)), int64(0)
		for _, tm := range bundle {
			value, at = appendField(appendField(binary.AppendVarint(value, tm.at-at), tm.key), tm.payload), tm.at
		}
		ws.put(shard, []byte(key), value)
		t.refs.ReplaceOrInsert(bundleRef{bundle[0].at, key})
		t.open[shard], key = key, ""
	}
	return nil
}

// saveOnClock is save for timers that go by the clock, which the coordinator must wake the job for.
func (t *timers) saveOnClock(w *work) error {
	err := t.save(w)
	if next, ok := t.refs.Min(); ok {
		w.prepared.Due = next.at
	}
	return err
}
