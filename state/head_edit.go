package state

import (
	"slices"
	"time"
)

// editPatience is how long an edit of the head waits for a commit to carry it.
// Commits that are further apart leave the disk time enough for another sync.
const editPatience = 15 * time.Millisecond

// A headEdit is a change to the head that waits for the next commit.
type headEdit struct {
	apply   func(*head)
	carried chan struct{}
}

// headEdits is guarded by Store.writing.
type headEdits struct {
	waiting []*headEdit
	// lastCommit and the one before it say whether another is likely to come soon.
	lastCommit, commitBefore time.Time
}

func (e *headEdits) applyTo(h *head) {
	for _, edit := range e.waiting {
		edit.apply(h)
	}
}

// committed is called once a commit's head, with the waiting edits, is durable.
func (e *headEdits) committed() {
	for _, edit := range e.waiting {
		close(edit.carried)
	}
	*e = headEdits{lastCommit: time.Now(), commitBefore: e.lastCommit}
}

// editHead durably changes the head. If it may wait and commits follow each other
// closely, the next one carries the change, which then costs no sync. It reports whether one did.
func (s *Store) editHead(mayWait bool, apply func(*head)) (carried bool, _ error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if mayWait && time.Since(s.edits.commitBefore) < editPatience && s.awaitCarrier(apply) {
		return true, nil
	}
	if s.closed.Load() {
		return false, ErrClosed
	}
	h := s.head.Load().successor()
	apply(h)
	return false, s.writeHead(s.db.Writer(), h, nil)
}

// awaitCarrier reports whether a commit carried the change in time. The caller holds s.writing, which is released meanwhile.
func (s *Store) awaitCarrier(apply func(*head)) bool {
	edit := &headEdit{apply: apply, carried: make(chan struct{})}
	s.edits.waiting = append(s.edits.waiting, edit)
	s.writing.Unlock()
	select {
	case <-edit.carried:
	case <-time.After(editPatience):
	}
	s.writing.Lock()
	i := slices.Index(s.edits.waiting, edit)
	if i < 0 {
		return true
	}
	s.edits.waiting = slices.Delete(s.edits.waiting, i, i+1)
	return false
}
