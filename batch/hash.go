package batch

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// Hash appends to dst the HashKey of each value of a bytes column, such as EncodeRows returns.
func Hash(dst []uint64, keys *Column) []uint64 {
	dst = slices.Grow(dst, keys.n)
	var start int32
	for _, end := range keys.offsets[1:] {
		dst = append(dst, HashKey(keys.data[start:end]))
		start = end
	}
	return dst
}

// HashKey returns the 64-bit XXH3 of an encoded key. It decides a key's shard, so it never changes.
func HashKey(key []byte) uint64 { return xxh3.Hash(key) }
