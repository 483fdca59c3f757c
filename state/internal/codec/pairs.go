package codec

import (
	"encoding/binary"
	"math/bits"
)

// AppendPair appends a pair, as deltas and pages hold them: the key's length, the
// value's length plus one (zero for a deleted key), the key and the value.
func AppendPair(dst, key, value []byte, present bool) []byte {
	dst = appendLengths(dst, len(key), len(value), present)
	dst = append(dst, key...)
	if present {
		dst = append(dst, value...)
	}
	return dst
}

// PutLengths writes the start of a pair into dst, which must have the room, and returns its size.
func PutLengths(dst []byte, keyLen, valueLen int, present bool) int {
	if keyLen|(valueLen+1) >= 0x80 || !present {
		return len(appendLengths(dst[:0], keyLen, valueLen, present))
	}
	dst[0] = byte(keyLen)
	dst[1] = byte(valueLen + 1)
	return 2
}

func appendLengths(dst []byte, keyLen, valueLen int, present bool) []byte {
	valueLen++
	if !present {
		valueLen = 0
	}
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(keyLen)), uint64(valueLen))
}

// PairSize returns the size of a pair that has a value.
func PairSize(keyLen, valueLen int) int {
	return (bits.Len(uint(keyLen)|1)+6)/7 + (bits.Len(uint(valueLen)+1)+6)/7 + keyLen + valueLen
}

// EachPair calls fn for the pairs in data, and reports whether it was well formed.
func EachPair(data []byte, fn func(key, value []byte, present bool)) bool {
	for d := (Decoder{Rest: data}); d.More(); {
		// Most pairs have lengths of one byte each, and a lookup in a page goes through hundreds.
		if rest := d.Rest; len(rest) >= 2 && rest[0]|rest[1] < 0x80 && rest[1] > 0 {
			keyEnd := 2 + int(rest[0])
			end := keyEnd + int(rest[1]) - 1
			if end > len(rest) {
				return false
			}
			fn(rest[2:keyEnd:keyEnd], rest[keyEnd:end:end], true)
			d.Rest = rest[end:]
			continue
		}
		keyLen := d.Number()
		valueLen := d.Number()
		key := d.Take(keyLen)
		value := d.Take(max(valueLen, 1) - 1)
		if d.Failed {
			return false
		}
		fn(key, value, valueLen > 0)
	}
	return true
}

// SectionHeader is the size of what comes before the pairs in a section, which is one shard's
// part of a table's delta: the shard's number in one byte, and the size of the pairs in eight.
const SectionHeader = 1 + 8

// BeginSection appends a section's header. The caller appends the pairs and calls EndSection.
func BeginSection(dst []byte, shard int) []byte { return AppendFixed(append(dst, byte(shard)), 0) }

// EndSection writes the size into a section's header.
func EndSection(section []byte) {
	binary.BigEndian.PutUint64(section[1:], uint64(len(section)-SectionHeader))
}

// Section reads a section.
func (d *Decoder) Section() (shard int, pairs []byte) {
	header := d.Take(SectionHeader)
	if d.Failed {
		return 0, nil
	}
	return int(header[0]), d.Take(binary.BigEndian.Uint64(header[1:]))
}
