package stage

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
)

// keyList gathers keys whose shards are given.
type keyList struct {
	keys   *batch.Builder
	hashes []uint64
}

func newKeyList(keys, size int) *keyList {
	l := &keyList{keys: batch.NewBuilder(batch.Bytes), hashes: make([]uint64, 0, keys)}
	l.keys.Grow(keys, size)
	return l
}

func (l *keyList) add(shard int, key []byte) {
	if l.keys == nil {
		l.keys = batch.NewBuilder(batch.Bytes)
	}
	l.keys.AppendBytes(key)
	l.hashes = append(l.hashes, state.HashIn(shard, key))
}

func (l *keyList) finish() state.Keys {
	if l.keys == nil {
		return state.Keys{Keys: batch.BytesColumn(nil)}
	}
	return state.Keys{Keys: l.keys.Finish(), Hashes: l.hashes}
}

// writes gathers new values for a head that finds its keys as it goes. The last for a key counts.
type writes struct {
	keys   keyList
	values [][]byte
}

// put sets a key's value, or with nil deletes it.
func (ws *writes) put(shard int, key, value []byte) {
	ws.keys.add(shard, key)
	ws.values = append(ws.values, value)
}

// over lays the writes, which were the last chunk loaded, over the committed values.
func (ws *writes) over(touched *state.Touched) [][]byte {
	values := valuesOf(touched.Values)
	for i, g := range touched.Groups[len(touched.Groups)-1] {
		values[g] = ws.values[i]
	}
	return values
}

func valuesOf(c *batch.Column) [][]byte {
	values := make([][]byte, c.Len())
	for i := range values {
		values[i] = valueAt(c, i)
	}
	return values
}
