// Package page describes how a shard lies on disk: its pages, the manifest that lists them, and what a flush must rewrite.
package page

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/hot"
)

const (
	// maxBits keeps a manifest within one Badger transaction. Past it, pages grow instead.
	maxBits = 14
	// ImageNumber stands for the page in the key of an image.
	ImageNumber = 1<<16 - 1
)

// Page refers to a run of pairs. An empty page is not stored.
type Page struct {
	Checksum          uint64
	Size              int64
	Count, Generation uint32
	Offset            int64 // in the image
}

// New describes a page of so many pairs.
func New(data []byte, count int, generation uint32) Page {
	if len(data) == 0 {
		return Page{}
	}
	return Page{Checksum: xxh3.Hash(data), Size: int64(len(data)), Count: uint32(count), Generation: generation}
}

// Manifest lists the pages that hold a shard as of one log entry. It never
// changes, and nor does a page: a flush writes new pages, then a new manifest.
type Manifest struct {
	Seq        uint64 // the pages include every log entry up to this one
	Generation uint32 // counts the flushes, and keeps the keys of their pages apart
	Pages      []Page // a power of two of them, split by the high bits of the tag
	// Image is the generation of the pages that lie end to end in a file of their own, or zero.
	// The others are in Badger. The file is deleted once all of its pages have been replaced.
	Image uint32

	Count, Bytes int // the sums over pages
}

// InImage reports whether a page lies in the image.
func (m *Manifest) InImage(p Page) bool { return p.Size > 0 && p.Generation == m.Image }

func (m *Manifest) bits() int { return bits.TrailingZeros(uint(len(m.Pages))) }

// PageOf returns the page in which a tag belongs.
func (m *Manifest) PageOf(t hot.Tag) int { return int(uint64(t) >> (32 - m.bits())) }

// TagRange is the tags from Start up to, and without, End.
type TagRange struct{ Start, End uint64 }

// TagLimit is one more than the last tag.
const TagLimit = 1 << 32

// Has reports whether a tag is in the range.
func (r TagRange) Has(t hot.Tag) bool { return r.Start <= uint64(t) && uint64(t) < r.End }

// TagsOf returns the tags that belong in a page.
func (m *Manifest) TagsOf(page int) TagRange {
	shift := 32 - m.bits()
	return TagRange{uint64(page) << shift, uint64(page+1) << shift}
}

// SetPage replaces a page, in a manifest that is still being made.
func (m *Manifest) SetPage(i int, p Page) {
	m.Count += int(p.Count) - int(m.Pages[i].Count)
	m.Bytes += int(p.Size - m.Pages[i].Size)
	m.Pages[i] = p
}

// AppendKey appends to a shard's prefix what makes it the key of a page.
func AppendKey(prefix []byte, i int, generation uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(prefix, uint16(i)), generation)
}

// Lists reports whether a page key, without its shard's prefix, is in use.
func (m *Manifest) Lists(suffix []byte) bool {
	i := int(binary.BigEndian.Uint16(suffix))
	generation := binary.BigEndian.Uint32(suffix[2:])
	if i == ImageNumber {
		return generation == m.Image
	}
	return i < len(m.Pages) && m.Pages[i].Generation == generation
}

// Encode returns the manifest as it is stored under a key.
func (m *Manifest) Encode(key []byte) []byte {
	b := codec.AppendNumbers(nil, m.Seq, uint64(m.Generation), uint64(m.Image))
	var end int64 // of the last page in the image
	for _, p := range m.Pages {
		b = codec.AppendFixed(b, p.Checksum)
		b = codec.AppendNumbers(b, uint64(p.Size), uint64(p.Count), uint64(p.Generation))
		if m.InImage(p) {
			b = codec.AppendNumbers(b, uint64(p.Offset-end))
			end = p.Offset + p.Size
		}
	}
	return codec.Seal(key, b)
}

// DecodeManifest reads what Encode returned.
func DecodeManifest(key, sealed []byte) (_ *Manifest, ok bool) {
	d := codec.Unseal(key, sealed)
	m := &Manifest{Seq: d.Number(), Generation: uint32(d.Number()), Image: uint32(d.Number())}
	var end int64
	for d.More() {
		p := Page{Checksum: d.Fixed(), Size: d.Size(), Count: uint32(d.Number()), Generation: uint32(d.Number())}
		if m.InImage(p) {
			p.Offset = end + d.Size()
			end = p.Offset + p.Size
		}
		m.Pages = append(m.Pages, Page{})
		m.SetPage(len(m.Pages)-1, p)
	}
	return m, !d.Failed && bits.OnesCount(uint(len(m.Pages))) == 1 && m.bits() <= maxBits
}
