package state

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state/internal/kv"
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

func (sh *shard) pageKey(i int, p page) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(sh.key(kindPage), uint16(i)), p.generation)
}

// imageNumber stands for the page in the key of an image.
const imageNumber = 1<<16 - 1

func (sh *shard) imageKey(m *manifest) []byte {
	return sh.pageKey(imageNumber, page{generation: m.image})
}

// readPage appends a page to dst. The caller has held disk since before r first read.
func (sh *shard) readPage(r *kv.Reader, dst []byte, i int) ([]byte, error) {
	base := sh.base.Load()
	p := base.pages[i]
	if p.size == 0 {
		return dst, nil
	}
	read := r.Blob
	if base.inImage(p) {
		read = func(dst, _ []byte, size int64) ([]byte, bool, error) {
			return r.FileAt(dst, sh.imageKey(base), p.offset, size)
		}
	}
	return sh.table.store.readBlob(read, dst, sh.pageKey(i, p), p.size, p.checksum, func() string {
		return fmt.Sprintf("page %d of %v%s", i, sh, inFile(base.inImage(p), sh.imageKey(base)))
	})
}

// readRange appends the pages that hold a range of tags, and perhaps others, to dst.
func (sh *shard) readRange(r *kv.Reader, dst []byte, tags tagRange) (_ []byte, err error) {
	base := sh.base.Load()
	for i := base.pageOf(tag(tags.start)); i <= base.pageOf(tag(tags.end-1)) && err == nil; i++ {
		dst, err = sh.readPage(r, dst, i)
	}
	return dst, err
}

// eachStored calls fn for the pairs of pages, which matched their checksums and so are well formed.
func eachStored(pages []byte, fn func(t tag, key, value []byte)) {
	eachPair(pages, func(key, value []byte, _ bool) { fn(tag(batch.HashKey(key)), key, value) })
}
