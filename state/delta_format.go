package state

import (
	"bytes"
	"encoding/binary"

	"github.com/galestream/gale/internal/short"
)

// A delta is a section for each shard that it changes: the shard's number in
// one byte, the size of its pairs in eight, and the pairs.
const sectionHeader = 1 + 8

// encode appends the change's delta to dst, and drops from the change what stays the same.
func (c *change) encode(dst []byte) []byte {
	changed := c.sections[:0]
	for _, sec := range c.sections {
		dst = appendFixed(append(dst, byte(sec.shard.number)), 0)
		start := len(dst)
		dst = c.appendPairs(dst, sec.start, sec.end)
		if len(dst) == start {
			dst = dst[:start-sectionHeader]
			continue
		}
		binary.BigEndian.PutUint64(dst[start-8:], uint64(len(dst)-start))
		changed = append(changed, sec)
	}
	c.sections = changed
	return dst
}

// appendPairs appends the keys from start to end whose values change.
func (c *change) appendPairs(dst []byte, start, end int) []byte {
	keys, keyAt := c.keys.Content()
	olds, oldAt := c.old.Content()
	values, valueAt := c.values.Content()
	growth := 0
	for i := start; i < end; i++ {
		had, has := !c.old.IsNull(i), !c.values.IsNull(i)
		old, value := olds[oldAt[i]:oldAt[i+1]], values[valueAt[i]:valueAt[i+1]]
		// A count comes first in many values, so the first byte often spares the call.
		if had == has && len(old) == len(value) && (len(old) == 0 || old[0] == value[0] && bytes.Equal(old, value)) {
			c.refs[i] = 0
			continue
		}
		keyLen, before := int(keyAt[i+1]-keyAt[i]), len(dst)
		dst = appendLengths(dst, keyLen, len(value), has)
		dst = short.Append(short.Append(dst, keys[keyAt[i]:], keyLen), values[valueAt[i]:], len(value))
		switch {
		case had && has && len(old) == len(value):
		case had && has:
			growth += len(dst) - before - pairSize(keyLen, len(old))
		case has:
			growth += len(dst) - before
			c.added.count, c.added.bytes, c.added.largest = c.added.count+1, c.added.bytes+len(value), max(c.added.largest, len(value))
		default:
			growth -= pairSize(keyLen, len(old))
		}
	}
	c.growth += int64(growth)
	return dst
}

func (d *decoder) section() (shard int, pairs []byte) {
	header := d.take(sectionHeader)
	if d.failed {
		return 0, nil
	}
	return int(header[0]), d.take(binary.BigEndian.Uint64(header[1:]))
}
