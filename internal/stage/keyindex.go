package stage

import (
	"bytes"

	"github.com/galestream/gale/batch"
)

// keyIndex numbers distinct keys from 0, in order of first sight. It holds no
// pointers but its slices, and keeps its memory when it is emptied.
type keyIndex struct {
	// slots is an open-addressing table, at most half full, whose length is a
	// power of two. A slot is zero, or a hash's middle bits and a group plus one.
	slots  []uint64
	hashes []uint64
	ends   []int // of each key in data
	data   []byte
}

const (
	minSlots = 1 << 6
	tagMask  = 0xffff_ffff << 32
)

// tag leaves out the hash's top bits, which choose the shard and so vary little in one task.
func tag(hash uint64) uint64 { return hash << 8 & tagMask }

func (x *keyIndex) len() int { return len(x.hashes) }

func (x *keyIndex) key(group int) []byte {
	if group == 0 {
		return x.data[:x.ends[0]]
	}
	return x.data[x.ends[group-1]:x.ends[group]]
}

// assign appends each key's group to groups.
func (x *keyIndex) assign(groups []uint32, keys *batch.Column, hashes []uint64) []uint32 {
	for row, hash := range hashes {
		if 2*len(x.hashes) >= len(x.slots) {
			x.grow()
		}
		key := keys.Bytes(row)
		i := x.slot(key, hash)
		if x.slots[i] == 0 {
			x.data = append(x.data, key...)
			x.hashes, x.ends = append(x.hashes, hash), append(x.ends, len(x.data))
			x.slots[i] = tag(hash) | uint64(len(x.hashes))
		}
		groups = append(groups, uint32(x.slots[i])-1)
	}
	return groups
}

// slot returns the key's slot, or the free one that it would take.
func (x *keyIndex) slot(key []byte, hash uint64) uint64 {
	mask := uint64(len(x.slots) - 1)
	i := hash & mask
	for x.slots[i] != 0 && (x.slots[i]&tagMask != tag(hash) || !bytes.Equal(x.key(int(uint32(x.slots[i]))-1), key)) {
		i = (i + 1) & mask
	}
	return i
}

// find returns a key's group, or -1.
func (x *keyIndex) find(key []byte, hash uint64) int {
	if x.len() == 0 {
		return -1
	}
	return int(uint32(x.slots[x.slot(key, hash)])) - 1
}

// assignRows numbers the keys of shuffled rows.
func (x *keyIndex) assignRows(rows *batch.Batch) []uint32 {
	return x.assign(make([]uint32, 0, rows.Len()), rows.Column(0), rows.Column(1).Uints())
}

func (x *keyIndex) grow() {
	x.slots = make([]uint64, max(minSlots, 2*len(x.slots)))
	mask := uint64(len(x.slots) - 1)
	for group, hash := range x.hashes {
		i := hash & mask
		for x.slots[i] != 0 {
			i = (i + 1) & mask
		}
		x.slots[i] = tag(hash) | uint64(group+1)
	}
}

// take returns the keys and their hashes, and empties the index. The hashes are
// valid until the next assign.
func (x *keyIndex) take() (*batch.Column, []uint64) {
	keys := batch.NewBuilder(batch.Bytes)
	keys.Grow(x.len(), len(x.data))
	for group := range x.len() {
		keys.AppendBytes(x.key(group))
	}
	hashes := x.hashes
	if len(x.slots) > 16*max(minSlots, len(hashes)) {
		x.slots = nil // or every small batch would pay to clear one large batch's table
	}
	clear(x.slots)
	x.hashes, x.ends, x.data = x.hashes[:0], x.ends[:0], x.data[:0]
	return keys.Finish(), hashes
}
