package kv

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/galestream/gale/internal/kvstore"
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

// badgerStore is the kvstore.Store of every real job.
type badgerStore struct {
	db  *badger.DB
	dir string
	// written counts bytes since the memtable was last known to be empty.
	written atomic.Int64
	room    roomGuard
	spare   spare
	log     logPreparer
}

func openBadger(with kvstore.Options, found tables, log logger) (kvstore.Store, error) {
	o := badger.DefaultOptions(with.Dir)
	o.Logger = log
	o.MetricsEnabled = false
	o.SyncWrites = with.Sync
	o.DetectConflicts = false
	o.MemTableSize = memtableSize
	o.NumMemtables = 2
	o.BaseTableSize = tableSize
	o.BaseLevelSize = 64 << 20
	o.NumCompactors = 2
	// Most small deltas are retired while they wait in a deep level 0, and so are never copied.
	o.NumLevelZeroTables = 20
	o.NumLevelZeroTablesStall = 50
	o.ValueThreshold = maxGroup
	o.BlockSize = blockSize
	o.ChecksumVerificationMode = options.OnBlockRead
	o.Compression = options.None
	o.BlockCacheSize = 0
	o.ValueLogFileSize = memtableSize
	o.VerifyValueChecksum = true
	if found.damaged != "" {
		// A compaction would panic at the bad block, or take it for the end of its file and drop the sound ones after it.
		o.NumCompactors = 0
		o.NumLevelZeroTablesStall = math.MaxInt32
	}
	db, err := badger.Open(o)
	if err != nil {
		return nil, err
	}
	s := &badgerStore{db: db, dir: with.Dir}
	s.room = roomGuard{dir: with.Dir, tableBytes: s.tableBytes}
	return s, nil
}

func (s *badgerStore) Reserve(changeBytes, fileBytes int64) error {
	if err := s.room.admit(changeBytes, fileBytes); err != nil || changeBytes == 0 {
		return err
	}
	return s.spare.cover(s.dir, s.written.Add(changeBytes))
}

func (s *badgerStore) Write(changes []kvstore.Change) error {
	size := 0
	defer func() { s.log.wrote(s.dir, size) }()
	return s.db.Update(func(txn *badger.Txn) (err error) {
		for _, change := range changes {
			size += sizeOf(change)
			if change.Deleted {
				err = txn.Delete(change.Key)
			} else {
				err = txn.Set(change.Key, change.Value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *badgerStore) tableBytes() (n int64) {
	for _, level := range s.db.Levels() {
		n += level.Size
	}
	return n
}

func (s *badgerStore) Size() int64 { return s.tableBytes() + min(s.written.Load(), memtableSize) }

func (s *badgerStore) Verify() error { return s.db.VerifyChecksum() }

func (s *badgerStore) Compact() error {
	// Dropping a key that exists is Badger's only way to flush the
	// memtable, where the newest tombstones are, and to compact level 0.
	key := []byte("\x00reclaim")
	if err := s.db.Update(func(txn *badger.Txn) error { return txn.Set(key, nil) }); err != nil {
		return err
	}
	if err := s.db.DropPrefix(key); err != nil {
		return err
	}
	s.written.Store(0)
	return s.db.Flatten(1)
}

// Close lends Badger a folder if its own has been deleted, since it may try for ever to
// flush its memtables. It cannot be left to that: it would write into the next store made there.
func (s *badgerStore) Close() error {
	s.spare.release()
	closed := make(chan error, 1)
	go func() { closed <- s.db.Close() }()
	for lent := false; ; {
		if _, err := os.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
			lent = true
			_ = os.MkdirAll(s.dir, 0o700) // it is tried again
		}
		select {
		case err := <-closed:
			if lent {
				return errors.Join(errDeleted(s.dir), os.RemoveAll(s.dir))
			}
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (s *badgerStore) View() kvstore.View { return badgerView{s.db.NewTransaction(false)} }

type badgerView struct{ txn *badger.Txn }

func (v badgerView) Get(dst, key []byte) ([]byte, bool, error) {
	item, err := v.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return dst, false, nil
	}
	if err != nil {
		return dst, false, err
	}
	err = item.Value(func(value []byte) error {
		dst = append(dst, value...)
		return nil
	})
	return dst, err == nil, err
}

func (v badgerView) Keys(prefix, from []byte, visit func(key []byte)) {
	it := v.txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
	defer it.Close()
	for it.Seek(from); it.Valid(); it.Next() {
		visit(it.Item().Key())
	}
}

func (v badgerView) Close() { v.txn.Discard() }
