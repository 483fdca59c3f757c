package state

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// backgroundWork runs a Part's flush on a goroutine of its own, because that
// is mostly waiting for the disk. The zero value has nothing under way.
type backgroundWork struct {
	store *Store
	done  chan struct{}
}

// start must not be called while work is under way.
func (b *backgroundWork) start(s *Store, work func() error) {
	done := make(chan struct{})
	b.store = s
	b.done = done
	s.background.RLock()
	go func() {
		defer s.background.RUnlock()
		defer close(done)
		if err := s.contain(work); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.backgroundErrors[b] = err
		}
	}()
}

// wait returns the outcome of what was started, once.
func (b *backgroundWork) wait() error {
	if b.done == nil {
		return nil
	}
	<-b.done
	b.done = nil
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	err := b.store.backgroundErrors[b]
	delete(b.store.backgroundErrors, b)
	return err
}

// backgroundFaults returns the damage and failed writes that nobody has waited for.
func (s *Store) backgroundFaults() (faults error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, err := range s.backgroundErrors {
		if errors.Is(err, ErrCorrupt) || errors.Is(err, ErrFailed) {
			faults = errors.Join(faults, err)
		}
	}
	return faults
}

// awaitBackground waits for the work of all parts, and leaves them its outcomes.
func (s *Store) awaitBackground() {
	s.background.Lock()
	defer s.background.Unlock()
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
