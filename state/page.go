package state

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/hot"
	"github.com/galestream/gale/state/internal/kv"
)

const (
	// maxPageBits keeps a manifest within one Badger transaction. Past it, pages grow instead.
	maxPageBits = 14
	// imageNumber stands for the page in the key of an image.
	imageNumber = 1<<16 - 1
)

// page refers to a run of pairs. An empty page is not stored.
type page struct {
	checksum          uint64
	size              int64
	count, generation uint32
	offset            int64 // in the image
}

func newPage(data []byte, count int, generation uint32) page {
	if len(data) == 0 {
		return page{}
	}
	return page{checksum: xxh3.Hash(data), size: int64(len(data)), count: uint32(count), generation: generation}
}

// manifest lists the pages that hold a shard as of one log entry. It never
// changes, and nor does a page: a flush writes new pages, then a new manifest.
type manifest struct {
	seq        uint64 // the pages include every log entry up to this one
	generation uint32 // counts the flushes, and keeps the keys of their pages apart
	pages      []page // a power of two of them, split by the high bits of the tag
	// image is the generation of the pages that lie end to end in a file of their own, or zero.
	// The others are in Badger. The file is deleted once all of its pages have been replaced.
	image uint32

	count, bytes int // the sums over pages
}

func (m *manifest) inImage(p page) bool  { return p.size > 0 && p.generation == m.image }
func (m *manifest) bits() int            { return bits.TrailingZeros(uint(len(m.pages))) }
func (m *manifest) pageOf(t hot.Tag) int { return int(uint64(t) >> (32 - m.bits())) }

// tagRange is the tags from start up to, and without, end.
type tagRange struct{ start, end uint64 }

const tagLimit = 1 << 32

func (r tagRange) has(t hot.Tag) bool { return r.start <= uint64(t) && uint64(t) < r.end }

func (m *manifest) tagsOf(page int) tagRange {
	shift := 32 - m.bits()
	return tagRange{uint64(page) << shift, uint64(page+1) << shift}
}

func (m *manifest) setPage(i int, p page) {
	m.count += int(p.count) - int(m.pages[i].count)
	m.bytes += int(p.size - m.pages[i].size)
	m.pages[i] = p
}

// lists reports whether a page key, without its shard's prefix, is in use.
func (m *manifest) lists(suffix []byte) bool {
	i := int(binary.BigEndian.Uint16(suffix))
	generation := binary.BigEndian.Uint32(suffix[2:])
	if i == imageNumber {
		return generation == m.image
	}
	return i < len(m.pages) && m.pages[i].generation == generation
}

func (m *manifest) encode(key []byte) []byte {
	b := codec.AppendNumbers(nil, m.seq, uint64(m.generation), uint64(m.image))
	var end int64 // of the last page in the image
	for _, p := range m.pages {
		b = codec.AppendFixed(b, p.checksum)
		b = codec.AppendNumbers(b, uint64(p.size), uint64(p.count), uint64(p.generation))
		if m.inImage(p) {
			b = codec.AppendNumbers(b, uint64(p.offset-end))
			end = p.offset + p.size
		}
	}
	return codec.Seal(key, b)
}

func decodeManifest(key, sealed []byte) (_ *manifest, ok bool) {
	d := codec.Unseal(key, sealed)
	m := &manifest{seq: d.Number(), generation: uint32(d.Number()), image: uint32(d.Number())}
	var end int64
	for d.More() {
		p := page{checksum: d.Fixed(), size: d.Size(), count: uint32(d.Number()), generation: uint32(d.Number())}
		if m.inImage(p) {
			p.offset = end + d.Size()
			end = p.offset + p.size
		}
		m.pages = append(m.pages, page{})
		m.setPage(len(m.pages)-1, p)
	}
	return m, !d.Failed && bits.OnesCount(uint(len(m.pages))) == 1 && m.bits() <= maxPageBits
}

func (sh *shard) key(kind byte) []byte {
	key := append(make([]byte, 0, 32), kind)
	return append(codec.AppendName(key, sh.table.log), byte(sh.number))
}

func (sh *shard) pageKey(i int, generation uint32) []byte {
	key := binary.BigEndian.AppendUint16(sh.key(codec.KindPage), uint16(i))
	return binary.BigEndian.AppendUint32(key, generation)
}

func (sh *shard) imageKey(generation uint32) []byte { return sh.pageKey(imageNumber, generation) }

// readPage appends a page to dst. The caller has held disk since before r first read.
func (sh *shard) readPage(r *kv.Reader, dst []byte, i int) (_ []byte, err error) {
	m := sh.manifest.Load()
	p := m.pages[i]
	if p.size == 0 {
		return dst, nil
	}
	start := len(dst)
	var found bool
	if m.inImage(p) {
		dst, found, err = r.FileAt(dst, sh.imageKey(m.image), p.offset, p.size)
	} else {
		dst, found, err = r.Blob(dst, sh.pageKey(i, p.generation), p.size)
	}
	if err != nil {
		return nil, err
	}
	return dst, r.DB().Check(dst[start:], found, p.checksum, func() string {
		words := fmt.Sprintf("page %d of %v", i, sh)
		if m.inImage(p) {
			words += kv.InFile(sh.imageKey(m.image))
		}
		return words
	})
}

// readRange appends the pages that hold a range of tags, and perhaps others, to dst.
func (sh *shard) readRange(r *kv.Reader, dst []byte, tags tagRange) (_ []byte, err error) {
	m := sh.manifest.Load()
	last := m.pageOf(hot.Tag(tags.end - 1))
	for i := m.pageOf(hot.Tag(tags.start)); i <= last && err == nil; i++ {
		dst, err = sh.readPage(r, dst, i)
	}
	return dst, err
}

// eachStored calls fn for pairs that matched their checksums, and so are well formed.
func eachStored(pairs []byte, fn func(t hot.Tag, key, value []byte)) {
	codec.EachPair(pairs, func(key, value []byte, _ bool) { fn(hot.TagOf(key), key, value) })
}
