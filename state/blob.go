package state

import (
	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/state/internal/kv"
)

// blobReader is a kv.Reader's Blob or File.
type blobReader func(dst, key []byte, size int64) (_ []byte, found bool, _ error)

// readBlob appends to dst a blob that must exist and match its checksum.
func (s *Store) readBlob(read blobReader, dst, key []byte, size int64, checksum uint64, what func() string) ([]byte, error) {
	start := len(dst)
	dst, found, err := read(dst, key, size)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, s.corrupt("%s is missing", what())
	case xxh3.Hash(dst[start:]) != checksum:
		return nil, s.corrupt("%s fails its checksum", what())
	}
	return dst, nil
}

// inFile returns the words that name a blob's file, if it has one.
func inFile(has bool, key []byte) string {
	if !has {
		return ""
	}
	return ", in the file " + kv.FileName(key) + ","
}
