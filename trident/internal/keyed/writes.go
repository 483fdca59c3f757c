package keyed

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/task"
)

// KeyList gathers keys whose shards are given. Its zero value is empty.
type KeyList struct {
	keys   *batch.Builder
	hashes []uint64
}

// NewKeyList returns a list with room for so many keys, of so many bytes in all.
func NewKeyList(keys, size int) *KeyList {
	l := &KeyList{keys: batch.NewBuilder(batch.Bytes), hashes: make([]uint64, 0, keys)}
	l.keys.Grow(keys, size)
	return l
}

// Add copies a key.
func (l *KeyList) Add(shard int, key []byte) {
	if l.keys == nil {
		l.keys = batch.NewBuilder(batch.Bytes)
	}
	l.keys.AppendBytes(key)
	l.hashes = append(l.hashes, state.HashIn(shard, key))
}

// Finish returns the keys, for [Values.Load].
func (l *KeyList) Finish() state.Keys {
	if l.keys == nil {
		return state.Keys{Keys: batch.BytesColumn(nil)}
	}
	return state.Keys{Keys: l.keys.Finish(), Hashes: l.hashes}
}

// Writes gathers new values for an operator that finds its keys as it goes. The last for a key counts.
type Writes struct {
	Keys   KeyList
	values [][]byte
}

// NewWrites returns some with room for so many keys, of so many bytes in all.
func NewWrites(keys, size int) Writes {
	return Writes{Keys: *NewKeyList(keys, size), values: make([][]byte, 0, keys)}
}

// Put sets a key's value, or with nil deletes it.
func (ws *Writes) Put(shard int, key, value []byte) {
	ws.Keys.Add(shard, key)
	ws.values = append(ws.values, value)
}

// Over lays the writes, whose keys were the last list loaded, over the committed values.
func (ws *Writes) Over(touched *state.Touched) *batch.Column {
	values := col.Values(touched.Values)
	for i, g := range touched.Groups[len(touched.Groups)-1] {
		values[g] = ws.values[i]
	}
	return batch.BytesColumn(values)
}

// apply loads and writes just these keys.
func (ws *Writes) apply(w *task.Work, v *Values) error {
	touched, err := v.Load(w, ws.Keys.Finish())
	if err != nil {
		return err
	}
	values := ws.Over(touched)
	v.Lend(w, touched.Keys, touched.Values, values)
	return v.Write(w, values)
}
