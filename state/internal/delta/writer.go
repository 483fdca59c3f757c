package delta

import (
	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/internal/batchid"
	"github.com/galestream/gale/state/internal/kv"
)

// Writer gathers the blocks of a delta that is not yet committed. It keeps fewer than MinFile bytes in
// memory, and has a file exactly when it has been given that many. After an error it can only be discarded.
type Writer struct {
	db     *kv.DB
	ref    Ref
	key    []byte
	blocks []Block
	file   *kv.File
	// tail is the last bytes, which are not in the file.
	tail []byte
	// ReadSoon keeps a file in the system's cache once it is synced.
	ReadSoon bool
}

// NewWriter returns a writer for use by one goroutine at a time.
func NewWriter(db *kv.DB, log string, id batchid.ID) *Writer {
	return &Writer{db: db, ref: Ref{Log: log, Batch: id}, key: keyOf(log, id)}
}

// Ref describes the delta. It is complete after Finish.
func (w *Writer) Ref() Ref { return w.ref }

// Blocks returns the blocks so far.
func (w *Writer) Blocks() []Block { return w.blocks }

// Checksum returns what Append needs with a block. It is apart so that tasks can work it out before they take turns.
func Checksum(data []byte) uint64 { return xxh3.Hash(data) }

// Append adds a block that is not empty. It does not keep data.
func (w *Writer) Append(data []byte, checksum uint64) (Block, error) {
	b := Block{offset: w.ref.Size, size: int64(len(data)), checksum: checksum}
	w.blocks = append(w.blocks, b)
	w.ref.Size += b.size
	if len(w.tail)+len(data) < MinFile {
		w.tail = append(w.tail, data...)
		return b, nil
	}
	return b, w.writeOut(data)
}

// writeOut appends the tail and then data to the file.
func (w *Writer) writeOut(data []byte) error {
	if w.file == nil {
		file, err := w.db.CreateFile(w.key)
		if err != nil {
			return err
		}
		w.file = file
	}
	err := w.file.Append(w.tail, data)
	w.tail = w.tail[:0]
	return err
}

// Read returns a block before Finish, in the memory of buffer if that is large enough.
func (w *Writer) Read(buffer []byte, b Block) ([]byte, error) {
	inFile := w.ref.Size - int64(len(w.tail))
	if b.offset >= inFile {
		return append(buffer[:0], w.tail[b.offset-inFile:][:b.size]...), nil
	}
	reader := Reader{view: w.db.Reader(), ref: w.ref, key: w.key}
	return reader.Read(buffer, b)
}

// Finish ends deltas. The large ones are durable when it returns, and the small ones once commit is flushed.
func Finish(db *kv.DB, commit *kv.Writer, writers ...*Writer) error {
	var files []*kv.File
	for _, w := range writers {
		index := encodeIndex(w.blocks)
		w.ref.indexSize = int64(len(index))
		w.ref.checksum = xxh3.Hash(index)
		if w.file == nil {
			// Should this spill, it lands before the commit, and counts for no more than a file does until then.
			if err := commit.SetBlob(w.key, append(w.tail, index...)); err != nil {
				return err
			}
			continue
		}
		if err := w.writeOut(index); err != nil {
			return err
		}
		w.file.ReadSoon = w.ReadSoon
		files = append(files, w.file)
	}
	return db.SyncFiles(files...)
}

// Close lets go of the delta's file, if it has one, and leaves it on disk.
func (w *Writer) Close() {
	if w.file != nil {
		w.file.Close()
	}
}

// Discard deletes what has been written of a delta that will never be committed.
func (w *Writer) Discard(deletions *kv.Writer) error {
	w.Close()
	if w.file == nil && w.ref.indexSize == 0 {
		return nil
	}
	return w.ref.remove(deletions, w.key)
}
