// Package kv is Badger as the state package needs it: every write synced,
// values of any size kept out of the value log, short-lived ones in files, a
// clean stop before the disk runs out, and damage reported as an error.
package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/samber/lo"
)

// The classes of error, which the state package exports.
var (
	ErrLocked  = errors.New("the state is in use")
	ErrCorrupt = errors.New("the stored state is damaged")
	ErrNoSpace = errors.New("no room to write state")
	ErrClosed  = errors.New("the state store is closed")
	ErrFailed  = errors.New("a write to the state failed")
)

// These sizes never follow a setting: Badger ends the process when it replays
// its log into a smaller memtable than the one that wrote it.
//
// Badger keeps up to eight table builders. Each starts with twice the table size, which
// doubles with each level, and triples if a table or a flush does not fit. With
// these sizes a builder stays within 12 MiB until there is a third level, at about 640 MiB.
const (
	memtableSize = 5 << 20
	tableSize    = 2 << 20
	blockSize    = 16 << 10
	// fullMemtable is the most that one holds, as it is replaced only after the transaction that fills it.
	fullMemtable = memtableSize + spillSize + maxGroup
)

// Corrupt returns an ErrCorrupt that says what is wrong with the state in dir.
func Corrupt(dir, format string, args ...any) error {
	return fmt.Errorf("%w in %s: %s; restore the folder from a backup, or remove it to start again",
		ErrCorrupt, dir, fmt.Sprintf(format, args...))
}

// DB is an open Badger database. It is safe for concurrent use.
type DB struct {
	dir string
	// mu is held shared for each call into Badger, and exclusively to close or reclaim.
	mu     sync.RWMutex
	badger *badger.DB // nil once closed
	// failed is the first write that Badger refused. Its outcome is unknown
	// until Badger replays its log, so no write may follow it.
	failed atomic.Pointer[error]
	// written counts bytes since the memtable was last known to be empty.
	written atomic.Int64
	// filing counts the bytes of the files that are being written.
	filing atomic.Int64
	spare  spare
	log    logPreparer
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
	// Half the margin, so that a store that stopped for lack of room can still be read.
	if err := checkRoom(dir, margin(found.size)/2); err != nil {
		return nil, err
	}
	db, o := &DB{dir: dir}, badger.DefaultOptions(dir)
	o.Logger, o.MetricsEnabled = logger{log, db}, false
	o.SyncWrites, o.DetectConflicts = true, false
	o.MemTableSize, o.NumMemtables = memtableSize, 2
	o.BaseTableSize, o.BaseLevelSize = tableSize, 64<<20
	// Most small deltas are retired while they wait in a deep level 0, and so are never copied.
	o.NumCompactors, o.NumLevelZeroTables, o.NumLevelZeroTablesStall = 2, 20, 50
	o.ValueThreshold = maxGroup
	o.BlockSize, o.ChecksumVerificationMode = blockSize, options.OnBlockRead
	o.Compression, o.BlockCacheSize = options.None, 0
	o.ValueLogFileSize, o.VerifyValueChecksum = memtableSize, true
	if found.damaged != "" {
		// A compaction would panic at the bad block, or take it for the end of its file and drop the sound ones after it.
		o.NumCompactors, o.NumLevelZeroTablesStall = 0, math.MaxInt32
		db.damaged.Store(&found.damaged)
	}
	switch db.badger, err = badger.Open(o); {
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
	b := db.badger
	if b == nil {
		return nil
	}
	db.badger = nil
	db.spare.release()
	if err := closeBadger(b, db.dir); err != nil {
		return fmt.Errorf("close the state in %s: %w", db.dir, err)
	}
	return db.unflushed
}

// closeBadger lends Badger a folder if its own has been deleted, since it may try for ever to
// flush its memtables. It cannot be left to that: it would write into the next store made there.
func closeBadger(b *badger.DB, dir string) error {
	closed := make(chan error, 1)
	go func() { closed <- b.Close() }()
	for lent := false; ; {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			lent = true
			_ = os.MkdirAll(dir, 0o700) // it is tried again
		}
		select {
		case err := <-closed:
			if lent {
				return errors.Join(errDeleted(dir), os.RemoveAll(dir))
			}
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func errDeleted(dir string) error { return Corrupt(dir, "the folder was deleted while it was in use") }

// use runs fn while the database is sure to stay open.
func (db *DB) use(fn func() error) error {
	db.mu.RLock()
	defer db.mu.RUnlock()
	if db.badger == nil {
		return ErrClosed
	}
	return fn()
}

// size returns the bytes in Badger's tables. The caller holds mu.
func (db *DB) size() (n int64) {
	for _, level := range db.badger.Levels() {
		n += level.Size
	}
	return n
}

// write runs fn, which writes to Badger or that many bytes to a file, if that is safe. The caller holds mu.
func (db *DB) write(fileSize int64, fn func() error) error {
	if err := db.Failure(); err != nil {
		return err
	}
	defer db.filing.Add(-fileSize)
	err := checkRoom(db.dir, margin(db.size())+db.filing.Add(fileSize))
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
	if err := db.use(func() error { size = db.size(); return nil }); err != nil || size+min(db.written.Load(), memtableSize) <= limit {
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.badger == nil {
		return ErrClosed
	}
	if db.Damage() == nil && !passes(db.badger.VerifyChecksum) {
		db.damaged.Store(new("an .sst file"))
	}
	if db.Damage() != nil {
		return nil
	}
	return db.write(0, func() error {
		// Dropping a key that exists is Badger's only way to flush the
		// memtable, where the newest tombstones are, and to compact level 0.
		key := []byte("\x00reclaim")
		if err := db.badger.Update(func(txn *badger.Txn) error { return txn.Set(key, nil) }); err != nil {
			return err
		}
		if err := db.badger.DropPrefix(key); err != nil {
			return err
		}
		db.written.Store(0)
		return db.badger.Flatten(1)
	})
}
