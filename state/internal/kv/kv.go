// Package kv is Badger as the state package needs it: every write synced,
// values of any size kept out of the value log, short-lived ones in files, a
// clean stop before the disk runs out, and damage reported as an error.
package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/kvstore"
)

// The classes of error, which the state package exports.
var (
	ErrLocked  = errors.New("the state is in use")
	ErrCorrupt = errors.New("the stored state is damaged")
	ErrNoSpace = errors.New("no room to write state")
	ErrClosed  = errors.New("the state store is closed")
	ErrFailed  = errors.New("a write to the state failed")
)

// Corrupt returns an ErrCorrupt that says what is wrong with the state in dir.
func Corrupt(dir, format string, args ...any) error {
	return fmt.Errorf("%w in %s: %s; restore the folder from a backup, or remove it to start again",
		ErrCorrupt, dir, fmt.Sprintf(format, args...))
}

// DB is an open Badger database. It is safe for concurrent use.
type DB struct {
	dir string
	// mu is held shared for each call into the store, and exclusively to close or reclaim.
	mu    sync.RWMutex
	store kvstore.Store // nil once closed
	// failed is the first write that Badger refused. Its outcome is unknown
	// until Badger replays its log, so no write may follow it.
	failed atomic.Pointer[error]
	// filing counts the bytes of the files that are being written.
	filing atomic.Int64
	syncs  atomic.Int64
	// damaged names a table, once one is known to have a bad block.
	damaged atomic.Pointer[string]
	// lastFlush is set once Close has nothing more for Badger's flusher, and unflushed is why that then gave up.
	lastFlush atomic.Bool
	unflushed error
}

// Open opens the database in dir, which the caller has locked. Unless create
// is set, a database that is not there is ErrCorrupt. One with a bad block opens: see Damage.
func Open(dir string, create bool, log *slog.Logger) (*DB, error) {
	found, err := inspect(dir, create)
	if err != nil {
		return nil, err
	}
	removeScratch(dir)
	db := &DB{dir: dir}
	if found.damaged != "" {
		db.damaged.Store(&found.damaged)
	}
	options := kvstore.Options{Dir: dir, Sync: !failpoint.Without("sync")}
	if failpoint.Simulated && kvstore.Substitute != nil {
		db.store, err = kvstore.Substitute(options)
	} else {
		if err := checkRoomToOpen(dir, found.size); err != nil {
			return nil, err
		}
		db.store, err = openBadger(options, found, logger{log, db})
	}
	switch {
	case err == nil:
		return db, nil
	case strings.Contains(err.Error(), "Another process is using this Badger database"):
		// The caller's own lock keeps nobody out once its file has been deleted.
		return nil, fmt.Errorf("%w: another job has %s open; stop that job, or use another folder", ErrLocked, dir)
	case create || isSystemError(err):
		return nil, fmt.Errorf("open the state in %s: %w", dir, err)
	default:
		return nil, Corrupt(dir, "%v", err)
	}
}

// DamagedFile names a file that is known to have a bad block, if there is one.
func (db *DB) DamagedFile() string { return lo.FromPtr(db.damaged.Load()) }

// Damage returns the ErrCorrupt for such a file. The rest can be read and deleted,
// but nothing is compacted, so the caller must not go on filling the database.
func (db *DB) Damage() error {
	if file := db.DamagedFile(); file != "" {
		return Corrupt(db.dir, "%s has a bad block", file)
	}
	return nil
}

// isSystemError tells a refusal by the operating system from damage. Badger
// flattens the errors it wraps, so only their text is left to go by.
func isSystemError(err error) bool {
	for _, cause := range []error{fs.ErrPermission, syscall.EROFS, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.ENOSPC, syscall.EDQUOT} {
		if strings.Contains(err.Error(), cause.Error()) {
			return true
		}
	}
	return false
}

// Close waits for the calls in progress. Later ones return ErrClosed.
func (db *DB) Close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	store := db.store
	if store == nil {
		return nil
	}
	db.store = nil
	if err := store.Close(); err != nil {
		return fmt.Errorf("close the state in %s: %w", db.dir, err)
	}
	return db.unflushed
}

func errDeleted(dir string) error { return Corrupt(dir, "the folder was deleted while it was in use") }

// use runs fn while the database is sure to stay open.
func (db *DB) use(fn func() error) error {
	db.mu.RLock()
	defer db.mu.RUnlock()
	if db.store == nil {
		return ErrClosed
	}
	return fn()
}

// write runs fn, which writes so many bytes to the store or to a file, if that is safe. The caller holds mu.
func (db *DB) write(changeBytes, fileBytes int64, fn func() error) error {
	if err := db.Failure(); err != nil {
		return err
	}
	defer db.filing.Add(-fileBytes)
	err := db.store.Reserve(changeBytes, db.filing.Add(fileBytes))
	if err == nil {
		err = fn()
	}
	if err == nil || errors.Is(err, ErrNoSpace) {
		return err
	}
	return db.Fail(err)
}

// Failure returns the error of the first write that failed, if one has.
func (db *DB) Failure() error { return lo.FromPtr(db.failed.Load()) }

// Fail refuses every later write, and returns the error that they get for that cause.
func (db *DB) Fail(err error) error {
	if _, statErr := os.Stat(db.dir); errors.Is(statErr, fs.ErrNotExist) {
		err = errDeleted(db.dir)
	} else {
		err = fmt.Errorf("%w in %s: %w; start the job again to recover", ErrFailed, db.dir, err)
	}
	db.failed.CompareAndSwap(nil, &err)
	return err
}

// Reclaim gives back the space of deleted values if the tables and the memtable take more
// than limit bytes. Badger compacts only as new writes push it, so by itself it
// keeps that space after the data has shrunk. Reads and writes wait meanwhile.
//
// A database with a bad block is left as it is.
func (db *DB) Reclaim(limit int64) error {
	var size int64
	err := db.use(func() error {
		size = db.store.Size()
		return nil
	})
	if err != nil || size <= limit {
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.store == nil {
		return ErrClosed
	}
	if db.Damage() == nil && !passes(db.store.Verify) {
		db.damaged.Store(new("an .sst file"))
	}
	if db.Damage() != nil {
		return nil
	}
	return db.write(0, 0, db.store.Compact)
}
