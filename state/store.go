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
	"github.com/galestream/gale/state/internal/delta"
	"github.com/galestream/gale/state/internal/folder"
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
	folder *folder.Folder
	db     *kv.DB
	tuning tuning
	share  Share
	closed atomic.Bool

	// hotBytes is what the hot tables and filters take, and peakBytes is Stats.PeakMemory.
	hotBytes, peakBytes atomic.Int64
	// filterBytes is the filters' part of hotBytes.
	filterBytes atomic.Int64
	// clockHand counts the shards that eviction has come to.
	clockHand atomic.Uint64

	// background is held shared by all background work that is under way.
	background sync.RWMutex

	// writing is held from reading the head until its successor is in place. It guards the next two.
	writing sync.Mutex
	base    headBase
	edits   headEdits

	// mu guards what follows, and is never held across I/O. The atomic fields
	// are read without it, and what they point to never changes.
	mu     sync.Mutex
	head   atomic.Pointer[head]
	pins   atomic.Pointer[[]*Pin]
	tables []*Table // its elements never change
	byName map[string]*Table
	// staged has the newest attempt at each txid that is not yet committed.
	staged map[uint64]*staging
	// backgroundErrors keeps each until it is waited for.
	backgroundErrors map[*backgroundWork]error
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
	f, err := folder.Open(dir, o.MustExist)
	if err != nil {
		return nil, err
	}
	isNew := f.Serial == 0
	db, err := kv.Open(filepath.Join(dir, folder.BadgerDir), isNew, cmp.Or(o.Logger, slog.Default()))
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	s := &Store{
		folder:           f,
		db:               db,
		tuning:           tuningFor(cmp.Or(o.Memory, defaultMemory)),
		share:            o.Share,
		byName:           map[string]*Table{},
		staged:           map[uint64]*staging{},
		backgroundErrors: map[*backgroundWork]error{},
	}
	s.pins.Store(new([]*Pin))
	if isNew {
		err = s.create(dir)
	} else {
		err = s.resume()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close(), f.Close())
	}
	return s, nil
}

// create writes the first head. Until the marker says so, nobody has used the store.
func (s *Store) create(dir string) error {
	if err := failpoint.Hit("state/create-head"); err != nil {
		return err
	}
	if err := kv.SyncDir(dir); err != nil {
		return err
	}
	if err := s.writeHead(s.db.Writer(), new(head).successor(), nil); err != nil {
		return err
	}
	return s.folder.SyncMarker()
}

func (s *Store) resume() error {
	if err := s.readHead(); err != nil {
		return err
	}
	if err := s.removeUncommittedFiles(); err != nil {
		return err
	}
	return s.sweepDropped()
}

// removeUncommittedFiles removes the large deltas that a crash has left. It cannot wait for the
// next epoch: they may have filled the disk, and an epoch begins with a write.
func (s *Store) removeUncommittedFiles() error {
	if s.db.Damage() != nil {
		return nil // a bad block may hide the head that lists them
	}
	w := s.db.Writer()
	if err := delta.SweepUncommittedFiles(w, s.head.Load().batch.Txid); err != nil {
		return err
	}
	return w.Flush()
}

// Head returns the current epoch and the last commit.
func (s *Store) Head() Head { return s.head.Load().public() }

// Stats counts what a store has done since it was opened.
type Stats struct {
	// Syncs is the number of transactions, files and folders that it has synced.
	Syncs int64
	// PeakMemory is the most bytes that the hot tables and the changes of an attempt have taken together.
	PeakMemory int64
}

// Stats returns the counts so far.
func (s *Store) Stats() Stats { return Stats{Syncs: s.db.Syncs(), PeakMemory: s.peakBytes.Load()} }

func (s *Store) notePeak(bytes int64) {
	for {
		peak := s.peakBytes.Load()
		if bytes <= peak || s.peakBytes.CompareAndSwap(peak, bytes) {
			return
		}
	}
}

// RaiseEpoch durably starts a new epoch, which fences every attempt made so
// far, and returns it. A job calls it once at its start.
func (s *Store) RaiseEpoch() (uint64, error) {
	s.awaitBackground()
	s.writing.Lock()
	defer s.writing.Unlock()
	epoch := s.head.Load().epoch + 1
	return epoch, s.enter(epoch)
}

// EnterEpoch is RaiseEpoch for an epoch that a cluster has chosen. It does nothing if the store is in it already.
func (s *Store) EnterEpoch(epoch uint64) error {
	s.awaitBackground()
	s.writing.Lock()
	defer s.writing.Unlock()
	now := s.head.Load().epoch
	switch {
	case epoch < now:
		return fmt.Errorf("%w: cannot enter epoch %d, as the store is in epoch %d", ErrFenced, epoch, now)
	case epoch == now:
		return nil
	}
	return s.enter(epoch)
}

func (s *Store) enter(epoch uint64) error {
	h := s.head.Load().successor()
	h.epoch = epoch
	w := s.db.Writer()
	if err := s.writeHead(w, h, nil); err != nil {
		return err
	}
	if err := failpoint.Hit("state/epoch-raised"); err != nil {
		return err
	}
	if err := s.discardStaged(everyTxid); err != nil {
		return err
	}
	if s.db.Damage() != nil {
		return nil // a sweep cannot get past a bad block
	}
	if err := delta.SweepUncommitted(w, h.batch.Txid, h.epoch); err != nil {
		return err
	}
	return w.Flush()
}

// Close releases the folder. Everything committed is already durable. Calls
// that are in progress either finish or return ErrClosed, as later ones do.
// Close also returns any damage or failed write that a flush has met since the last batch.
func (s *Store) Close() error {
	s.awaitBackground()
	// Nothing is lost if this fails: the next run flushes what is left.
	_ = s.flushShrunken()
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed.Swap(true) {
		return nil
	}
	_ = s.discardStaged(everyTxid) // the next run deletes what is left
	err := s.reclaim(s.tuning.slackAtClose)
	if errors.Is(err, ErrNoSpace) {
		err = nil // whoever tried to write has been told
	}
	return errors.Join(s.backgroundFaults(), err, s.db.Close(), s.folder.Close())
}

// Remove deletes a store that is not open, and leaves its folder vacant.
func Remove(dir string) error { return folder.RemoveStore(dir) }

// Scratch is a temporary file in the state folder. Nothing of it outlasts Close, or the process.
type Scratch = kv.Scratch

// CreateScratch returns an empty Scratch, which the caller must close.
func (s *Store) CreateScratch() (*Scratch, error) { return s.db.CreateScratch() }
