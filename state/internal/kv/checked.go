package kv

import (
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// Corruptf returns the error for something that the caller found missing or altered. It names the
// state folder, in which the database lies, and any file that is known to be the cause.
func (db *DB) Corruptf(format string, args ...any) error {
	// Badger may show a write that failed, so what the caller has in memory no longer says what to expect.
	if err := db.Failure(); err != nil {
		return err
	}
	if file := db.DamagedFile(); file != "" {
		format += ", and %s has a bad block"
		args = append(args, file)
	}
	return Corrupt(filepath.Dir(db.dir), format, args...)
}

// Check returns an error unless something that was read was found and matches its checksum.
func (db *DB) Check(data []byte, found bool, checksum uint64, what func() string) error {
	if !found {
		return db.Corruptf("%s is missing", what())
	}
	if xxh3.Hash(data) != checksum {
		return db.Corruptf("%s fails its checksum", what())
	}
	return nil
}

// InFile returns the words with which an error names a key's file.
func InFile(key []byte) string { return ", in the file " + FileName(key) + "," }

// DB returns the database that the reader reads.
func (r *Reader) DB() *DB { return r.db }
