package page

import "github.com/galestream/gale/state/internal/hot"

// Filter is a Bloom filter of the tags in a shard's pages. A tag's three bits lie in
// one word, so that a lookup costs one cache miss. Nothing is ever removed from it.
type Filter struct {
	words []uint64
	// keys is how many it was made for, and added is about how many different ones it has been given.
	keys, added int
}

const (
	// FilterBytes is what a filter should have for each key. About 1 in 100 absent keys then gets through.
	FilterBytes = 2
	// MaxKeysPerByte is where a filter stops being worth its memory: about half get through.
	MaxKeysPerByte = 4
)

// NewFilter returns an empty filter for so many keys, of a size in bytes that is at least 8.
func NewFilter(keys int, size int64) *Filter {
	return &Filter{words: make([]uint64, size/8), keys: keys}
}

func (f *Filter) locate(t hot.Tag) (word *uint64, mask uint64) {
	// The tags of a page are neighbours, so adding a page touches few words.
	index := uint64(t) * uint64(len(f.words)) >> 32
	// In a large filter the index takes most of a tag's bits, so the mask comes from a mix of them all.
	mixed := uint64(t) * 0x9e3779b97f4a7c15
	mask = 1<<(mixed>>58) | 1<<(mixed>>52&63) | 1<<(mixed>>46&63)
	return &f.words[index], mask
}

// Add has MayHave report true for a tag from now on.
func (f *Filter) Add(t hot.Tag) {
	word, mask := f.locate(t)
	if *word&mask != mask {
		*word |= mask
		f.added++
	}
}

// MayHave reports false only for a tag that was never added. A nil filter may have any.
func (f *Filter) MayHave(t hot.Tag) bool {
	if f == nil {
		return true
	}
	word, mask := f.locate(t)
	return *word&mask == mask
}

// Outgrown reports whether a new filter would be clearly better, as it is than a nil one.
func (f *Filter) Outgrown() bool { return f == nil || f.added > f.keys+f.keys/2 }

// Memory returns the bytes that the filter takes. It may be nil.
func (f *Filter) Memory() int64 {
	if f == nil {
		return 0
	}
	return int64(8 * len(f.words))
}
