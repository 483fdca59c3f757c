package keyed

import (
	"cmp"

	"github.com/google/btree"
)

// start is where a bundle begins. The bundle may be gone. Its key begins with its shard.
type start struct {
	at int64
	// tie is empty unless the bundle's first instant is sorted.
	tie, key string
}

func (a start) before(b start) bool {
	if a.at != b.at {
		return a.at < b.at
	}
	return cmp.Or(cmp.Compare(a.tie, b.tie), cmp.Compare(a.key, b.key)) < 0
}

// minStarts keeps tiny steps from reading the whole table for each bundle.
const minStarts = 16

// starts is where a task's earliest bundles begin. It forgets the latest when it has too many, and
// the table is read again once the rest are used up. With room for three:
//
//	add 10, 40, 20    10 20 40
//	add 30            10 20 30    horizon 40
//	add 50            10 20 30    horizon 40
//	take three                    horizon 40    the table is read when time reaches 40
type starts struct {
	// tree has the start of every bundle before the horizon, and no other.
	tree *btree.BTreeG[start]
	// horizon is nil while none has been forgotten.
	horizon *start
	room    int
	// wholeInstants has an instant kept or forgotten as a whole, and the first always kept. The
	// table does not store ties, so an instant that was forgotten in part might never be sorted.
	wholeInstants bool
}

func newStarts(room int, wholeInstants bool) *starts {
	return &starts{tree: btree.NewG(32, start.before), room: room, wholeInstants: wholeInstants}
}

func (s *starts) add(begins start) {
	if s.horizon != nil && !begins.before(*s.horizon) {
		return
	}
	s.tree.ReplaceOrInsert(begins)
	if s.tree.Len() > s.room {
		s.forgetLatest()
	}
}

func (s *starts) forgetLatest() {
	latest, _ := s.tree.Max()
	if s.wholeInstants {
		first, _ := s.tree.Min()
		if first.at == latest.at {
			return
		}
		latest = start{at: latest.at}
	}
	s.horizon = new(latest)
	for {
		last, ok := s.tree.Max()
		if !ok || last.before(latest) {
			return
		}
		s.tree.DeleteMax()
	}
}

// exhausted reports whether the next start has been forgotten, and may lie at or before a time.
func (s *starts) exhausted(until int64) bool {
	return s.tree.Len() == 0 && s.horizon != nil && s.horizon.at <= until
}
