package state

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/kv"
)

// Options are the settings of a Store. They may differ on every run.
type Options struct {
	// Memory is the budget in bytes that the hot tables share. The default is 512 MiB.
	Memory int64
	// Logger gets Badger's warnings and errors. The default is slog.Default().
	Logger *slog.Logger
	// MustExist makes a folder without a store ErrNoStore, and creates nothing.
	MustExist bool
	// Share is the shards that the store holds, on a cluster. The default is all.
	Share Share
}

// Store is an open state folder. It is safe for concurrent use.
type Store struct {
	dir    string
	folder *folder
	db     *kv.DB
	limits limits
	share  Share
	closed atomic.Bool

	// memory is the bytes that the hot tables take. hand counts the shards that eviction has come to.
	memory atomic.Int64
	hand   atomic.Uint64

	// chores is held shared by each one that is under way.
	chores sync.RWMutex

	// writing is held from reading the head until its successor is in place. It guards the next two.
	writing    sync.Mutex
	base       headBase
	amendments amendments

	// mu guards what follows, and is never held across I/O. The atomic fields
	// are read without it, and what they point to never changes.
	mu     sync.Mutex
	head   atomic.Pointer[head]
	pins   atomic.Pointer[[]*Pin]
	tables []*Table // its elements never change
	byName map[string]*Table
	staged map[stagedID]staged
	// unheard has the errors of chores, until they are waited for.
	unheard map[*chore]error
}

// Open opens the store in dir, and creates one if dir is missing or empty.
// It checks every block in Badger's files, which takes as long as reading them.
// A table is recovered only when it is first used.
func Open(dir string, o Options) (*Store, error) {
	if dir == "" {
		return nil, errors.New("open state: no folder is named")
	}
	if o.Memory < 0 {
		return nil, fmt.Errorf("open state: the memory budget is %d bytes; give a positive size", o.Memory)
	}
	f, err := openFolder(dir, o.MustExist)
	if err != nil {
		return nil, err
	}
	db, err := kv.Open(filepath.Join(dir, badgerDir), f.serial == 0, cmp.Or(o.Logger, slog.Default()))
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	s := &Store{
		dir: dir, folder: f, db: db, share: o.Share, limits: defaultLimits(cmp.Or(o.Memory, 512<<20)),
		byName: map[string]*Table{}, staged: map[stagedID]staged{}, unheard: map[*chore]error{},
	}
	s.pins.Store(new([]*Pin))
	if f.serial == 0 {
		err = s.create()
	} else if err = s.readHead(); err == nil {
		err = s.sweepDropped()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close(), f.close())
	}
	return s, nil
}

// create writes the first head. Until the marker says so, nobody has used the store.
func (s *Store) create() error {
	if err := failpoint.Hit("state/create-head"); err != nil {
		return err
	}
	if err := kv.SyncDir(s.dir); err != nil {
		return err
	}
	if err := s.writeHead(s.db.Writer(), new(head).successor(), nil); err != nil {
		return err
	}
	return s.folder.marker.Sync()
}

// Head returns the current epoch and the last commit.
func (s *Store) Head() Head { return s.head.Load().public() }

// Close releases the folder. Everything committed is already durable. Calls
// that are in progress either finish or return ErrClosed, as later ones do.
// Close also returns any damage or failed write that a fold has met since the last batch.
func (s *Store) Close() error {
	s.awaitChores()
	// Nothing is lost if this fails: the next run folds what is left.
	_ = s.foldShrunken()
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed.Swap(true) {
		return nil
	}
	err := s.reclaim(s.limits.slackAtClose)
	if errors.Is(err, ErrNoSpace) {
		err = nil // whoever tried to write has been told
	}
	return errors.Join(s.unheardFaults(), err, s.db.Close(), s.folder.close())
}
