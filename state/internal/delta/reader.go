package delta

import (
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/kv"
)

// Reader reads the blocks of one stored delta. It closes its view after each, so its caller may take long over a block.
type Reader struct {
	view *kv.Reader
	ref  Ref
	key  []byte
	// blob is the whole of a small delta, once it has been read.
	blob []byte
}

// NewReader returns a reader for use by one goroutine.
func NewReader(view *kv.Reader, ref Ref) *Reader {
	return &Reader{view: view, ref: ref, key: ref.key()}
}

// Blocks returns the delta's blocks, in the order in which they were appended.
func (r *Reader) Blocks() ([]Block, error) {
	if r.ref.indexSize == 0 {
		return []Block{{size: r.ref.Size, checksum: r.ref.checksum}}, nil
	}
	index, err := r.Read(nil, Block{offset: r.ref.Size, size: r.ref.indexSize, checksum: r.ref.checksum})
	if err != nil {
		return nil, err
	}
	blocks, ok := decodeIndex(index, r.ref.Size)
	if !ok {
		return nil, r.view.DB().Corruptf("%s has a malformed index", r.describe())
	}
	return blocks, nil
}

// Read returns a block, in the memory of buffer if that is large enough.
func (r *Reader) Read(buffer []byte, b Block) ([]byte, error) {
	data, found, err := r.read(buffer[:0], b)
	if err != nil {
		return nil, err
	}
	return data, r.view.DB().Check(data, found, b.checksum, r.describe)
}

func (r *Reader) describe() string { return r.ref.describe(r.key) }

// read appends to dst as much of a block as is stored.
func (r *Reader) read(dst []byte, b Block) (_ []byte, found bool, _ error) {
	defer r.view.Close()
	if r.ref.inFile() {
		return r.view.FileAt(dst, r.key, b.offset, b.size)
	}
	if r.blob == nil {
		blob, found, err := r.view.Blob(nil, r.key, r.ref.Size+r.ref.indexSize)
		if !found {
			return nil, false, err
		}
		r.blob = blob
	}
	end := min(b.offset+b.size, int64(len(r.blob)))
	return append(dst, r.blob[min(b.offset, end):end]...), true, nil
}

func encodeIndex(blocks []Block) (index []byte) {
	for _, b := range blocks {
		index = codec.AppendNumbers(index, uint64(b.size))
		index = codec.AppendFixed(index, b.checksum)
	}
	return index
}

// decodeIndex reports false unless the blocks come to size.
func decodeIndex(index []byte, size int64) (blocks []Block, ok bool) {
	d := codec.Decoder{Rest: index}
	var offset int64
	for d.More() && offset <= size {
		b := Block{offset: offset, size: d.Size(), checksum: d.Fixed()}
		blocks = append(blocks, b)
		offset += b.size
	}
	return blocks, !d.Failed && offset == size
}
