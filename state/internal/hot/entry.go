package hot

import (
	"encoding/binary"
	"math/bits"

	"github.com/galestream/gale/batch"
)

// Tag is the low half of a key's hash. Its low bits choose a slot in a Table
// and its high bits a page on disk, so that keys in page order do not cluster.
type Tag uint32

// TagOf returns a key's tag.
func TagOf(key []byte) Tag { return Tag(batch.HashKey(key)) }

// Ref is an entry's place in an arena, in units of entryAlign. Zero is no entry.
type Ref uint32

// Entry is an arena from the start of an entry: three 32-bit words (the key's
// length, the value's length, and flags above a group), the key, the value.
type Entry []byte

const (
	entryHeader = 12
	// entryAlign also leaves most values a little room to grow in place.
	entryAlign = 8
	// Above largeEntry the padding is up to a sixteenth of the size. Otherwise a value that gains
	// a few bytes in each batch, as a sketch does, would leave a copy of itself behind each time.
	largeEntry = 512
)

// Flags describe an entry's value.
type Flags uint32

const (
	// Present is clear when the key is known to have no value. The value's
	// length is then only the room kept for one.
	Present Flags = 1 << 31
	// Dirty is set while the pages may differ from the entry, which therefore cannot be evicted.
	Dirty Flags = 1 << 30
	// Reused is set when a key comes again, and cleared by eviction, which spares it once.
	Reused Flags = 1 << 29

	// MaxGroup is the largest number that SetGroup takes.
	MaxGroup = 1<<29 - 1
)

func (e Entry) word() Flags     { return Flags(binary.LittleEndian.Uint32(e[8:])) }
func (e Entry) setWord(w Flags) { binary.LittleEndian.PutUint32(e[8:], uint32(w)) }
func (e Entry) size() int       { return entrySize(e.KeyLen(), e.ValueLen()) }

// KeyLen returns the length of the key.
func (e Entry) KeyLen() int { return int(binary.LittleEndian.Uint32(e)) }

// ValueLen returns the length of the value.
func (e Entry) ValueLen() int { return int(binary.LittleEndian.Uint32(e[4:])) }

// Is reports whether the entry has any of the flags.
func (e Entry) Is(flags Flags) bool { return e.word()&flags != 0 }

// Key returns the key.
func (e Entry) Key() []byte { return e[entryHeader:][:e.KeyLen()] }

// Value means nothing unless the entry is Present.
func (e Entry) Value() []byte { return e[entryHeader+e.KeyLen():][:e.ValueLen()] }

// Content returns the key, the value and the rest of the arena, for copies that read past their end.
func (e Entry) Content() []byte { return e[entryHeader:] }

// Group returns the number that SetGroup gave the entry last, or zero.
func (e Entry) Group() int { return int(e.word() & MaxGroup) }

// SetGroup notes the key's index among the distinct keys of a batch, and adds flags.
func (e Entry) SetGroup(group int, flags Flags) { e.setWord(e.word()&^MaxGroup | flags | Flags(group)) }

func entrySize(keyLen, valueLen int) int {
	size := entryHeader + keyLen + valueLen
	align := entryAlign
	if size > largeEntry {
		align = 1 << (bits.Len(uint(size)) - 5)
	}
	return (size + align - 1) &^ (align - 1)
}

// PresentIf returns Present or no flag.
func PresentIf(present bool) Flags {
	if present {
		return Present
	}
	return 0
}
