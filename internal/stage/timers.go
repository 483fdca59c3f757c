package stage

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/google/btree"
	"github.com/samber/lo"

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
	// maxSpareTimers is how many a task keeps room for between batches.
	maxSpareTimers = 1 << 16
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
	// fired and joined serve batch after batch.
	fired, joined []timer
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

// read appends a bundle's timers to dst, and returns its size in bytes.
func (t *timers) read(dst []timer, key string) (_ []timer, size int, _ error) {
	if key == "" || t.taken[key] {
		return dst, 0, nil
	}
	value, err := t.get(int(key[0]), []byte(key))
	if err == nil {
		dst, err = appendBundle(dst, int(key[0]), value)
	}
	return dst, len(value), err
}

// encodeBundle takes at least one timer. Each time is stored as its distance from the one before.
func encodeBundle(bundle []timer) []byte {
	value, at := make([]byte, 0, len(bundle)*(len(bundle[0].key)+len(bundle[0].payload)+8)), int64(0)
	for _, tm := range bundle {
		value, at = appendField(appendField(binary.AppendVarint(value, tm.at-at), tm.key), tm.payload), tm.at
	}
	return value
}

func appendBundle(dst []timer, shard int, value []byte) ([]timer, error) {
	f, at := fields{rest: value}, int64(0)
	for f.more() {
		at += f.number()
		dst = append(dst, timer{at: at, shard: shard, key: f.bytes(), payload: f.bytes()})
	}
	return dst, f.err
}

// due removes the timers up to a time, with those added in this batch, in no
// particular order. They are valid until save.
func (t *timers) due(until int64) ([]timer, error) {
	if err := t.restore(); err != nil {
		return nil, err
	}
	for ref, ok := t.refs.Min(); ok && ref.at <= until; ref, ok = t.refs.Min() {
		t.refs.DeleteMin()
		shard := ref.key[0]
		added, size, err := t.read(t.added[shard], ref.key)
		if err != nil {
			return nil, err
		}
		if t.added[shard] = added; size > 0 {
			t.taken[ref.key] = true
		}
	}
	first := len(t.fired)
	for shard, added := range t.added {
		later := added[:0]
		for _, tm := range added {
			if tm.at <= until {
				t.fired = append(t.fired, tm)
			} else {
				later = append(later, tm)
			}
		}
		clear(added[len(later):])
		t.added[shard] = later
	}
	return slices.Clip(t.fired[first:]), nil
}

// dueKeys is due for timers that are hints.
func (t *timers) dueKeys(until int64) (state.Keys, error) {
	due, err := t.due(until)
	keys := newKeyList(len(due), keyBytes(due))
	for _, tm := range due {
		keys.add(tm.shard, tm.key)
	}
	return keys.finish(), err
}

func keyBytes(some []timer) int { return lo.SumBy(some, func(tm timer) int { return len(tm.key) }) }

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
		t.added[shard] = emptied(added, maxSpareTimers/state.Shards)
	}
	t.fired, t.taken = emptied(t.fired, maxSpareTimers), map[string]bool{}
	clear(t.joined[:cap(t.joined)])
	touched, err := t.load(w, ws.keys.finish())
	if err != nil {
		return err
	}
	return t.prepare(w, batch.BytesColumn(ws.over(touched)))
}

// emptied keeps the memory of timers for the next batch, unless a burst has left it.
func emptied(used []timer, most int) []timer {
	if cap(used) > most {
		return nil
	}
	clear(used)
	return used[:0]
}

func (t *timers) bundle(w *work, ws *writes, shard int, added []timer) error {
	if len(added) == 0 {
		return nil
	}
	key := ""
	if len(added) < bundleTimers {
		open, size, err := t.read(t.joined[:0], t.open[shard])
		if err != nil {
			return err
		}
		if len(open) > 0 && len(open)+len(added) <= bundleTimers && size < bundleBytes {
			key, added = t.open[shard], append(open, added...)
			t.joined = added
			t.refs.Delete(bundleRef{open[0].at, key})
		}
	}
	sortByTime(added)
	for bundle := range slices.Chunk(added, bundleTimers) {
		if key == "" {
			key = string(binary.AppendUvarint(binary.AppendUvarint([]byte{byte(shard)}, w.id.Txid), uint64(len(ws.values))))
		}
		ws.put(shard, []byte(key), encodeBundle(bundle))
		t.refs.ReplaceOrInsert(bundleRef{bundle[0].at, key})
		t.open[shard], key = key, ""
	}
	return nil
}

// sortByTime is quickest when there are few distinct times, as for the ends of windows.
func sortByTime(all []timer) {
	for range 4 {
		if len(all) < 2 {
			return
		}
		first, n := all[0].at, 0
		for i := range all {
			first = min(first, all[i].at)
		}
		for i := range all {
			if all[i].at != first {
				continue
			}
			if i != n {
				all[i], all[n] = all[n], all[i]
			}
			n++
		}
		all = all[n:]
	}
	slices.SortFunc(all, func(a, b timer) int { return cmp.Compare(a.at, b.at) })
}

// saveOnClock is save for timers that go by the clock, which the coordinator must wake the job for.
func (t *timers) saveOnClock(w *work) error {
	err := t.save(w)
	if next, ok := t.refs.Min(); ok {
		w.prepared.Due = next.at
	}
	return err
}
