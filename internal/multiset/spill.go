package multiset

import "encoding/binary"

// Store keeps the members of one large multiset, in the order of their keys.
type Store interface {
	// Revise gives revised the value of each of n keys, which ascend, and stores a copy of its result. Nil stands for none.
	Revise(n int, key func(i int) []byte, revised func(i int, old []byte) []byte) error
	Ascend(from []byte, f func(key, value []byte) bool) error
}

// MaxInline is the size of a value past which its members are spilled. Only tests change it.
var MaxInline = 512

// MustSpill reports whether a value has members that belong in its store.
func MustSpill(value []byte) bool {
	r := Read(value)
	return len(r.rest) > 0 && (r.spilled || len(value) > MaxInline)
}

// Spiller moves members into their stores. It serves one multiset after another.
type Spiller struct {
	// Counted is as in Merger.
	Counted bool

	changes []Member
	stored  []byte
}

// Spill moves a value's members into its store, and returns the value without them.
func (s *Spiller) Spill(value []byte, to Store) ([]byte, error) {
	r := Read(value)
	summary := Summary{spilled: true}
	if r.spilled {
		summary.Count = r.Count
	}
	changes := s.changes[:0]
	for change := (Member{}); r.Next(&change); {
		changes = append(changes, change)
	}
	if r.Err != nil {
		return nil, r.Err
	}
	s.changes = changes
	err := to.Revise(len(changes), func(i int) []byte { return changes[i].Key }, func(i int, old []byte) []byte {
		if old != nil && !s.Counted {
			return old
		}
		count, _ := binary.Varint(old)
		count += changes[i].Count
		if old != nil {
			summary.Count--
		}
		if count <= 0 {
			return nil
		}
		summary.Count++
		s.stored = append(binary.AppendVarint(s.stored[:0], count), changes[i].Payload...)
		return s.stored
	})
	if err != nil || summary.Count == 0 {
		return new(Summary).appendTo(nil), err
	}
	err = to.Ascend(nil, func(_, first []byte) bool {
		_, size := binary.Varint(first)
		summary.First = first[max(size, 0):]
		return false
	})
	return summary.appendTo(nil), err
}
