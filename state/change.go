package state

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/short"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/delta"
	"github.com/galestream/gale/state/internal/hot"
)

// change is what one Load and its Stage did. Once staged it is either retained or spilled.
//
// A retained change keeps its columns until it is published, and is then written into the hot tables by ref. That is
// the fast way, and an ordinary batch's. A spilled change drops them at once. Each of its sections is a block of
// its own in the delta, and is read back from there.
type change struct {
	table *Table
	id    BatchID
	// These have an element for each distinct key, grouped by shard. They are nil once the change is spilled.
	keys, old, values *batch.Column
	refs              []hot.Ref // the key's entry at Load, or zero if its value stays the same

	sections []section
	spilled  bool
	// added sums up the values of the keys that had none.
	added  struct{ count, bytes, largest int }
	growth int64 // what the change adds to the table's live bytes

	// Commit sets these: the log entry, and its delta.
	seq   uint64
	delta delta.Ref
}

// section is the keys from start to end of a change, which are those of one shard.
type section struct {
	change     *change
	shard      *shard
	start, end int
	layout     uint64      // the hot table's layout at Load; the refs hold while it does
	block      delta.Block // set if the change is spilled
}

// memory returns the bytes that retaining the change takes.
func (c *change) memory() int64 {
	return int64(c.keys.Size() + c.old.Size() + c.values.Size() + 4*len(c.refs))
}

// write appends the change to its table's delta, and drops from it the sections in which nothing differs.
// It returns the bytes written.
func (c *change) write(st *staging, buffer *scratch[byte]) (written int64, _ error) {
	blockBytes := st.store.tuning.blockBytes
	// The columns' sizes include four bytes a row, which is ample for a pair's lengths.
	whole := c.keys.Size() + c.values.Size() + codec.SectionHeader*len(c.sections)
	block := buffer.resize(min(whole, 2*blockBytes) + short.Slack)[:0]
	changed := c.sections[:0]
	for i, sec := range c.sections {
		start := len(block)
		block = c.appendSection(block, sec)
		if len(block) > start {
			changed = append(changed, sec)
		}
		blockEnds := c.spilled || len(block) >= blockBytes || i == len(c.sections)-1
		if !blockEnds || len(block) == 0 {
			continue
		}
		stored, err := st.append(c.table.log, block, c.spilled)
		if err != nil {
			return 0, err
		}
		changed[len(changed)-1].block = stored
		written += int64(len(block))
		block = block[:0]
	}
	c.sections = changed
	return written, nil
}

// appendSection appends nothing if all of the section's values stay the same.
func (c *change) appendSection(dst []byte, sec section) []byte {
	start := len(dst)
	dst = codec.BeginSection(dst, sec.shard.number)
	dst = c.appendPairs(dst, sec.start, sec.end)
	if len(dst) == start+codec.SectionHeader {
		return dst[:start]
	}
	codec.EndSection(dst[start:])
	return dst
}

// appendPairs appends the keys from start to end whose values change.
func (c *change) appendPairs(dst []byte, start, end int) []byte {
	keys, keyAt := c.keys.Content()
	olds, oldAt := c.old.Content()
	values, valueAt := c.values.Content()
	const mostForLengths = 2 * binary.MaxVarintLen32
	at := len(dst)
	dst = slices.Grow(dst, int(keyAt[end]-keyAt[start])+int(valueAt[end]-valueAt[start])+mostForLengths*(end-start)+short.Slack)
	dst = dst[:cap(dst)]
	for i := start; i < end; i++ {
		oldStart, oldLen := int(oldAt[i]), int(oldAt[i+1]-oldAt[i])
		valueStart, valueLen := int(valueAt[i]), int(valueAt[i+1]-valueAt[i])
		keyLen := int(keyAt[i+1] - keyAt[i])
		has := true
		// Most values keep their length. A count comes first in many, so the first byte shows that they differ.
		if oldLen != valueLen || valueLen == 0 || olds[oldStart] == values[valueStart] {
			if !c.noteChange(i, keyLen) {
				continue
			}
			has = !c.values.IsNull(i)
		}
		at += codec.PutLengths(dst[at:], keyLen, valueLen, has)
		short.Copy(dst[at:], keys[keyAt[i]:], keyLen)
		at += keyLen
		short.Copy(dst[at:], values[valueStart:], valueLen)
		at += valueLen
	}
	return dst[:at]
}

// noteChange reports whether a key's value changes, and accounts for that.
func (c *change) noteChange(i, keyLen int) bool {
	had := !c.old.IsNull(i)
	has := !c.values.IsNull(i)
	old := c.old.Bytes(i)
	value := c.values.Bytes(i)
	if had == has && bytes.Equal(old, value) {
		c.refs[i] = 0
		return false
	}
	if had {
		c.growth -= int64(codec.PairSize(keyLen, len(old)))
	}
	if has {
		c.growth += int64(codec.PairSize(keyLen, len(value)))
	}
	if !had {
		c.added.count++
		c.added.bytes += len(value)
		c.added.largest = max(c.added.largest, len(value))
	}
	return true
}

func (c *change) dropColumns() {
	c.keys = nil
	c.old = nil
	c.values = nil
	c.refs = nil
}

// pairsOfSpilled returns the pairs in the block of a spilled section.
func pairsOfSpilled(block []byte) []byte { return block[codec.SectionHeader:] }

// eachChanged calls fn for each key that a retained section changes, with its row in the change's old or new values.
func (sec *section) eachChanged(values *batch.Column, fn func(key, value []byte, present bool)) {
	c := sec.change
	for i := sec.start; i < sec.end; i++ {
		if c.refs[i] != 0 {
			fn(c.keys.Bytes(i), values.Bytes(i), !values.IsNull(i))
		}
	}
}

// putIn puts a retained section's new values into a hot table, by key.
func (sec *section) putIn(h *hot.Table) {
	sec.eachChanged(sec.change.values, func(key, value []byte, present bool) {
		h.Put(hot.TagOf(key), key, value, hot.PresentIf(present)|hot.Dirty)
	})
}
