package state

import (
	"errors"
	"maps"
	"slices"
)

// A chore is one piece of a Part's work that runs in the background, because it
// is mostly waiting for the disk. The zero value has nothing under way.
type chore struct {
	store *Store
	done  chan struct{}
}

// start must not be called while the chore is under way.
func (c *chore) start(s *Store, do func() error) {
	done := make(chan struct{})
	c.store, c.done = s, done
	s.chores.RLock()
	go func() {
		defer s.chores.RUnlock()
		defer close(done)
		if err := s.contain(do); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.unheard[c] = err
		}
	}()
}

// wait returns the outcome of what was started, once.
func (c *chore) wait() error {
	if c.done == nil {
		return nil
	}
	<-c.done
	c.done = nil
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	defer delete(c.store.unheard, c)
	return c.store.unheard[c]
}

// unheardFaults returns the damage and failed writes of chores that nobody has waited for.
func (s *Store) unheardFaults() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(slices.DeleteFunc(slices.Collect(maps.Values(s.unheard)), func(err error) bool {
		return !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrFailed)
	})...)
}

// awaitChores waits for those of all parts, and leaves them their outcomes.
func (s *Store) awaitChores() {
	s.chores.Lock()
	defer s.chores.Unlock()
}
