package state

import (
	"slices"
	"time"
)

// amendPatience is how long a change to the head waits for a commit to carry it.
// Commits that are further apart leave the disk time enough for another sync.
const amendPatience = 15 * time.Millisecond

// An amendment is a change to the head that waits for the next commit.
type amendment struct {
	change  func(*head)
	carried chan struct{}
}

// amendments is guarded by Store.writing.
type amendments struct {
	waiting []*amendment
	// lastCommit and the one before it say whether another is likely to come soon.
	lastCommit, commitBefore time.Time
}

func (a *amendments) applyTo(h *head) {
	for _, w := range a.waiting {
		w.change(h)
	}
}

// committed is called once a commit's head, with the waiting changes, is durable.
func (a *amendments) committed() {
	for _, w := range a.waiting {
		close(w.carried)
	}
	*a = amendments{lastCommit: time.Now(), commitBefore: a.lastCommit}
}

// amendHead durably changes the head. If it may wait and commits follow each other
// closely, the next one carries the change, which then costs no sync. It reports whether one did.
func (s *Store) amendHead(mayWait bool, change func(*head)) (carried bool, _ error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if a := &s.amendments; mayWait && time.Since(a.commitBefore) < amendPatience {
		w := &amendment{change, make(chan struct{})}
		a.waiting = append(a.waiting, w)
		s.writing.Unlock()
		select {
		case <-w.carried:
		case <-time.After(amendPatience):
		}
		s.writing.Lock()
		i := slices.Index(a.waiting, w)
		if i < 0 {
			return true, nil
		}
		a.waiting = slices.Delete(a.waiting, i, i+1)
	}
	if s.closed.Load() {
		return false, ErrClosed
	}
	h := s.head.Load().successor()
	change(h)
	return false, s.writeHead(s.db.Writer(), h, nil)
}
