package kv

import (
	"errors"
	"os"
)

// File is a value that is being written to a file of its own, for use by one goroutine at a time.
// A Reader sees what has been appended. Until SyncFiles, a crash may leave any part of it.
type File struct {
	db   *DB
	file *os.File // nil once closed
	size int64
	// ReadSoon keeps the file in the system's cache after it is synced.
	ReadSoon bool
}

// CreateFile begins the file of a key, which must be under 120 bytes. Nothing durable may refer to that key yet.
func (db *DB) CreateFile(key []byte) (*File, error) {
	f := &File{db: db}
	err := db.writeFile(0, func() (err error) {
		f.file, err = os.OpenFile(db.pathOf(key), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (db *DB) writeFile(size int, write func() error) error {
	return db.use(func() error { return db.write(0, int64(size), write) })
}

// Append adds the parts to the file's end. The disk starts on them at once, which leaves the sync less to wait for.
func (f *File) Append(parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	return f.db.writeFile(size, func() error {
		for _, part := range parts {
			if len(part) == 0 {
				continue
			}
			if _, err := f.file.Write(part); err != nil {
				return err
			}
		}
		f.size += int64(size)
		startWriteback(f.file, f.size)
		return nil
	})
}

// Close gives up a file that is not to be synced. It may be repeated, and may follow SyncFiles.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close() // its content is synced or unwanted
		f.file = nil
	}
}

// SyncFiles makes files durable, and their names with one sync of the folder, and closes them.
func (db *DB) SyncFiles(files ...*File) error {
	if len(files) == 0 {
		return nil
	}
	return db.writeFile(0, func() error {
		var err error
		for _, f := range files {
			err = errors.Join(err, f.file.Sync())
			if !f.ReadSoon {
				uncache(f.file)
			}
			f.Close()
		}
		db.syncs.Add(int64(len(files)) + 1)
		return errors.Join(err, SyncDir(db.dir))
	})
}

// Syncs returns how many synced transactions, files and folders the database has written since it was opened.
func (db *DB) Syncs() int64 { return db.syncs.Load() }
