package state

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/galestream/gale/state/internal/kv"
)

// The classes of error, for errors.Is.
var (
	// ErrLocked means that another process, or another Store, has the folder open.
	ErrLocked = kv.ErrLocked
	// ErrNoStore means that the folder holds something else, or nothing when it must hold a store.
	ErrNoStore = errors.New("no state store")
	// ErrFormat means that the store is in a format that this release cannot read.
	ErrFormat = errors.New("unsupported state format")
	// ErrCorrupt means that something the store needs is missing or altered. Retrying does not help.
	ErrCorrupt = kv.ErrCorrupt
	// ErrNoSpace means that bytes, inodes or file descriptors are about to run out. Nothing committed is lost.
	ErrNoSpace = kv.ErrNoSpace
	// ErrFailed means that a write failed, and the store takes no more until it is opened again.
	ErrFailed = kv.ErrFailed
	// ErrClosed means that the store is closed, or the pin released.
	ErrClosed = kv.ErrClosed
	// ErrFenced means that the attempt can no longer commit, because another has taken its place.
	ErrFenced = errors.New("the attempt is fenced")
)

// corrupt says what is missing or altered, and also names any file that is known to be the cause.
func (s *Store) corrupt(format string, args ...any) error {
	// Badger may show a write that failed, so what is in memory no longer says what to expect.
	if err := s.db.Failure(); err != nil {
		return err
	}
	if file := s.db.DamagedFile(); file != "" {
		format, args = format+", and %s has a bad block", append(args, file)
	}
	return kv.Corrupt(s.dir, format, args...)
}

// contain runs work on a goroutine that no task owns, where a panic would end the
// process. What is in memory is then in doubt, so the store takes no more writes.
func (s *Store) contain(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = s.db.Fail(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	return work()
}
