package kv

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/failpoint"
)

// A large value that is soon deleted is better off in a file of its own. Badger would
// write it to its log, to a table and again in each compaction, and free its space late.
// The file is named by its key, and lies among Badger's, which ignores it.
const fileSuffix = ".blob"

// FileName returns the name of a key's file.
func FileName(key []byte) string { return hex.EncodeToString(key) + fileSuffix }

func (db *DB) pathOf(key []byte) string { return filepath.Join(db.dir, FileName(key)) }

// DeleteFile removes a key's file, if it is there. It may flush. Once it
// has landed, the file may be gone even for a Reader that is open.
func (w *Writer) DeleteFile(key []byte) error {
	if len(w.entries) > 0 {
		if err := w.Flush(); err != nil {
			return err
		}
	}
	w.unwanted = append(w.unwanted, w.db.pathOf(key))
	return nil
}

// removeFiles durably removes the files that DeleteFile was given. It asks for no room, since it is how room
// is won back. After a failed write it removes nothing: that may have been the commit that refers to them.
func (w *Writer) removeFiles() error {
	if err := w.db.Failure(); err != nil {
		return err
	}
	for _, path := range w.unwanted {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return w.db.Fail(err)
		}
	}
	w.db.syncs.Add(1)
	if err := SyncDir(w.db.dir); err != nil {
		return w.db.Fail(err)
	}
	return nil
}

// FileAt appends to dst at most size bytes of a key's file from an offset on, or reports that it is missing.
// The reader keeps the last file open.
func (r *Reader) FileAt(dst, key []byte, offset, size int64) (_ []byte, found bool, err error) {
	err = r.db.use(func() (err error) {
		if r.file == nil || !bytes.Equal(key, r.fileKey) {
			r.closeFile()
			if r.file, err = os.Open(r.db.pathOf(key)); errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			r.fileKey = append(r.fileKey[:0], key...)
		}
		if err == nil && size > trustedSize {
			var end int64
			end, err = r.file.Seek(0, io.SeekEnd)
			size = min(size, end)
		}
		n := 0
		if err == nil {
			dst = slices.Grow(dst, int(size))
			n, err = r.file.ReadAt(dst[len(dst):][:size], offset)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return blame(r.db.dir, FileName(key), err)
		}
		dst, found = dst[:len(dst)+n], true
		return nil
	})
	return dst, found, err
}

func (r *Reader) closeFile() {
	if r.file != nil {
		_ = r.file.Close() // it was only read
		r.file = nil
	}
}

// SweepFiles is Sweep for the files alone.
func (w *Writer) SweepFiles(prefix, from []byte, unwanted func(key []byte) bool) error {
	files, err := os.ReadDir(w.db.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		name, ours := strings.CutSuffix(file.Name(), fileSuffix)
		key, err := hex.DecodeString(name)
		if ours && err == nil && bytes.HasPrefix(key, prefix) && bytes.Compare(key, from) >= 0 && unwanted(key) {
			if err := w.DeleteFile(key); err != nil {
				return err
			}
		}
	}
	return nil
}

// SyncDir makes the names in a folder durable.
func SyncDir(dir string) error {
	if err := failpoint.Hit("state/sync-folder"); err != nil || runtime.GOOS == "windows" { // it cannot sync a folder
		return err
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
