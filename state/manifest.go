package state

import (
	"encoding/binary"
	"math/bits"

	"github.com/galestream/gale/state/internal/kv"
)

// maxPageBits keeps a manifest within one Badger transaction. Past it, pages grow instead.
const maxPageBits = 14

// manifest lists the pages that hold a shard as of one log entry. It never
// changes, and nor does a page: a fold writes new pages, then a new manifest.
type manifest struct {
	mark       uint64 // the pages include every log entry up to this seq
	generation uint32 // counts the folds, and keeps the keys of their pages apart
	pages      []page // a power of two of them, split by the high bits of the tag
	// image is the generation of the pages that lie end to end in a file of their own, or zero.
	// The others are in Badger. The file is deleted once all of its pages have been replaced.
	image uint32

	count, bytes int // the sums over pages
}

func (m *manifest) inImage(p page) bool { return p.size > 0 && p.generation == m.image }

func (m *manifest) bits() int        { return bits.TrailingZeros(uint(len(m.pages))) }
func (m *manifest) pageOf(t tag) int { return int(uint64(t) >> (32 - m.bits())) }

// tagRange is the tags from start up to, and without, end.
type tagRange struct{ start, end uint64 }

const tagLimit = 1 << 32

func (r tagRange) has(t tag) bool { return r.start <= uint64(t) && uint64(t) < r.end }

func (m *manifest) tagsOf(page int) tagRange {
	shift := 32 - m.bits()
	return tagRange{uint64(page) << shift, uint64(page+1) << shift}
}

func (m *manifest) setPage(i int, p page) {
	m.count += int(p.count) - int(m.pages[i].count)
	m.bytes += int(p.size - m.pages[i].size)
	m.pages[i] = p
}

func (sh *shard) key(kind byte) []byte {
	return append(appendName(append(make([]byte, 0, 32), kind), sh.table.log), byte(sh.number))
}

// lists reports whether a page key, without its shard's prefix, is in use.
func (m *manifest) lists(suffix []byte) bool {
	i, generation := int(binary.BigEndian.Uint16(suffix)), binary.BigEndian.Uint32(suffix[2:])
	if i == imageNumber {
		return generation == m.image
	}
	return i < len(m.pages) && m.pages[i].generation == generation
}

func (m *manifest) encode(key []byte) []byte {
	b, end := appendNumbers(nil, m.mark, uint64(m.generation), uint64(m.image)), int64(0)
	for _, p := range m.pages {
		b = appendNumbers(appendFixed(b, p.checksum), uint64(p.size), uint64(p.count), uint64(p.generation))
		if m.inImage(p) {
			b, end = appendNumbers(b, uint64(p.offset-end)), p.offset+p.size
		}
	}
	return seal(key, b)
}

func decodeManifest(key, sealed []byte) (_ *manifest, ok bool) {
	d := unseal(key, sealed)
	m := &manifest{mark: d.number(), generation: uint32(d.number()), image: uint32(d.number())}
	for i, end := 0, int64(0); d.more(); i++ {
		p := page{checksum: d.fixed(), size: d.size(), count: uint32(d.number()), generation: uint32(d.number())}
		if m.inImage(p) {
			p.offset = end + d.size()
			end = p.offset + p.size
		}
		m.pages = append(m.pages, page{})
		m.setPage(i, p)
	}
	return m, !d.failed && bits.OnesCount(uint(len(m.pages))) == 1 && m.bits() <= maxPageBits
}

// open reads the shard's manifest and checks that the log runs on from it.
func (sh *shard) open(r *kv.Reader, log span) error {
	s, key := sh.table.store, sh.key(kindManifest)
	sealed, found, err := r.Get(nil, key)
	if err != nil {
		return err
	}
	m, ok := &manifest{pages: make([]page, 1)}, true
	if found {
		m, ok = decodeManifest(key, sealed)
	}
	switch {
	case !ok:
		return s.corrupt("the manifest of %v fails its checksum", sh)
	case !found && log.floor > 0:
		return s.corrupt("the manifest of %v is missing", sh)
	case m.mark < log.floor || m.mark > log.last:
		return s.corrupt("the manifest of %v is as of log entry %d, and the log runs from %d to %d", sh, m.mark, log.floor, log.last)
	}
	_, untidy, err := r.Get(nil, sh.key(kindUntidy))
	if err != nil {
		return err
	}
	sh.disk.Lock()
	defer sh.disk.Unlock()
	sh.lock()
	defer sh.unlock()
	sh.untidy, sh.whole, sh.seq = untidy, m.count == 0, m.mark
	if untidy {
		sh.table.stranded = append(sh.table.stranded, sh)
	}
	sh.base.Store(m)
	return nil
}
