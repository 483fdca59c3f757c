package multiset

import "encoding/binary"

// Store keeps the members of one large multiset, in the order of their keys.
type Store interface {
	Get(key []byte) (value []byte, found bool, _ error)
	Put(key, value []byte) error
	Delete(key []byte) error
	Ascend(from []byte, f func(key, value []byte) bool) error
}

// MaxInline is the size of a value past which its members are spilled. Only tests change it.
var MaxInline = 1 << 10

// MustSpill reports whether a value has members that belong in its store.
func MustSpill(value []byte) bool {
	r := Read(value)
	return len(r.rest) > 0 && (r.spilled || len(value) > MaxInline)
}

// Spill moves a value's members into its store, and returns the value without them. The store refers to the old one.
func Spill(value []byte, to Store, counted bool) ([]byte, error) {
	r := Read(value)
	summary := Summary{spilled: true}
	if r.spilled {
		summary.Count = r.Count
	}
	var change Member
	var arena []byte
	for r.Next(&change) {
		stored, found, err := to.Get(change.Key)
		if err != nil {
			return nil, err
		}
		had, _ := binary.Varint(stored)
		switch has := had + change.Count; {
		case found && !counted:
		case has <= 0 && found:
			summary.Count--
			err = to.Delete(change.Key)
		case has > 0:
			if !found {
				summary.Count++
			}
			start := len(arena)
			arena = append(binary.AppendVarint(arena, has), change.Payload...)
			err = to.Put(change.Key, arena[start:])
		}
		if err != nil {
			return nil, err
		}
	}
	if r.Err != nil || summary.Count == 0 {
		return new(Summary).appendTo(nil), r.Err
	}
	err := to.Ascend(nil, func(_, first []byte) bool {
		_, size := binary.Varint(first)
		summary.First = first[max(size, 0):]
		return false
	})
	return summary.appendTo(nil), err
}
