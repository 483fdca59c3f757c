package multiset

import "encoding/binary"

// Store keeps the members of one large multiset, in the order of their keys.
type Store interface {
	// Revise gives revised the value of each of n keys, which ascend, and stores a copy of its result. Nil stands for none.
	Revise(n int, key func(i int) []byte, revised func(i int, old []byte) []byte) error
	Ascend(from []byte, f func(key, value []byte) bool) error
}

// MaxInline is the size of a value's members past which all but the last quarter of that are spilled. Only tests change it.
var MaxInline = 256

// MustSpill reports whether a value has members that belong in its store.
func MustSpill(value []byte) bool {
	r := Read(value)
	var first Member
	return len(r.rest) > MaxInline || r.stored > 0 && r.Next(&first) && r.inStore(first.Key)
}

// Spiller moves members into their stores. It serves one multiset after another.
type Spiller struct {
	// Counted is as in Merger.
	Counted bool

	changes []Member
	stored  []byte
	merger  Merger
}

// Spill takes a value that MustSpill, and returns it without the members that it has moved.
func (s *Spiller) Spill(value []byte, to Store) ([]byte, error) {
	r := Read(value)
	s.takeChanges(&r)
	if r.Err != nil || len(s.changes) == 0 {
		return nil, ErrMalformed
	}
	if last := s.changes[len(s.changes)-1].Key; !r.inStore(last) {
		r.boundary = last
	}
	if err := s.apply(&r.Summary, to); err != nil {
		return nil, err
	}
	r.Count = r.stored
	var member Member
	for kept := r; kept.Next(&member); {
		r.Count++
	}
	member = s.changes[0]
	if len(member.Payload) > 0 {
		err := to.Ascend(nil, func(_, first []byte) bool {
			_, size := binary.Varint(first)
			r.First = first[max(size, 0):]
			return false
		})
		if err != nil {
			return nil, err
		}
	}
	s.merger.old = r
	s.merger.members = s.merger.members[:0]
	return s.merger.End(make([]byte, 0, len(r.First)+len(r.boundary)+len(r.rest)+2*binary.MaxVarintLen64))
}

// takeChanges reads the members that are to be moved.
func (s *Spiller) takeChanges(r *Reader) {
	keep := len(r.rest)
	if keep > MaxInline {
		keep = MaxInline / 4
	}
	s.changes = s.changes[:0]
	var change Member
	for rest := r.rest; r.Next(&change); rest = r.rest {
		if len(rest) <= keep && !r.inStore(change.Key) {
			r.rest = rest
			return
		}
		s.changes = append(s.changes, change)
	}
}

func (s *Spiller) apply(summary *Summary, to Store) error {
	return to.Revise(len(s.changes), func(i int) []byte { return s.changes[i].Key }, func(i int, old []byte) []byte {
		if old != nil && !s.Counted {
			return old
		}
		count, _ := binary.Varint(old)
		count += s.changes[i].Count
		if old != nil {
			summary.stored--
		}
		if count <= 0 {
			return nil
		}
		summary.stored++
		s.stored = append(binary.AppendVarint(s.stored[:0], count), s.changes[i].Payload...)
		return s.stored
	})
}
